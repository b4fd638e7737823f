//! The reference data that every other record points to.

use jiff::civil::DateTime;

use super::record::{Update, feed_time};

/// A name in English, and its translation into German.
pub type Name<'a> = [&'a str; 2];

/// The `language_type` of the translations. The provider's ids for languages are not known.
const GERMAN: u64 = 2;

pub const COUNTRY: u64 = 1;
pub const NORVALE: u64 = 2;
pub const ORESIA: u64 = 3;
const COUNTRIES: [(u64, Name); 3] = [
    (COUNTRY, ["Simuland", "Simulanien"]),
    (NORVALE, ["Norvale", "Nordtal"]),
    (ORESIA, ["Øresia", "Øresien"]),
];

pub const SOCCER: u64 = 1;
/// The provider's id for tennis is not confirmed.
pub const TENNIS: u64 = 2;
pub const ICE_HOCKEY: u64 = 5;
pub const CYCLING: u64 = 30;
const SPORTS: [(u64, Name); 4] = [
    (SOCCER, ["Soccer", "Fußball"]),
    (TENNIS, ["Tennis", "Tennis"]),
    (ICE_HOCKEY, ["Ice Hockey", "Eishockey"]),
    (CYCLING, ["Cycling", "Radsport"]),
];

/// Its id is that of its `tournament_template`, and of this year's `tournament`.
pub struct Competition {
    pub id: u64,
    pub name: Name<'static>,
    pub sport: u64,
    pub country: u64,
}

pub const LEAGUE: Competition = Competition {
    id: 1,
    name: ["Simulated League", "Simulierte Liga"],
    sport: SOCCER,
    country: COUNTRY,
};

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
/// The other statuses have no translation, as happens in the real feed.
const GERMAN_STATUSES: [(Kind, &str); 3] =
    [(NOT_STARTED, "Nicht begonnen"), (HALF_TIME, "Halbzeit"), (FINISHED, "Beendet")];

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

pub const SUBSTITUTE: Kind = kind(5, "Substitute player", "athlete");
pub const COACH: Kind = kind(10, "Coach", "coach");
/// The lineup types, with the participant's type as the code, and how many of each a side lists.
pub const LINEUP: [(Kind, usize); 6] = [
    (kind(1, "Goalkeeper", "athlete"), 1),
    (kind(2, "Defence", "athlete"), 4),
    (kind(3, "Midfield", "athlete"), 4),
    (kind(4, "Forward", "athlete"), 2),
    (SUBSTITUTE, 5),
    (COACH, 1),
];

/// The odds providers, numbered from 1, and the margin that each takes.
pub const PROVIDERS: [(&str, f64); 5] = [
    ("Oddsmere", 1.04),
    ("Tallybook", 1.05),
    ("Quill & Ledger", 1.06),
    ("Puntwick", 1.08),
    ("Earlybet", 1.03),
];
/// The index of the provider that is a betting exchange.
pub const EXCHANGE: usize = 3;
/// The index of the last provider, which takes no bets in play. Its offers are never closed: it is
/// not known that the real feed closes them.
pub const PRE_MATCH_ONLY: usize = 4;

pub fn announce(update: &mut Update, start: DateTime) {
    update.create("language_type", GERMAN, &[("name", &"de"), ("description", &"German")]);
    for (element, rows) in [("sport", &SPORTS[..]), ("country", &COUNTRIES)] {
        for &(id, [name, german]) in rows {
            update.create(element, id, &[("name", &name)]);
            translate(update, element, id, german);
        }
    }
    announce_competition(update, &LEAGUE, start);
    announce_statuses(update, &STATUSES);
    announce_statuses(update, &PERIOD_NAMES.map(|it| it.0));
    for (status, german) in GERMAN_STATUSES {
        translate(update, "status_desc", status.id, german);
    }
    announce_results(update, &RESULTS);
    announce_incidents(update, &INCIDENTS);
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

pub fn announce_statuses(update: &mut Update, statuses: &[Kind]) {
    announce_kinds(update, "status_desc", "status_type", statuses);
}

pub fn announce_results(update: &mut Update, results: &[Kind]) {
    announce_kinds(update, "result_type", "code", results);
}

pub fn announce_incidents(update: &mut Update, incidents: &[Kind]) {
    announce_kinds(update, "incident_type", "subtype", incidents);
}

fn announce_kinds(
    update: &mut Update,
    element: &'static str,
    column: &'static str,
    kinds: &[Kind],
) {
    for Kind { id, name, code } in kinds {
        update.create(element, *id, &[("name", name), (column, code)]);
    }
}

pub fn announce_competition(update: &mut Update, competition: &Competition, start: DateTime) {
    let Competition { id, name: [name, _], sport, .. } = *competition;
    update.create(
        "tournament_template",
        id,
        &[("name", &name), ("sportFK", &sport), ("gender", &"male")],
    );
    update.create("tournament", id, &[("name", &start.year()), ("tournament_templateFK", &id)]);
}

pub fn announce_stage(
    update: &mut Update,
    competition: &Competition,
    id: u64,
    [name, german]: Name,
    start: DateTime,
) {
    update.create(
        "tournament_stage",
        id,
        &[
            ("name", &name),
            ("tournamentFK", &competition.id),
            ("gender", &"male"),
            ("countryFK", &competition.country),
            ("startdate", &feed_time(start.start_of_day())),
            ("enddate", &feed_time(start.last_of_year().end_of_day())),
        ],
    );
    translate(update, "tournament_stage", id, german);
}

pub fn translate(update: &mut Update, object: &str, id: u64, german: &str) {
    // The last digit of a translation's id tells its object.
    let objects = ["sport", "country", "status_desc", "tournament_stage", "participant"];
    let digit = objects.iter().take_while(|it| **it != object).count() as u64;
    update.create(
        "language",
        10 * id + digit,
        &[("object", &object), ("objectFK", &id), ("language_typeFK", &GERMAN), ("name", &german)],
    );
}
