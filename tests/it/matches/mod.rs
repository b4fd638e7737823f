//! Match documents, lists of them, and the examples that show a score.

mod crowd;
mod documents;
mod examples;
mod kit;
mod lists;
mod odds;
mod schema;
mod search;
mod site_pages;
mod sports;

use serde_json::{Value, json};

use crate::support::*;

/// A match of Nord and Syd. Their rows have the ids `10 * id + 1` and `10 * id + 2`.
pub fn duel(id: i64, status: &str, results: &[(&str, [u32; 2])]) -> Vec<Record> {
    let event = record("event", id).set("name", "Nord-Syd").set("status_type", status);
    let mut records = vec![event.set("startdate", "2026-03-21 18:00:00")];
    for (at, name) in ["Nord", "Syd"].into_iter().enumerate() {
        let side = 10 * id + 1 + at as i64;
        let place = record("event_participant", side).set("eventFK", id).set("number", at + 1);
        records.extend([
            record("participant", side).set("name", name),
            place.set("participantFK", side),
        ]);
        records.extend((0..).zip(results).map(|(offset, (code, goals))| {
            result(10 * side + offset, side, code).set("value", goals[at])
        }));
    }
    records
}

pub fn result(id: i64, side: i64, code: &str) -> Record {
    record("result", id).set("event_participantsFK", side).set("result_code", code)
}

pub fn property(id: i64, event: i64, name: &str, value: &str) -> Record {
    let property = record("property", id).set("object", "event").set("objectFK", event);
    property.set("name", name).set("value", value)
}

/// Puts a match into a stage, a season, a competition and a country, which all share its id.
pub fn in_sport(id: i64, sport: i64) -> Vec<Record> {
    vec![
        record("event", id).n(1).set("tournament_stageFK", id),
        record("tournament_stage", id).set("tournamentFK", id).set("countryFK", id),
        record("tournament", id).set("tournament_templateFK", id),
        record("tournament_template", id).set("sportFK", sport),
    ]
}

/// A further side of a match, with the same ids as those of [`duel`].
pub fn entrant(event: i64, number: i64, name: &str) -> [Record; 2] {
    let id = 10 * event + number;
    let place = record("event_participant", id).set("eventFK", event).set("number", number);
    [record("participant", id).n(1).set("name", name), place.set("participantFK", id)]
}

/// Adds the partners Ost and West to a [`duel`].
pub fn doubles(id: i64) -> Vec<Record> {
    let teams = (1..).zip(["a", "b", "a", "b"]).map(|(number, team)| {
        let side = 10 * id + number;
        property(1000 + side, side, "Team", team).set("object", "event_participants")
    });
    [entrant(id, 3, "Ost"), entrant(id, 4, "West")].concat().into_iter().chain(teams).collect()
}

/// 2-2 after extra time, and 5-4 on penalties. The running score includes them, as it may.
pub const SHOOT_OUT: [(&str, [u32; 2]); 5] = [
    ("ordinarytime", [1, 1]),
    ("extratime", [1, 1]),
    ("penaltyshootout", [5, 4]),
    ("finalresult", [7, 6]),
    ("runningscore", [7, 6]),
];

pub fn outcome(id: i64, event: i64, [kind, scope, subtype]: [&str; 3]) -> Record {
    let outcome = record("outcome", id).set("object", "event").set("objectFK", event);
    outcome.set("type", kind).set("scope", scope).set("subtype", subtype)
}

pub fn offer(id: i64, outcome: i64, odds: f64) -> Record {
    let offer = record("bettingoffer", id).set("outcomeFK", outcome).set("odds", odds);
    offer.set("odds_providerFK", 1).set("active", "yes").set("is_back", "yes")
}

/// Syd's win in match 1. The best usable offer is 1.6 for the match, and 2.05 for the first half.
fn offers_of_every_kind() -> Vec<Record> {
    let provider =
        |id, active| record("odds_provider", id).set("name", "Tips").set("active", active);
    vec![
        provider(1, "yes"),
        provider(2, "no"),
        provider(3, "yes").set("del", "yes"),
        outcome(1, 1, ["1x2", "ord", "win"]).set("iparam", 12),
        outcome(2, 1, ["1x2", "1h", "win"]).set("iparam", 12),
        outcome(3, 1, ["1x2", "ord", "win"]).set("iparam", 12),
        outcome(4, 1, ["1x2", "ord", "win"]).set("iparam", 11),
        outcome(5, 1, ["1x2", "ord", "draw"]).set("object", "tournament_stage"),
        offer(1, 1, 1.5),
        offer(2, 3, 1.6).set("odds_old", 1.7),
        offer(3, 2, 2.05),
        offer(4, 1, 1000.0).set("is_back", "no"),
        offer(5, 1, 9.0).set("active", "no"),
        offer(6, 1, 8.0).set("del", "yes"),
        offer(7, 1, 7.0).set("odds_providerFK", 2),
        offer(8, 4, 6.0).set("odds_providerFK", 3),
        offer(9, 5, 3.0),
    ]
}

#[track_caller]
pub fn get(daemon: &Daemon, path: &str) -> Value {
    let reply = daemon.get(path);
    assert_eq!(reply.status, 200, "{path}: {}", reply.body);
    serde_json::from_str(&reply.body).unwrap()
}

/// These fields of each item of a list.
pub fn fields(items: &Value, names: &str) -> Value {
    let of_item = |item: &Value| Value::from_iter(names.split(' ').map(|name| item[name].clone()));
    items.as_array().unwrap().iter().map(of_item).collect()
}

#[track_caller]
fn listed(daemon: &Daemon, query: &str) -> Vec<i64> {
    ids(&get(daemon, &format!("/api/matches?{query}")))
}

fn ids(page: &Value) -> Vec<i64> {
    page["matches"].as_array().unwrap().iter().map(|it| it["id"].as_i64().unwrap()).collect()
}

/// Follows `next` through pages of one match.
#[track_caller]
fn paged(daemon: &Daemon, query: &str) -> Vec<i64> {
    let (mut all, mut after) = (Vec::new(), String::new());
    while all.len() < 100 {
        let page = get(daemon, &format!("/api/matches?limit=1&{query}{after}"));
        all.extend(ids(&page));
        if page["next"].is_null() {
            break;
        }
        after = format!("&after={}", page["next"]);
    }
    all
}
