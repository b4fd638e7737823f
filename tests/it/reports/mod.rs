//! Reports: scheduled queries published as RSS and JSON.

use std::fs;
use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::*;

const WHATS_HOT: &str = include_str!("../../../schema/examples/whats_hot.sql");
/// Not UTC, so that a report which used the wrong clock would pick other events.
const ZONE: &str = "Asia/Tokyo";

fn with_report(engine: Engine, query: &str, settings: &str) -> Daemon {
    let report = "[[reports]]\nname = 'hot'\nquery = 'hot.sql'\nevery = '200ms'";
    let daemon =
        Daemon::new(engine).with(&format!("feed.time_zone = '{ZONE}'\n{report}\n{settings}"));
    daemon.write("hot.sql", query);
    daemon.started()
}

#[track_caller]
fn wait_for_ids(daemon: &Daemon, expected: &[i64]) {
    daemon.wait_for(&format!("a report of {expected:?}"), || {
        let Ok(file) = fs::read(daemon.path("data/reports/hot.json")) else { return false };
        let report: Value = serde_json::from_slice(&file).expect("never half a file");
        report["rows"].as_array().unwrap().iter().map(|row| &row["id"]).eq(expected)
    });
}

/// An event with so many incidents, all changed `minutes` ago.
fn activity(id: i64, incidents: i64, minutes: i64) -> Vec<Record> {
    let time = (Timestamp::now() - SignedDuration::from_mins(minutes)).in_tz(ZONE).unwrap();
    let incidents =
        (0..incidents).map(|at| record("incident", 100 * id + at).set("event_participantsFK", id));
    let event = [
        record("event", id).set("name", "A-B"),
        record("event_participant", id).set("eventFK", id),
    ];
    incidents.chain(event).map(|record| record.ut(&time.strftime("%F %T").to_string())).collect()
}

on_every_engine!(whats_hot_is_the_last_hours_busiest_twelve_or_else_all_times);
fn whats_hot_is_the_last_hours_busiest_twelve_or_else_all_times(engine: Engine) {
    let daemon = with_report(engine, WHATS_HOT, "");
    daemon.load(feed([activity(50, 40, 70), activity(1, 1, 50), activity(2, 2, 50)].concat()));
    wait_for_ids(&daemon, &[50, 2, 1]);

    let outcome = record("outcome", 7).set("object", "event").set("objectFK", 3);
    let offers = (1..=3).map(|id| record("bettingoffer", id).set("outcomeFK", 7).ut("2999-01-01"));
    daemon.load(feed(activity(3, 0, 50).into_iter().chain([outcome]).chain(offers)));
    wait_for_ids(&daemon, &[3, 2, 1]);

    daemon.load(feed((4..=14).flat_map(|id| activity(id, id, 1))));
    wait_for_ids(&daemon, &[14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3]);
}

on_every_engine!(a_whole_number_is_an_integer_and_a_big_one_keeps_its_digits);
fn a_whole_number_is_an_integer_and_a_big_one_keeps_its_digits(engine: Engine) {
    // SQLite has no number this large.
    let huge = if engine == Engine::Sqlite { "'18014398509481986000'" } else { "SUM(id) * 2000" };
    let query = format!(
        "SELECT COUNT(*) AS id, SUM(n) AS small, SUM(id) AS big, {huge} AS huge, SUM(value) AS texts, \
         AVG(-2 * n) AS whole, AVG(n) AS half FROM result"
    );
    let daemon = with_report(engine, &query, "");
    let result = |id, n| record("result", id).n(n).set("value", 5);
    daemon.load(feed([result(1 << 53, 0), result(1, 1)]));
    wait_for_ids(&daemon, &[2]);
    let report: Value = serde_json::from_str(&daemon.get("/reports/hot.json").body).unwrap();
    let expected = json!([{"id": 2, "small": 1, "big": 9_007_199_254_740_993_i64,
        "huge": "18014398509481986000", "texts": 10, "whole": -1, "half": 0.5}]);
    assert_eq!(report["rows"], expected);
    let item = "small: 1, big: 9007199254740993, huge: 18014398509481986000, texts: 10, whole: -1, half: 0.5<";
    daemon.wait_for("the RSS", || daemon.get("/reports/hot.xml").body.contains(item));
}

#[test]
fn an_independent_parser_reads_the_rss_and_feed_text_stays_text() {
    const READ: &str = "import feedparser, json, sys
feed = feedparser.parse(sys.argv[1]); item = feed.entries[0]
print(json.dumps([bool(feed.bozo), feed.version, item.title, item.summary, item.get('link'), item.id,
                  list(item.published_parsed[:5])]))";
    let query = "SELECT id, 'Malmö & Co' || char(1) AS title, name AS description, \
                 'javascript:alert(1)' AS link, ut AS published FROM event";
    let daemon = with_report(Engine::Sqlite, query, "");
    daemon.load(feed([record("event", 1).set("name", "<b>]]>&amp;").ut("2026-03-20 17:00:00")]));
    wait_for_ids(&daemon, &[1]);
    let rss = daemon.path("data/reports/hot.xml");
    daemon.wait_for("the RSS", || fs::read_to_string(&rss).is_ok_and(|rss| rss.contains("<item>")));

    // Debian's feedparser is installed for Debian's Python, which may not be first on PATH.
    let read =
        Process::spawn(Command::new("/usr/bin/python3").args(["-c", READ]).arg(rss)).finish();
    let (title, escaped_html) = ("Malmö & Co\u{fffd}", "&lt;b&gt;]]&gt;&amp;amp;");
    let expected = json!([false, "rss20", title, escaped_html, null, "hot:1", [2026, 3, 20, 8, 0]]);
    assert_eq!(read.succeeds().json(), expected);
}

on_every_engine!(a_failed_slow_or_writing_query_changes_nothing_and_keeps_the_last_files);
fn a_failed_slow_or_writing_query_changes_nothing_and_keeps_the_last_files(engine: Engine) {
    let daemon = with_report(engine, "SELECT id FROM sport", "timeout = '2s'");
    daemon.load(sport(1));
    wait_for_ids(&daemon, &[1]);
    let (slow, writing) = if engine == Engine::Sqlite {
        let slow =
            "WITH RECURSIVE r(x) AS (SELECT 1 UNION ALL SELECT x FROM r) SELECT COUNT(*) FROM r";
        (slow, "WITH x AS (SELECT 1) DELETE FROM sport")
    } else {
        let body = "BEGIN DELETE FROM sport; RETURN 1; END";
        daemon.db.execute(&format!("CREATE FUNCTION wipe() RETURNS INT DETERMINISTIC {body}"));
        ("SELECT SLEEP(1000)", "SELECT wipe()")
    };
    let failures = [
        ("SELECT * FROM nowhere", "nowhere"),
        ("DELETE FROM sport", "single select"),
        (writing, "only"),
        (slow, "timeout"),
    ];
    for (query, cause) in failures {
        let failure = daemon.path("data/report-hot.failure");
        let before = fs::read_to_string(&failure).ok();
        fs::rename(daemon.write("next.sql", query), daemon.path("hot.sql")).unwrap();
        daemon.wait_for(cause, || {
            let now = fs::read_to_string(&failure).ok();
            now != before && now.is_some_and(|text| text.to_lowercase().contains(cause))
        });
    }
    wait_for_ids(&daemon, &[1]);
    assert_eq!(daemon.db.count("sport"), 1);
}

#[test]
fn the_etag_changes_with_the_rows_and_not_with_each_run() {
    let daemon = with_report(Engine::Sqlite, "SELECT id, n AS published_at FROM sport", "");
    daemon.load(sport(1));
    wait_for_ids(&daemon, &[1]);
    let paths = ["/reports/hot.json", "/reports/hot.xml"];
    daemon.wait_for("the RSS", || daemon.get(paths[1]).body.contains("<item>"));
    let first = paths.map(|path| (path, daemon.get(path)));
    let statuses = || {
        first.each_ref().map(|(path, reply)| {
            let known = [("If-None-Match", reply.headers["etag"].to_str().unwrap())];
            request("GET", &daemon.admin_port.url(path), &known, &[]).status
        })
    };
    daemon
        .wait_for("later runs", || first.iter().all(|(path, it)| daemon.get(path).body != it.body));
    assert_eq!(statuses(), [304, 304]);
    daemon.load(feed([record("sport", 1).n(1)]));
    daemon.wait_for("new tags", || statuses() == [200, 200]);
}

#[test]
fn check_runs_each_query() {
    let daemon = with_report(Engine::Sqlite, "SELECT nope FROM event", "");
    assert_mentions(&daemon.cli(&["check"]).exits(1).stdout, &["report hot", "nope"]);
    daemon.write("hot.sql", "SELECT 1 AS name, 2 AS name");
    assert_mentions(&daemon.cli(&["check"]).exits(1).stdout, &["Name them apart"]);
}
