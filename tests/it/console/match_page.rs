//! Finding a match, and following it.

use serde_json::json;

use super::browser::Browser;
use super::*;
use crate::matches::{SHOOT_OUT, duel, offer, outcome};

const SAMPLES: [&str; 2] = [
    include_str!("../../../sample_feeds/flat_push.xml"),
    include_str!("../../../sample_feeds/odds.xml"),
];

/// The elements that reach past the window, or cut off what is in them.
const CUT_OFF: &str = "[...document.querySelectorAll('.top, main *')]
    .filter((it) => it.getBoundingClientRect().right > document.documentElement.clientWidth + 1
        || (it.clientWidth > 0 && it.scrollWidth > it.clientWidth + 1 && it.tagName !== 'INPUT'))
    .map((it) => it.outerHTML.slice(0, 80))";

on_engines!(a_match_is_found_by_name_and_followed_on_a_phone: sqlite Sqlite, mysql Mysql);
fn a_match_is_found_by_name_and_followed_on_a_phone(engine: Engine) {
    let daemon = Daemon::new(engine).with("[backup]\n[changes]").started();
    let incident = |id| record("incident", id).set("event_participantsFK", 11).set("elapsed", 45);
    let mut records = duel(1, "inprogress", &SHOOT_OUT[..1]);
    records.extend([
        record("participant", 12).n(1).set("name", HOSTILE),
        record("odds_provider", 1).set("name", "Quill & Ledger"),
        incident(1).set("incident_typeFK", 33).set("incident_code", "goal").set("elapsed_plus", 2),
        record("property", 1).set("object", "event").set("objectFK", 1).set("name", HOSTILE),
        outcome(1, 1, ["1x2", "ord", "win"]).set("iparam", 11),
        offer(1, 1, 1.5).set("odds_old", 2.25).set("is_live", "yes"),
    ]);
    daemon.load(feed(records));

    let browser = Browser::start();
    browser.resize(360, 700);
    let assert_fits = |texts: &[&str]| {
        texts.iter().for_each(|text| browser.wait_for_text(text));
        assert_eq!(browser.evaluate("document.querySelector('main img')"), Value::Null);
        for pixels in [32, 16] {
            browser.set_text_size(pixels);
            assert_eq!(browser.evaluate(CUT_OFF), json!([]), "{texts:?} at {pixels}px");
        }
    };
    browser.open(&daemon.admin_port.url("/matches"));
    assert_fits(&["Today"]);
    browser.evaluate("document.querySelector('[name=search]').value = 'nord'");
    browser.click("Find");
    assert_fits(&["Latest first", "1–1", HOSTILE]);
    browser.click("inprogress");
    assert_fits(&["45+2", "Not counted as a goal", "win Nord", "Quill & Ledger 1.50 ▼ from 2.25"]);

    let mut records = duel(1, "inprogress", &SHOOT_OUT);
    records.retain(|record| record.to_string().starts_with("<result"));
    daemon.load(feed(records));
    let file = daemon.files("Parsed").pop().unwrap();
    assert_fits(&["2–2", "5–4 pens", file.file_name().unwrap().to_str().unwrap()]);
    assert_mentions(&daemon.get("/match?id=1").body, &["history?"]);
    wait_for_page(&daemon, "/history?table=result&id=112", &["result 112: 1 version"]);
    browser.click("result 112");
    browser.wait_for_text("result 112: 1 version");
    assert_eq!(browser.complaints(), json!([]));

    browser.open(&daemon.admin_port.url("/match?id=2"));
    browser.wait_for_text("There is no match 2");
    daemon.load(feed(duel(2, "notstarted", &[])));
    browser.wait_for_text("Results and line-ups");
}

#[test]
fn the_sample_push_shows_at_once_among_many_live_matches() {
    let daemon = Daemon::running(Engine::Sqlite);
    let sides = [("Home", 0), ("Away", 0)];
    daemon.load(feed((1..=10).flat_map(|id| match_records(id, 0, "inprogress", &sides))));
    SAMPLES.iter().for_each(|sample| daemon.load(sample));
    assert_mentions(&daemon.get("/").body, &["Måkevik FK", "2–1", "match?id=900001"]);
    assert_mentions(&daemon.get("/matches?live=yes").body, &["Måkevik FK"]);
    let page = daemon.get("/match?id=900001").body;
    assert_mentions(&page, &["Coastal League", "Example Odds", "5.333", "[changes]"]);
    assert!(!page.contains("history?"), "no history is kept");
    assert_eq!(daemon.get("/matches?date=soon").status, 400);
}

#[test]
fn a_matchs_changes_leave_out_other_matches_and_odds_do_not_crowd_out_a_goal() {
    let daemon = Daemon::new(Engine::Sqlite).with("[changes]").started();
    let mut records = [1, 2].map(|id| duel(id, "inprogress", &SHOOT_OUT[..1])).concat();
    records.push(outcome(1, 1, ["1x2", "ord", "draw"]));
    records.extend((100..200).map(|id| offer(id, 1, 2.0)));
    daemon.load(feed(records));
    let page = daemon.get("/match?id=1").body;
    assert_mentions(&page, &["result 110", "bettingoffer 199"]);
    assert_eq!((page.matches("bettingoffer 1").count(), page.matches("result 2").count()), (10, 0));
}
