//! The reference data that every other record points to.

use jiff::civil::DateTime;

use super::record::{Update, feed_time};

pub const COUNTRY: u64 = 1;
pub const TOURNAMENT: u64 = 1;
const SPORT: u64 = 1;
const TEMPLATE: u64 = 1;

/// A row of one of the feed's short lists of types.
#[derive(Clone, Copy)]
pub struct Kind {
    pub id: u64,
    pub name: &'static str,
    pub code: &'static str,
}

pub const fn kind(id: u64, name: &'static str, code: &'static str) -> Kind {
    Kind { id, name, code }
}

pub const NOT_STARTED: Kind = kind(1, "Not started", "notstarted");
pub const PENALTIES: Kind = kind(4, "Penalties", "inprogress");
pub const FINISHED: Kind = kind(6, "Finished", "finished");
pub const HALF_TIME: Kind = kind(10, "Halftime", "inprogress");
pub const AFTER_EXTRA_TIME: Kind = kind(11, "Finished AET", "finished");
pub const AFTER_PENALTIES: Kind = kind(13, "Finished AP", "finished");
const STATUSES: [Kind; 6] =
    [NOT_STARTED, PENALTIES, FINISHED, HALF_TIME, AFTER_EXTRA_TIME, AFTER_PENALTIES];

/// Each period's status, and the properties that hold its start and its end. The provider's names
/// for those of extra time are not known.
pub const PERIOD_NAMES: [(Kind, &str, &str); 4] = [
    (kind(2, "1st half", "inprogress"), "GameStarted", "FirstHalfEnded"),
    (kind(3, "2nd half", "inprogress"), "SecondHalfStarted", "SecondHalfEnded"),
    (kind(8, "Extra time 1", "inprogress"), "FirstExtraHalfStarted", "FirstExtraHalfEnded"),
    (kind(9, "Extra time 2", "inprogress"), "SecondExtraHalfStarted", "SecondExtraHalfEnded"),
];

pub const ORDINARY_TIME: Kind = kind(1, "Ordinary time", "ordinarytime");
pub const EXTRA_TIME: Kind = kind(2, "Extra time", "extratime");
pub const SHOOT_OUT: Kind = kind(3, "Penalty shootout", "penaltyshootout");
pub const FINAL_RESULT: Kind = kind(4, "Final result", "finalresult");
pub const HALF_TIME_SCORE: Kind = kind(5, "Halftime", "halftime");
pub const RUNNING_SCORE: Kind = kind(6, "Running score", "runningscore");
const RESULTS: [Kind; 6] =
    [ORDINARY_TIME, EXTRA_TIME, SHOOT_OUT, FINAL_RESULT, HALF_TIME_SCORE, RUNNING_SCORE];

pub const GOAL: Kind = kind(7, "Regular goal", "goal");
pub const PENALTY: Kind = kind(8, "Penalty", "goal");
pub const MISSED_PENALTY: Kind = kind(9, "Missed penalty", "goal");
pub const KICK_MISSED: Kind = kind(11, "Penalty shootout missed", "goal");
pub const KICK_SCORED: Kind = kind(12, "Penalty shootout scored", "goal");
pub const YELLOW_CARD: Kind = kind(14, "Yellow card", "card");
pub const SECOND_YELLOW_CARD: Kind = kind(15, "Second yellow card", "card");
pub const RED_CARD: Kind = kind(16, "Red card", "card");
pub const EXTRA_TIME_GOAL: Kind = kind(18, "Extra time goal", "goal");
pub const SUBSTITUTION_OFF: Kind = kind(20, "Substitution out", "subst");
pub const SUBSTITUTION_ON: Kind = kind(32, "Substitution in", "subst_in");
pub const CANCELLED_GOAL: Kind = kind(33, "Cancelled goal", "goal");
pub const ASSIST: Kind = kind(34, "Assist", "assist");
const INCIDENTS: [Kind; 13] = [
    GOAL,
    PENALTY,
    MISSED_PENALTY,
    KICK_MISSED,
    KICK_SCORED,
    YELLOW_CARD,
    SECOND_YELLOW_CARD,
    RED_CARD,
    EXTRA_TIME_GOAL,
    SUBSTITUTION_OFF,
    SUBSTITUTION_ON,
    CANCELLED_GOAL,
    ASSIST,
];

/// The lineup types, with the participant's type as the code, and how many of each a side lists.
pub const LINEUP: [(Kind, usize); 6] = [
    (kind(1, "Goalkeeper", "athlete"), 1),
    (kind(2, "Defence", "athlete"), 4),
    (kind(3, "Midfield", "athlete"), 4),
    (kind(4, "Forward", "athlete"), 2),
    (kind(5, "Substitute player", "athlete"), 5),
    (kind(10, "Coach", "coach"), 1),
];

/// The odds providers, numbered from 1, and the margin that each takes.
pub const PROVIDERS: [(&str, f64); 4] =
    [("Oddsmere", 1.04), ("Tallybook", 1.05), ("Quill & Ledger", 1.06), ("Puntwick", 1.08)];
/// The index of the provider that is a betting exchange.
pub const EXCHANGE: usize = 3;

pub fn announce(update: &mut Update, start: DateTime) {
    update.create("sport", SPORT, &[("name", &"Soccer")]);
    update.create("country", COUNTRY, &[("name", &"Simuland")]);
    update.create(
        "tournament_template",
        TEMPLATE,
        &[("name", &"Simulated League"), ("sportFK", &SPORT), ("gender", &"male")],
    );
    update.create(
        "tournament",
        TOURNAMENT,
        &[("name", &start.year()), ("tournament_templateFK", &TEMPLATE)],
    );
    for Kind { id, name, code } in STATUSES.into_iter().chain(PERIOD_NAMES.map(|it| it.0)) {
        update.create("status_desc", id, &[("name", &name), ("status_type", &code)]);
    }
    for Kind { id, name, code } in RESULTS {
        update.create("result_type", id, &[("name", &name), ("code", &code)]);
    }
    for Kind { id, name, code } in INCIDENTS {
        update.create("incident_type", id, &[("name", &name), ("subtype", &code)]);
    }
    for (Kind { id, name, .. }, _) in LINEUP {
        update.create("lineup_type", id, &[("name", &name)]);
    }
    for (id, (name, _)) in (1..).zip(PROVIDERS) {
        update.create(
            "odds_provider",
            id,
            &[
                ("name", &name),
                ("url", &format!("https://bookmaker{id}.example/")),
                ("countryFK", &COUNTRY),
                ("bookmaker", &"yes"),
                ("preferred", &"no"),
                ("betex", &if id == EXCHANGE as u64 + 1 { "yes" } else { "no" }),
                ("active", &"yes"),
            ],
        );
    }
}

pub fn announce_division(update: &mut Update, number: u64, start: DateTime) {
    update.create(
        "tournament_stage",
        number,
        &[
            ("name", &format!("Division {number}")),
            ("tournamentFK", &TOURNAMENT),
            ("gender", &"male"),
            ("countryFK", &COUNTRY),
            ("startdate", &feed_time(start.start_of_day())),
            ("enddate", &feed_time(start.last_of_year().end_of_day())),
        ],
    );
}
