//! Versions that arrive late: out of order, retried, or after an accident.

use std::fs;

use crate::support::*;

fn with_backup(engine: Engine, history: &str) -> Daemon {
    let daemon = Daemon::small(engine).with(&format!("backup.history = [{history}]")).started();
    daemon.load(sport(1));
    daemon
}

fn offer(n: i64, clock: &str, odds: f64) -> Record {
    record("bettingoffer", 7).n(n).ut(&format!("2026-03-20 {clock}:00")).set("odds", odds)
}

fn history(daemon: &Daemon, more: &[&str], column: &str) -> Vec<String> {
    let found = daemon.cli(&[&["history", "bettingoffer", "7", "--json"], more].concat()).json();
    found.as_array().unwrap().iter().map(|it| it[column].to_string().replace('"', "")).collect()
}

on_every_engine!(a_late_version_enters_history_once_and_in_its_place);
fn a_late_version_enters_history_once_and_in_its_place(engine: Engine) {
    let daemon = with_backup(engine, "'bettingoffer'");
    daemon.load(feed([offer(0, "14:00", 2.5).set("outcomeFK", 9)]));
    daemon.load(feed([offer(3, "15:05", 1.5)]));
    daemon.load(feed([offer(2, "14:59", 3.5), offer(1, "14:40", 4.5), offer(2, "14:59", 3.5)]));
    daemon.load(feed([offer(2, "14:59", 3.5), offer(0, "14:00", 2.5)]));
    daemon.write("old.xml", feed([offer(2, "14:59", 3.5)]));
    daemon.cli(&["import", "old.xml"]).succeeds();
    daemon.cli(&["replay"]).succeeds();

    assert_eq!(history(&daemon, &[], "history_op"), ["insert", "late", "late", "update"]);
    assert_eq!(history(&daemon, &[], "outcomeFK"), ["9"; 4]);
    let odds_at = |clock| history(&daemon, &["--as-of", &format!("2026-03-20 {clock}")], "odds");
    assert_eq!(
        ["14:30", "14:45", "15:00", "16:00"].map(odds_at),
        [["2.5"], ["4.5"], ["3.5"], ["1.5"]]
    );
    daemon.cli(&["backup", "verify"]).succeeds();

    let prune =
        ["backup", "prune", "--before", "2026-03-20 15:00", "--archive", "old.jsonl", "--yes"];
    daemon.cli(&prune).succeeds();
    assert_eq!(history(&daemon, &[], "odds"), ["3.5", "1.5"]);

    // Going over the table again must not take a late version for the row's last.
    daemon.load(feed([offer(2, "15:01", 5.5)]));
    daemon.cli(&["backup", "repair", "--yes"]).succeeds();
    daemon.db.execute("DELETE FROM bettingoffer");
    daemon.cli(&["backup", "restore", "--deleted-since", "2000-01-01", "--yes"]).succeeds();
    assert_eq!(daemon.db.row("bettingoffer", 7).unwrap()["odds"], "1.5");
}

on_every_engine!(a_late_correction_of_a_late_version_is_kept_too);
fn a_late_correction_of_a_late_version_is_kept_too(engine: Engine) {
    let daemon = with_backup(engine, "'bettingoffer'");
    daemon.load(feed([offer(2, "15:05", 1.4)]));
    [2.1, 2.6, 2.6].into_iter().for_each(|odds| daemon.load(feed([offer(1, "14:59", odds)])));
    assert_eq!(history(&daemon, &[], "odds"), ["2.1", "2.6", "1.4"]);
    assert_eq!(history(&daemon, &["--as-of", "2026-03-20 15:00"], "odds"), ["2.6"]);
}

on_every_engine!(retried_files_keep_their_order_and_lose_to_a_later_push);
fn retried_files_keep_their_order_and_lose_to_a_later_push(engine: Engine) {
    let daemon = Daemon::running(engine);
    let result = |id, value| record("result", id).n(4).set("value", value);
    for value in 1..=3 {
        daemon.reject(feed([result(1, value), result(2, value), record("event", 1).set("n", "?")]));
    }
    let files = daemon.files("Error");
    let retry = |at: usize| {
        let corrected = fs::read_to_string(&files[at]).unwrap().replace("\"?\"", "\"1\"");
        fs::write(&files[at], corrected).unwrap();
        let name = files[at].file_name().unwrap().to_str().unwrap();
        daemon.cli(&["errors", "retry", name]).succeeds();
        daemon.drain();
    };
    retry(0);
    daemon.load(feed([result(2, 1)]));
    retry(2);
    retry(1);
    assert_eq!(daemon.db.column("SELECT value FROM result ORDER BY id"), ["3", "1"]);
}

on_both_servers!(a_replay_does_not_undo_a_live_correction_of_what_it_wrote);
fn a_replay_does_not_undo_a_live_correction_of_what_it_wrote(engine: Engine) {
    let daemon = Daemon::running(engine);
    let venue = |id, name| record("venue", id).set("name", name);
    let wrong = feed([venue(1, "wrong"), venue(2, "first")]);
    daemon.write("data/Parsed/2026-03-19/1.xml", wrong);
    daemon.write("data/Parsed/2026-03-20/1.xml", feed([record("event", 1)]));
    daemon.write("data/Parsed/2026-03-21/1.xml", feed([venue(1, "wrong"), venue(2, "second")]));

    let obstacle = daemon.db.obstruct("event", 1);
    let mut replay = Process::spawn(&mut daemon.command(&["replay", "--to", "2026-03-21"]));
    obstacle.wait_for_writer();
    daemon.load(feed([venue(1, "corrected")]));
    drop(obstacle);
    replay.finish().succeeds();
    assert_eq!(daemon.db.column("SELECT name FROM venue ORDER BY id"), ["corrected", "second"]);
}

on_both_servers!(a_push_for_a_truncated_row_does_not_spoil_its_backup);
fn a_push_for_a_truncated_row_does_not_spoil_its_backup(engine: Engine) {
    let daemon = with_backup(engine, "'participant'");
    let person = |id, n, name| record("participant", id).n(n).set("name", name);
    daemon.load(feed((1..=3).map(|id| person(id, 5, "Nord").set("gender", "male"))));
    daemon.db.execute("TRUNCATE participant");
    daemon.load(feed([person(1, 2, "Old"), person(2, 6, "New")]));
    daemon.cli(&["backup", "restore", "--yes"]).succeeds();
    let rows = daemon.db.column("SELECT CONCAT(name, gender) FROM participant ORDER BY id");
    assert_eq!(rows, ["Nordmale", "Newmale", "Nordmale"]);
    let history = format!("{}_backup.participant_history", daemon.db.name);
    let ops = daemon.db.column(&format!("SELECT history_op FROM {history} ORDER BY history_id"));
    assert_eq!(ops[3..], ["update", "late"]);
}

on_every_engine!(a_ut_that_the_site_moved_neither_shuts_out_a_change_nor_lets_in_an_older_one);
fn a_ut_that_the_site_moved_neither_shuts_out_a_change_nor_lets_in_an_older_one(engine: Engine) {
    let daemon = Daemon::new(engine);
    let columns =
        "id INT PRIMARY KEY, name VARCHAR(9), featured INT, n INT, del CHAR(3), ut TIMESTAMP";
    daemon.db.execute(&match engine {
        Engine::Sqlite => format!(
            "CREATE TABLE venue ({columns}); CREATE TRIGGER touch AFTER UPDATE OF featured ON venue
             BEGIN UPDATE venue SET ut = CURRENT_TIMESTAMP WHERE id = NEW.id; END"
        ),
        _ => format!("CREATE TABLE venue ({columns} NULL ON UPDATE CURRENT_TIMESTAMP)"),
    });
    // Rows 2 and 3 are the kit's, and the site will leave 3 alone.
    let by_kit =
        |id| format!("INSERT INTO venue VALUES ({id}, '17', 0, 3, 'no', '2026-03-20 17:00:00');");
    daemon.db.execute(&(by_kit(2) + &by_kit(3)));
    let daemon = daemon.started();
    let venue = |id, hour| {
        record("venue", id).n(3).ut(&format!("2026-03-20 {hour}:00:00")).set("name", hour)
    };
    let names = || daemon.db.column("SELECT name FROM venue ORDER BY id");
    daemon.load(feed([venue(1, 17)]));
    daemon.db.execute("UPDATE venue SET featured = 1 WHERE id < 3");

    daemon.load(feed([venue(1, 16), venue(3, 16)]));
    // Row 2's own `ut` is lost, so arrival decides.
    let old = "push-20260320T160000.000000Z.xml";
    daemon.write(old, feed([venue(2, 16)]));
    daemon.cli(&["import", old]).succeeds();
    assert_eq!(names(), ["17"; 3]);
    daemon.load(feed((1..=3).map(|id| venue(id, 18))));
    daemon.db.execute("UPDATE venue SET featured = 2");
    daemon.load(feed((1..=3).map(|id| venue(id, 17))));
    assert_eq!(names(), ["18"; 3]);
}

#[test]
fn a_change_in_the_hour_that_autumn_repeats_is_not_dropped() {
    let daemon = Daemon::new(Engine::Sqlite).with("feed.time_zone = 'Europe/Copenhagen'").started();
    let value_after = |id, time: &str| {
        daemon.load(feed([record("result", id)
            .ut(&format!("2026-10-25 {time}"))
            .set("value", time)]));
        daemon.db.row("result", id).unwrap()["value"].clone()
    };
    let plain = ["02:50:00", "02:10:00", "01:59:00"].map(|time| value_after(1, time));
    assert_eq!(plain, ["02:50:00", "02:10:00", "02:10:00"]);
    // 02:50 in summer time, 02:10 in winter time, and then one from before both and one from between.
    let exact =
        ["00:50:00Z", "01:10:00Z", "02:20:00+02:00", "00:55:00Z"].map(|time| value_after(2, time));
    assert_eq!(exact, ["00:50:00Z", "01:10:00Z", "01:10:00Z", "01:10:00Z"]);
    value_after(3, "02:10:00");
    let unloaded = record("result", 3).ut("2026-10-25 02:50:00").set("value", "replayed");
    daemon.write("data/Parsed/2026-03-19/1.xml", feed([unloaded]));
    daemon.cli(&["replay", "--to", "2026-03-20"]).succeeds();
    assert_eq!(daemon.db.row("result", 3).unwrap()["value"], "02:10:00");
    daemon.cli(&["replay"]).succeeds();
    assert_eq!(daemon.db.row("result", 1).unwrap()["value"], "02:10:00");
}

on_both_servers!(a_column_that_is_narrowed_under_the_daemon_rounds_nothing);
fn a_column_that_is_narrowed_under_the_daemon_rounds_nothing(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.load(feed([offer(0, "14:00", 2.0)]));
    for narrower in ["DECIMAL(9,2)", "INT"] {
        daemon.db.execute(&format!("ALTER TABLE bettingoffer MODIFY odds {narrower}"));
        let odds = if narrower == "INT" { 2.5 } else { 2.125 };
        assert_mentions(&daemon.reject(feed([offer(1, "14:01", odds)])), &["odds"]);
    }
    assert_eq!(daemon.db.row("bettingoffer", 7).unwrap()["odds"], "2");
}

on_every_engine!(a_row_that_an_absurd_n_froze_is_reported_until_it_is_repaired);
fn a_row_that_an_absurd_n_froze_is_reported_until_it_is_repaired(engine: Engine) {
    let daemon = Daemon::running(engine);
    // Rows that refuse one record each fill the list first.
    let venues = |n, ut| feed((1..=500).map(|id| record("venue", id).n(n).ut(ut)));
    daemon.load(venues(5, "2026-03-20 14:00:00"));
    daemon.load(venues(4, "2026-03-20 14:01:00"));
    daemon.load(feed([offer(2_000_000_000, "14:00", 1.5), record("result", 1).n(9)]));
    for n in 1..=3 {
        // The result's are merely late.
        daemon.load(feed([offer(n, &format!("14:0{n}"), 2.5), record("result", 1).n(n)]));
    }
    daemon.restart();
    let repair = "UPDATE `bettingoffer` SET n = 0 WHERE id = 7";
    daemon.wait_for("the alert", || daemon.get("/api/status").body.contains(repair));
    assert_eq!(daemon.db.count("feedkeeper_frozen_rows"), 1);
    daemon.db.execute(repair);
    daemon.load(feed([offer(4, "14:04", 3.5)]));
    daemon.wait_for("its end", || !daemon.get("/api/status").body.contains(repair));
    assert_eq!(daemon.db.row("bettingoffer", 7).unwrap()["odds"], "3.5");
}

#[test]
fn an_earlier_arrival_that_fills_a_deleted_row_loses_to_the_undo() {
    let daemon = with_backup(Engine::Sqlite, "'bettingoffer'");
    [2.5, 3.5].into_iter().for_each(|odds| daemon.load(feed([offer(1, "14:00", odds)])));
    daemon.db.execute("DELETE FROM bettingoffer");
    daemon.cli(&["import", daemon.files("Parsed")[1].to_str().unwrap()]).succeeds();
    daemon.cli(&["backup", "restore", "--deleted-since", "2000-01-01", "--yes"]).succeeds();
    assert_eq!(daemon.db.row("bettingoffer", 7).unwrap()["odds"], "3.5");
    daemon.cli(&["verify"]).succeeds();
}
