//! What the provider's rows mean, as far as that is known.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::model::{Match, Offer, Selection};
use super::sports::{Clock, RESULT_CODES};

/// The status of each half, and the property that holds its start.
const HALVES: [(i64, &str); 2] = [(2, "GameStarted"), (3, "SecondHalfStarted")];

/// For a result that came without its code. An unknown type goes by its number.
pub fn result_code(result_type: i64) -> String {
    let known = RESULT_CODES.iter().find(|(id, _)| *id == result_type);
    known.map_or_else(|| result_type.to_string(), |(_, code)| (*code).into())
}

/// An incident's time as its sport writes it.
pub fn clock(clock: Clock, elapsed: i64, added: Option<i64>) -> String {
    match (clock, added.filter(|it| *it > 0)) {
        (Clock::Seconds, _) => format!("{}:{:02}", elapsed / 60, elapsed % 60),
        (Clock::Minutes, Some(added)) => format!("{elapsed}+{added}"),
        (Clock::Minutes, None) => elapsed.to_string(),
    }
}

/// Sorts a line-up: the starters by position, those without one, then everybody else.
pub fn lineup_place(kind: Option<i64>) -> (u8, Option<i64>) {
    match kind {
        Some(1..=4 | 14) => (0, kind),
        Some(_) => (1, kind),
        None => (2, kind),
    }
}

/// When the period under way began. `None` in a break, and while the status and the properties
/// disagree because only one of them has arrived.
pub fn period_start(game: &Match, zone: &TimeZone) -> Option<Timestamp> {
    let marks = game.properties.iter().filter_map(|(name, property)| {
        let is_start = name.ends_with("Started");
        (is_start || name.ends_with("Ended")).then_some(())?;
        Some((instant(&property.value, zone)?, is_start, name))
    });
    let (at, is_start, name) = marks.max()?;
    let agrees = |status| HALVES.iter().all(|(id, start)| (status == *id) == (name == start));
    (game.is_live() && is_start && game.status_id.is_none_or(agrees)).then_some(at)
}

/// A time without an offset is in the feed's zone. A zero date is no time.
pub fn instant(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    text.parse().ok().or_else(|| zone.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}

/// The participant that a selection backs. In other bets `iparam` can be a number of goals, or the
/// first of two teams, and a draw can carry a team too.
pub fn backed_participant(selection: &Selection) -> Option<i64> {
    let backs_one = matches!(selection.subtype.as_deref(), Some("win" | "win_draw"))
        && selection.kind.as_deref() != Some("ht_ft");
    selection.iparam.filter(|_| backs_one)
}

/// Which bets a match takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Betting {
    PreMatch,
    InPlay,
    Over,
}

impl Betting {
    pub fn on(game: &Match) -> Self {
        match game.status.as_deref() {
            Some("inprogress" | "interrupted") => Self::InPlay,
            Some("finished" | "cancelled") => Self::Over,
            _ if game.has_begun || game.winner.is_some() => Self::Over,
            _ => Self::PreMatch,
        }
    }
}

/// Whether a bet can be placed at this price now. The provider may leave an offer active after its
/// time.
pub fn can_be_had(offer: &Offer, game: &Match) -> bool {
    offer.usable
        && match Betting::on(game) {
            Betting::PreMatch => true,
            Betting::InPlay => offer.is_live,
            Betting::Over => false,
        }
}
