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
pub const FIRST_HALF: Kind = kind(2, "1st half", "inprogress");
pub const SECOND_HALF: Kind = kind(3, "2nd half", "inprogress");
pub const FINISHED: Kind = kind(6, "Finished", "finished");
pub const HALF_TIME: Kind = kind(10, "Halftime", "inprogress");

pub const ORDINARY_TIME: Kind = kind(1, "Ordinary time", "ordinarytime");
pub const FINAL_RESULT: Kind = kind(4, "Final result", "finalresult");
pub const HALF_TIME_SCORE: Kind = kind(5, "Halftime", "halftime");
pub const RUNNING_SCORE: Kind = kind(6, "Running score", "runningscore");

pub const GOAL: Kind = kind(7, "Regular goal", "goal");
pub const YELLOW_CARD: Kind = kind(14, "Yellow card", "card");
pub const RED_CARD: Kind = kind(16, "Red card", "card");

/// The lineup types, numbered from 1, and how many of each start a match.
pub const FORMATION: [(&str, usize); 4] =
    [("Goalkeeper", 1), ("Defence", 4), ("Midfield", 4), ("Forward", 2)];

/// The odds providers, numbered from 1, and the margin that each takes.
pub const PROVIDERS: [(&str, f64); 4] =
    [("Oddsmere", 1.04), ("Tallybook", 1.05), ("Quill & Ledger", 1.06), ("Puntwick", 1.08)];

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
    for Kind { id, name, code } in [NOT_STARTED, FIRST_HALF, SECOND_HALF, FINISHED, HALF_TIME] {
        update.create("status_desc", id, &[("name", &name), ("status_type", &code)]);
    }
    for Kind { id, name, code } in [ORDINARY_TIME, FINAL_RESULT, HALF_TIME_SCORE, RUNNING_SCORE] {
        update.create("result_type", id, &[("name", &name), ("code", &code)]);
    }
    for Kind { id, name, code } in [GOAL, YELLOW_CARD, RED_CARD] {
        update.create("incident_type", id, &[("name", &name), ("subtype", &code)]);
    }
    for (id, (name, _)) in (1..).zip(FORMATION) {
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
                ("betex", &"no"),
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
