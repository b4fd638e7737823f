//! The page of a row's history.

use super::browser::Browser;
use super::*;

const SETTINGS: &str = "feed.time_zone = 'Europe/Copenhagen'
backup.history = ['bettingoffer', 'result', 'property', 'event']";

fn offer(n: i64, ut: &str) -> Record {
    let offer = record("bettingoffer", 7).set("outcomeFK", 5).set("odds_providerFK", 3);
    offer.set("odds", n + 2).n(n).ut(ut)
}

/// A match with an offer whose price changes each minute from 12:00, `versions` times.
fn with_offer(daemon: Daemon, versions: i64) -> Daemon {
    let daemon = daemon.with(SETTINGS).started();
    wait_for_page(&daemon, "/", &["On", "history has"]);
    let outcome = record("outcome", 5).set("object", "event").set("objectFK", 1);
    let property = record("property", 4).set("object", "event_participants").set("objectFK", 17);
    let mut records = match_records(1, 0, "inprogress", &[("Nord", 1), (HOSTILE, 0)]);
    records.extend([
        outcome.set("type", "1x2").set("scope", "ord").set("subtype", "draw"),
        record("odds_provider", 3).set("name", "Betwell"),
        property,
    ]);
    daemon.load(feed(records));
    let time = |n| format!("2026-03-20 {}:{:02}:00", 12 + n / 60, n % 60);
    daemon.load_together((0..versions).map(|n| feed([offer(n, &time(n))])));
    daemon
}

fn last_file(daemon: &Daemon) -> String {
    let files = daemon.files("Parsed");
    files.iter().max().unwrap().file_name().unwrap().to_string_lossy().into_owned()
}

on_every_engine!(an_answer_names_what_the_row_belongs_to_and_its_file);
fn an_answer_names_what_the_row_belongs_to_and_its_file(engine: Engine) {
    let daemon = with_offer(Daemon::new(engine), 3);
    let page = |query: &str| daemon.get(&format!("/history?table={query}")).body;
    let answer = page("bettingoffer&id=7&as_of=2026-03-20+11:01+UTC");
    let written = format!("Written by <code>{}", last_file(&daemon));
    let named = ["match?id=1", "<dt>Bet</dt>", "Betwell", "version 2 of 3", &written];
    assert_mentions(&answer, &named);
    assert_mentions(&page("bettingoffer&id=7&as_of=2020-01-01"), &["all are later", "version=1"]);
    assert_mentions(&page("bettingoffer&id=7&as_of=2026-03-20+12:00+EST"), &["was on CET then"]);
    assert_mentions(&page("result&id=18"), &["match?id=1", "<dt>Side</dt><dd>Nord<"]);
    assert_mentions(&page("property&id=4"), &["match?id=1", "<dt>Side</dt><dd>&lt;img"]);
    assert_mentions(&page("event&id=1"), &["match?id=1"]);

    daemon.load(feed([offer(2, "2026-03-20 12:02:00")]));
    assert_mentions(
        &page("bettingoffer&id=7"),
        &[&format!("repeated by <code>{}", last_file(&daemon))],
    );
    daemon.db.execute("UPDATE bettingoffer SET odds = 9");
    assert_mentions(&page("bettingoffer&id=7"), &["No file wrote it"]);
    daemon.db.execute("DELETE FROM bettingoffer");
    assert_mentions(&page("bettingoffer&id=7"), &["has been removed", "match?id=1", "Betwell"]);
}

#[test]
fn the_change_log_tells_the_file_that_wrote_a_version_from_one_that_repeated_it() {
    let daemon = with_offer(Daemon::new(Engine::Sqlite).with("[changes]"), 1);
    let written = format!("Written by <code>{}", last_file(&daemon).trim_end_matches(".gz"));
    daemon.load(feed([offer(0, "2026-03-20 12:00:00")]));
    assert_mentions(&daemon.get("/history?table=bettingoffer&id=7").body, &[&written]);
}

#[test]
fn the_zone_chooses_the_side_of_the_repeated_hour() {
    let daemon = with_offer(Daemon::new(Engine::Sqlite), 1);
    let times = (1..).zip(["02:20", "02:50", "02:10", "02:40", "03:05"]);
    daemon.load_together(times.map(|(n, time)| feed([offer(n, &format!("2026-10-25 {time}:00"))])));
    for (time, n) in [("02:15 CEST", 0), ("02:30 CEST", 1), ("02:05 CET", 2), ("02:30 CET", 3)] {
        let time = format!("2026-10-25 {time}");
        let found = daemon.cli(&["history", "bettingoffer", "7", "--json", "--as-of", &time]);
        assert_eq!(found.succeeds().json()[0]["n"], n, "{time}");
    }
}

#[test]
fn on_a_phone_the_form_comes_first_and_every_version_can_be_reached() {
    let daemon = with_offer(Daemon::new(Engine::Sqlite), 205);
    let browser = Browser::start();
    browser.resize(360, 700);
    browser.open(&daemon.admin_port.url("/history?table=bettingoffer&id=7"));
    let is_on_screen = |selector: &str| {
        let edges = format!("document.querySelector('{selector}').getBoundingClientRect()");
        browser.evaluate(&format!("{edges}.bottom <= innerHeight && {edges}.right <= innerWidth"))
    };
    assert_eq!(is_on_screen("[name=as_of]"), true);
    browser.screenshot("history-list");
    for first in [155, 105, 55, 5] {
        browser.click("Older");
        browser.wait_for_text(&format!("version {first} of 205"));
    }
    browser.wait_for_text("version 1 of 205");
    browser.click("Newer");
    browser.wait_for_text("55 to 6");

    browser.evaluate("document.querySelector('[name=as_of]').value = '2026-03-20 13:00 CET'");
    browser.click("Show");
    browser.wait_for_text("it was version 61 of 205");
    assert_eq!(is_on_screen("a[href*=version]"), true);
    browser.screenshot("history-answer");
    browser.click("See it among the others");
    browser.wait_for_text("61 to 12");
    assert_eq!(browser.complaints(), serde_json::json!([]));
}
