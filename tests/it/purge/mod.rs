//! `retention.odds_after` and `retention.history_after`.

use std::fs::File;

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use crate::support::*;

mod changes;
mod foreign_keys;

const DAY: i64 = 24;
/// Ten hours behind UTC, so that a cutoff in the wrong zone would take younger matches.
const ZONE: &str = "feed.time_zone = 'Pacific/Honolulu'";

/// So many hours ago, in the feed's zone.
fn ago(hours: i64) -> String {
    let time = Timestamp::now() - SignedDuration::from_hours(hours);
    TimeZone::fixed(Offset::constant(-10)).to_datetime(time).strftime("%F %T").to_string()
}

fn event(id: i64, status: &str, hours_ago: i64) -> Record {
    record("event", id).set("status_type", status).set("startdate", ago(hours_ago))
}

fn outcome(id: i64, object: &str, hours_ago: i64) -> Record {
    record("outcome", id).ut(&ago(hours_ago)).set("object", object).set("objectFK", id)
}

fn offer(id: i64, outcome: i64, hours_ago: i64) -> Record {
    record("bettingoffer", id).ut(&ago(hours_ago)).set("outcomeFK", outcome).set("odds", 2)
}

/// A month-old outcome and offer for each match, with the match's id.
fn odds(matches: impl IntoIterator<Item = i64>) -> String {
    let pair = |id| [outcome(id, "event", 30 * DAY), offer(id, id, 30 * DAY)];
    feed(matches.into_iter().flat_map(pair))
}

fn ids(daemon: &Daemon, table: &str) -> String {
    daemon.db.column(&format!("SELECT id FROM {table} ORDER BY id")).join(" ")
}

fn in_backup(daemon: &Daemon, table: &str) -> String {
    match daemon.db.engine {
        Engine::Sqlite => format!("backup_{table}"),
        _ => format!("{}_backup.{table}", daemon.db.name),
    }
}

/// Restarts the daemon, and waits for the end of that purge's first round.
fn run_round(daemon: &Daemon, purge: &str) {
    daemon.terminate();
    daemon.db.execute("UPDATE feedkeeper_purges SET finished_at = NULL");
    daemon.start();
    wait_for_round(daemon, purge);
}

fn wait_for_round(daemon: &Daemon, purge: &str) {
    let finished = format!("feedkeeper_purges WHERE name = '{purge}' AND finished_at IS NOT NULL");
    daemon.wait_for("the round", || daemon.db.count(&finished) == 1);
}

fn is_held(daemon: &Daemon, reason: &str) -> bool {
    let held = format!("feedkeeper_purges WHERE name = 'odds' AND waiting LIKE '%{reason}%'");
    daemon.db.count(&held) == 1
}

#[track_caller]
fn wait_for_hold(daemon: &Daemon, reason: &str) {
    daemon.wait_for(reason, || is_held(daemon, reason));
}

on_every_engine!(only_the_odds_of_matches_long_over_go);
fn only_the_odds_of_matches_long_over_go(engine: Engine) {
    let mut daemon = Daemon::new(engine).with(ZONE);
    if engine != Engine::Sqlite {
        let url = daemon.db.user("SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, INDEX");
        daemon = daemon.with_url(&url);
    }
    let daemon = daemon.started();
    daemon.load(feed([
        event(1, "finished", 7 * DAY - 2),
        event(2, "notstarted", 30 * DAY),
        event(3, "interrupted", 30 * DAY),
        event(4, "cancelled", -9 * DAY),
        event(5, "finished", 0).without("startdate"),
        event(6, "finished", 0).set("startdate", "1970-01-01 01:00:00"),
        event(7, "finished", 30 * DAY),
        event(11, "finished", 7 * DAY + 2),
        event(12, "cancelled", 30 * DAY),
        event(13, "deleted", 30 * DAY),
        event(14, "notstarted", 30 * DAY).set("del", "yes"),
    ]));
    // 7 has the id of a finished match. Without a backup, the orphans 8 and 9 stay too.
    daemon.load(odds([1, 2, 3, 4, 5, 6, 8, 11, 12, 13, 14]));
    daemon.load(feed([outcome(7, "tournament", 999), offer(7, 7, 999), offer(9, 9, 999)]));
    // More than one range, and many slices.
    daemon.load(feed((1000..3500).map(|id| offer(id, 11, 1))));
    daemon.db.execute("INSERT INTO feedkeeper_purged_outcomes VALUES (99, 11, 1)");
    daemon.configure("retention.odds_after = '7d'");
    let preview = daemon.cli(&["check"]).succeeds().stdout;
    assert_mentions(&preview, &["would remove 2,508 rows", "bettingoffer: 2,504 rows\n"]);
    assert_eq!(daemon.db.count("outcome"), 12);

    run_round(&daemon, "odds");
    assert_eq!(ids(&daemon, "outcome"), "1 2 3 4 5 6 7 8");
    assert_eq!(ids(&daemon, "bettingoffer"), "1 2 3 4 5 6 7 8 9");
    assert_eq!(ids(&daemon, "feedkeeper_purged_outcomes"), "11 12 13 14");
    assert_eq!(daemon.db.count("feedkeeper_versions WHERE table_name <> 'event'"), 8 + 9);
    let status = daemon.cli(&["status"]).succeeds().stdout;
    assert_mentions(&status, &["odds after 7d: 2,508 rows removed, last round"]);
    let sample = "feedkeeper_purge_removed_rows{purge=\"odds\"} 2508";
    daemon.wait_for("the metric", || daemon.get("/metrics").body.contains(sample));

    // Late offers, whose outcomes are gone. One match is to be played after all.
    let replayed = event(12, "notstarted", -DAY).n(1);
    daemon.load(feed([offer(11, 11, 1), offer(12, 12, 1), replayed]));
    run_round(&daemon, "odds");
    assert_eq!(ids(&daemon, "bettingoffer"), "1 2 3 4 5 6 7 8 9 12");
}

on_every_engine!(the_backup_lets_orphans_go_and_history_ages_by_its_own_clock);
fn the_backup_lets_orphans_go_and_history_ages_by_its_own_clock(engine: Engine) {
    let daemon = Daemon::small(engine).with(ZONE).with("[backup]").started();
    daemon.load(feed([event(1, "notstarted", -DAY)]));
    daemon.load(odds([1, 2, 11]));
    daemon.load(feed([outcome(3, "event", DAY), offer(3, 3, 999)]));
    daemon.load(feed([offer(4, 4, 999), offer(5, 4, DAY), offer(6, 2, DAY), offer(12, 12, 999)]));
    daemon.load(feed([offer(7, 7, 0).without("ut"), offer(8, 0, DAY), offer(13, 0, 999)]));
    daemon.load(feed([offer(9, 0, DAY).without("outcomeFK")]));
    assert_eq!(daemon.db.column("SELECT id FROM bettingoffer WHERE outcomeFK IS NULL"), ["9"]);
    daemon.db.execute("DELETE FROM event");
    daemon.configure("retention.odds_after = '7d'");
    let said = daemon.cli(&["check"]).succeeds().stdout;
    assert_mentions(&said, &["Set retention.history_after", "3 rows, including 3 orphans"]);
    let assert_orphans_went = || {
        run_round(&daemon, "odds");
        assert_eq!(ids(&daemon, "outcome"), "1 2 3");
        assert_eq!(ids(&daemon, "bettingoffer"), "1 2 3 4 5 6 7 8 9");
    };
    assert_orphans_went();
    // As in a kit's table that never had the index.
    daemon.db.execute(match engine {
        Engine::Sqlite => "DROP INDEX bettingoffer_by_outcomeFK_odds_providerFK",
        _ => "ALTER TABLE bettingoffer DROP KEY by_outcomeFK_odds_providerFK",
    });
    daemon.load(odds([11]));
    assert_orphans_went();
    daemon.cli(&["backup", "verify"]).succeeds();
    history_ages(&daemon);
    a_lost_table_holds_the_purge_off(&daemon);
}

fn a_lost_table_holds_the_purge_off(daemon: &Daemon) {
    daemon.load(feed([event(21, "notstarted", -DAY), event(22, "finished", 30 * DAY)]));
    daemon.load(odds([21, 22]));
    daemon.terminate();
    daemon.db.execute("DROP TABLE event; UPDATE feedkeeper_purges SET finished_at = NULL");
    daemon.start();
    wait_for_hold(daemon, "event was dropped or emptied");
    assert_eq!(ids(daemon, "outcome"), "1 2 3 21 22");
    daemon.cli(&["backup", "restore", "--yes", "event"]).succeeds();
    wait_for_round(daemon, "odds");
    assert_eq!(ids(daemon, "outcome"), "1 2 3 21");
}

fn history_ages(daemon: &Daemon) {
    let score = |id, n: i64| record("result", id).n(n).ut(&ago((400 - n) * DAY)).set("value", n);
    daemon.load(feed((1..=5).map(|id| score(id, 0))));
    daemon.load(feed([score(1, 2), score(5, 2)]));
    daemon.load(feed([score(1, 1)]));
    daemon.db.execute("DELETE FROM result WHERE id IN (4, 5)");
    let [results, offers] =
        ["result_history", "bettingoffer_history"].map(|it| in_backup(daemon, it));
    for history in [&results, &offers] {
        daemon.db.execute(&format!("UPDATE {history} SET history_at = '{}'", ago(100 * DAY)));
    }
    // These are today's, though their `ut` is old.
    daemon.load(feed([score(1, 3), score(5, 3)]));
    daemon.db.execute("UPDATE result SET value = 9 WHERE id = 2; DELETE FROM result WHERE id = 3");
    daemon.configure("retention.history_after = '90d'");
    assert_mentions(&daemon.cli(&["check"]).succeeds().stdout, &["result_history: 7 rows"]);

    run_round(daemon, "history");
    let left = daemon.db.rows(&format!("SELECT * FROM {results} ORDER BY id, history_id"));
    let left = left.iter().map(|it| format!("{}:{}", it["id"], it["value"]));
    assert_eq!(left.collect::<Vec<_>>().join(" "), "1:2 1:3 2:0 2:9 3:0 3:0 5:3");
    assert_eq!(ids(daemon, &offers), "1 2 3 4 5 6 7 8 9", "nothing is left of purged offers");
    let status = daemon.cli(&["status", "--json"]).succeeds().stdout;
    let status: serde_json::Value = serde_json::from_str(&status).unwrap();
    assert_eq!(status["purges"][1]["rows_removed"], 15);
    assert_eq!(status["alerts"], serde_json::json!([]));
    if daemon.db.engine == Engine::Sqlite {
        assert_eq!(status["backup"]["history_rows"], 2 + 7 + 7 + 9);
    }

    for (days, is_past) in [(91, true), (89, false)] {
        let time = ago(days * DAY);
        let as_of = daemon.cli(&["history", "result", "1", "--json", "--as-of", &time]).succeeds();
        let restore =
            daemon.cli(&["backup", "restore", "result", "--deleted-since", &time]).succeeds();
        let undo = ["backup", "restore", "result", "--dry-run", "--edited-since", &time];
        let undo = daemon.cli(&undo);
        let query = format!("as_of={}", time.replace(' ', "T"));
        let page = daemon.get(&format!("/history?table=result&id=1&{query}")).body;
        let reply = daemon.get(&format!("/api/history/result/1?{query}"));
        let warnings = [
            reply.headers.contains_key("feedkeeper-pruned-before"),
            as_of.stderr.contains("may be gone"),
            page.contains("may be gone"),
            restore.stderr.contains("may not come back"),
            undo.stderr.contains("may not come back"),
        ];
        assert_eq!(warnings, [is_past; 5]);
    }
}

on_every_engine!(a_purge_can_be_undone_with_the_default_history);
fn a_purge_can_be_undone_with_the_default_history(engine: Engine) {
    let daemon = Daemon::small(engine).with(ZONE).with("[backup]").started();
    daemon.load(feed([event(1, "finished", 30 * DAY)]));
    daemon.load(odds([1]));
    let before = daemon.db.dump();
    daemon.configure("retention.odds_after = '7d'");
    run_round(&daemon, "odds");
    assert_eq!(daemon.db.count("outcome") + daemon.db.count("bettingoffer"), 0);
    daemon.terminate();
    let undone = daemon.cli(&["backup", "restore", "--deleted-since", "2020-01-01"]).succeeds();
    assert_mentions(&undone.stderr, &["odds_after will purge old rows of outcome again"]);
    assert_eq!(daemon.db.dump(), before);

    assert!(!daemon.cli(&["check"]).stdout.contains("lacks outcome"));
    let short = Daemon::small(engine).with("backup.history = ['bettingoffer']");
    assert!(!short.cli(&["check"]).stdout.contains("lacks outcome"));
    short.configure("retention.odds_after = '7d'");
    assert_mentions(&short.cli(&["check"]).stdout, &["backup.history lacks outcome"]);
}

on_every_engine!(the_odds_purge_says_what_holds_it_off);
fn the_odds_purge_says_what_holds_it_off(engine: Engine) {
    let daemon = Daemon::running(engine);
    let db = &daemon.db;
    daemon.load(feed([event(1, "finished", 30 * DAY), outcome(1, "event", 30 * DAY)]));
    daemon.load(feed((1..=300).map(|id| offer(id, 1, 30 * DAY))));
    daemon.pause();
    daemon.configure("retention.odds_after = '7d'");
    daemon.restart();
    wait_for_hold(&daemon, "the feed is paused");
    assert_mentions(&daemon.cli(&["status"]).succeeds().stdout, &["waiting: the feed is paused"]);

    // Each cause comes before the last one goes.
    db.execute(
        "CREATE TABLE tips (offer BIGINT, FOREIGN KEY (offer) REFERENCES bettingoffer (id) \
         ON DELETE CASCADE)",
    );
    daemon.resume();
    wait_for_hold(&daemon, "tips refers to the odds");
    assert_mentions(
        &daemon.cli(&["check"]).succeeds().stdout,
        &["does nothing while a foreign key"],
    );
    db.execute("INSERT INTO feedkeeper_imports VALUES ('d', 'dump.xml', 1, 1, 1); DROP TABLE tips");
    wait_for_hold(&daemon, "import of dump.xml");
    // As if another node fell behind right after the first slice, and then went down.
    let now = || Timestamp::now().as_millisecond();
    let queue = "INSERT INTO saved_xml (file_name, node) VALUES ('a.xml', 'other');";
    db.execute(&format!(
        "CREATE TRIGGER meanwhile AFTER DELETE ON bettingoffer FOR EACH ROW BEGIN {queue} END; \
         INSERT INTO feedkeeper_nodes (node, host, inbox, version, seen_at) \
         VALUES ('other', 'web2', '/inbox', '0', {}); DELETE FROM feedkeeper_imports",
        now()
    ));
    let seen_at = |ms| format!("UPDATE feedkeeper_nodes SET seen_at = {ms} WHERE node = 'other'");
    daemon.wait_for("the backlog", || {
        db.execute(&seen_at(now()));
        db.count("bettingoffer") < 300 && is_held(&daemon, "files are waiting")
    });
    db.execute(&seen_at(1));
    wait_for_hold(&daemon, "stranded on web2");
    db.execute("UPDATE saved_xml SET node = 'other:aside'");
    wait_for_hold(&daemon, "a file is set aside");
    assert_eq!((db.count("outcome"), db.count("bettingoffer")), (1, 200));

    // A site's lock on one row holds up neither the purge nor the feed.
    db.execute("DROP TRIGGER meanwhile");
    let mut site = db.session();
    if engine != Engine::Sqlite {
        site.execute("BEGIN; SELECT id FROM bettingoffer WHERE id = 250 FOR UPDATE");
    }
    db.execute("DELETE FROM saved_xml");
    daemon.wait_for("the purge to go on", || db.count("bettingoffer") <= 1);
    wait_for_round(&daemon, "odds");
    assert_eq!(ids(&daemon, "bettingoffer"), if engine == Engine::Sqlite { "" } else { "250" });
}

#[test]
fn an_import_or_a_gap_on_any_node_holds_the_odds_purge_off() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(feed([event(1, "finished", 30 * DAY)]));
    daemon.load(odds([1]));
    daemon.terminate();
    let other = Daemon::on(daemon.db.clone()).started();
    other.write("data/gap.json", "{}");
    other.wait_for("its report", || other.db.count("feedkeeper_nodes WHERE is_backfilling") == 1);
    // What `import` holds for as long as it runs.
    let import = File::open(daemon.path("data/Parsed")).unwrap();
    import.lock_shared().unwrap();
    let gap = daemon.write("data/gap.json", "{}");
    daemon.configure("retention.odds_after = '7d'");
    daemon.start();
    wait_for_hold(&daemon, "the database was restored");
    std::fs::remove_file(gap).unwrap();
    wait_for_hold(&daemon, "import or replay is running");
    import.unlock().unwrap();
    wait_for_hold(&daemon, "the node on");
    assert_eq!(daemon.db.count("bettingoffer"), 1);

    daemon.db.execute("ALTER TABLE event RENAME COLUMN status_type TO state");
    std::fs::remove_file(other.path("data/gap.json")).unwrap();
    wait_for_hold(&daemon, "schema accept event.status_type");
}
