//! What differs from one sport to the next. To teach feedkeeper a sport, add a row to [`SPORTS`].

use super::model::Side;

#[derive(Debug, Clone, Copy)]
pub struct Sport {
    /// Its ids in the table `sport`.
    ids: &'static [i64],
    /// Result codes that give it away, where its id is not known.
    marks: &'static [&'static str],
    /// A race even with two entrants. In other sports, the sides and their results decide.
    pub is_race: bool,
    /// The results that can hold the score. The first one that was sent counts.
    pub scores: &'static [&'static str],
    /// What winning a shoot-out adds to the score.
    pub shootout_bonus: i64,
    /// The unit of an incident's `elapsed`.
    pub clock: Clock,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Minutes,
    Seconds,
}

/// Any sport without a row, which includes football and basketball.
const USUAL: Sport = Sport {
    ids: &[],
    marks: &[],
    is_race: false,
    scores: &["runningscore"],
    shootout_bonus: 0,
    clock: Clock::Minutes,
};

const SPORTS: [Sport; 3] = [
    // Ice hockey
    Sport { ids: &[5], shootout_bonus: 1, clock: Clock::Seconds, ..USUAL },
    // Cycling and swimming
    Sport { ids: &[30, 46], is_race: true, ..USUAL },
    // Tennis, and other sports in sets
    Sport { marks: &["setswon", "set1"], scores: &["setswon", "runningscore"], ..USUAL },
];

/// The codes of the results that are periods, in order of play. Most are followed by a number.
pub const PERIODS: [&str; 6] = ["halftime", "period", "quarter", "set", "inning", "extra_inning"];

/// The codes of results by their type, for a result that came without its code.
pub const RESULT_CODES: [(i64, &str); 15] = [
    (1, "ordinarytime"),
    (2, "extratime"),
    (3, "penaltyshootout"),
    (4, "finalresult"),
    (5, "halftime"),
    (6, "runningscore"),
    (51, "period1"),
    (52, "period2"),
    (53, "period3"),
    (60, "quarter1"),
    (61, "quarter2"),
    (62, "quarter3"),
    (63, "quarter4"),
    (100, "rank"),
    (101, "duration"),
];

impl Sport {
    pub fn of(id: Option<i64>, sides: &[Side]) -> Self {
        let by_id = SPORTS.iter().find(|sport| id.is_some_and(|id| sport.ids.contains(&id)));
        let is_marked = |sport: &&Self| sides.iter().any(|side| side.has_result(sport.marks));
        by_id.or_else(|| SPORTS.iter().find(is_marked)).copied().unwrap_or_default()
    }
}

impl Default for Sport {
    fn default() -> Self {
        USUAL
    }
}
