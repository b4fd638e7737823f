//! `schema accept` adds columns and tables, and fills them from what has been loaded.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

const ACCEPT_ALL: &[&str] = &["schema", "accept", "--all"];

on_every_engine!(the_newest_sender_fills_the_new_columns_of_rows_that_exist);
fn the_newest_sender_fills_the_new_columns_of_rows_that_exist(engine: Engine) {
    let daemon = Daemon::running(engine);
    let event = |id, n| record("event", id).n(n).set("name", "As sent");
    daemon.load(feed([
        event(1, 2).set("tv", "newest").set("venueFK", 7).set("crowd", "007"),
        event(2, 1).set("tv", "first of a tie").set("kickoff", "2026-07-02"),
        event(3, 1).set("tv", "purged"),
        event(4, 1).set("venueFK", 8),
        event(5, 1).set("venueFK", "n/a"),
        record("Weather", 1).set("sky", "rain").set("eventFK", 1),
    ]));
    daemon.load(gzip(feed([
        event(1, 3),
        event(1, 1).set("tv", "late and old"),
        event(2, 1).set("tv", "it's \\ 🎉"),
        event(4, 2).set("venueFK", ""),
        record("weather", 1).n(1).set("sky", "sun"),
        record("weather", 2).set("del", "yes"),
    ])));
    daemon.write("data/Parsed/1.xml", "<spocosy><event id='1' n='9' tv=");
    daemon.write("dump/all.xml", feed([event(6, 0).set("tv", "imported")]));
    daemon.cli(&["import", "dump"]).succeeds();
    daemon.db.execute("DELETE FROM event WHERE id = 3; UPDATE event SET name = 'Edited'");

    let more = ["event.kickoff=datetime", "--from", "dump"];
    let said = daemon.cli(&[ACCEPT_ALL, &more].concat()).succeeds().stdout;
    assert_mentions(&said, &["table weather", "indexed", "1 damaged file", "1.xml", "n/a"]);
    let event_cells = |id, columns| cells(&daemon.db, "event", id, columns);
    assert_eq!(event_cells(1, "tv venueFK crowd name n"), "newest|7|007|Edited|3");
    assert_eq!(event_cells(2, "tv kickoff"), "it's \\ 🎉|2026-07-02 00:00:00");
    assert_eq!(daemon.db.row("event", 3), None);
    assert_eq!([4, 5].map(|id| event_cells(id, "venueFK")), [NULL, NULL]);
    assert_eq!(event_cells(6, "tv"), "imported");
    assert_eq!(cells(&daemon.db, "weather", 1, "sky eventFK n"), "sun|1|1");
    assert_eq!(cells(&daemon.db, "weather", 2, "del"), "yes");

    daemon.load(feed([event(1, 4).set("tv", "live"), record("weather", 3).set("sky", "snow")]));
    assert_eq!(event_cells(1, "tv") + &cells(&daemon.db, "weather", 3, "sky"), "livesnow");
    // The record with "n/a" is still only in its file, which the list keeps from retention.
    assert_eq!(drift_of(&daemon), ["event.crowd", "event.kickoff", "event.tv", "event.venueFK"]);
}

#[test]
fn drift_from_an_import_stays_listed_until_its_files_are_named() {
    let daemon = Daemon::new(Engine::Sqlite);
    daemon.write("dump.xml", feed([record("event", 1).set("tv", "one"), record("weather", 1)]));
    daemon.cli(&["import", "dump.xml"]).succeeds();
    assert_mentions(&daemon.cli(ACCEPT_ALL).succeeds().stdout, &["event.tv, weather", "--from"]);
    daemon.cli(&[ACCEPT_ALL, &["--from", "dump.xml"]].concat()).succeeds();
    assert_eq!((&*cells(&daemon.db, "event", 1, "tv"), daemon.db.count("weather")), ("one", 1));
    assert_eq!(drift_of(&daemon), [""; 0]);
}

on_every_engine!(accepting_while_pushes_arrive_misses_none_and_overwrites_none);
fn accepting_while_pushes_arrive_misses_none_and_overwrites_none(engine: Engine) {
    let (daemon, done) = (Daemon::running(engine), AtomicBool::new(false));
    // Each push has a row of its own, and moves the row of the one before on to another value.
    let push = |id: i64| {
        let moved_on = if id % 2 == 0 { String::new() } else { (-id).to_string() };
        daemon.push(feed([
            record("event", id).set("venueFK", id).set("tv", id),
            record("event", id - 1).n(1).set("venueFK", moved_on),
            record("weather", id).set("sky", id),
        ]));
    };
    push(1);
    daemon.drain();
    let last = std::thread::scope(|scope| {
        let pushes = scope.spawn(|| {
            let ids = (2..400).take_while(|_| !done.load(Ordering::Relaxed));
            ids.inspect(|id| push(*id)).inspect(|_| pace()).last().unwrap_or(1)
        });
        let accepted = daemon.cli(ACCEPT_ALL);
        done.store(true, Ordering::Relaxed);
        accepted.succeeds();
        pushes.join().unwrap()
    });
    daemon.drain();
    let right = format!(
        "event WHERE id BETWEEN 1 AND {last} - 1 AND tv + 0 = id \
         AND COALESCE(venueFK, 0) = CASE id % 2 WHEN 0 THEN -id - 1 ELSE 0 END"
    );
    assert_eq!(daemon.db.count(&right) as i64, last - 1);
    assert_eq!(daemon.db.count("weather WHERE sky + 0 = id") as i64, last);
}

/// Leaves the table free often enough for DDL, which never waits for it.
fn pace() {
    std::thread::sleep(std::time::Duration::from_millis(25));
}

#[test]
fn a_file_that_is_committed_but_not_yet_moved_is_read_too() {
    let daemon = Daemon::running(Engine::Sqlite);
    // A file in the place of each day's folder keeps the push from being moved there.
    for hours in [0, 1] {
        let time = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours);
        daemon.write(&format!("data/Parsed/{}", time.strftime("%F")), "");
    }
    daemon.push(feed([record("event", 1).set("tv", "unmoved")]));
    daemon.wait_for("the commit", || daemon.db.count("event") == 1);
    daemon.cli(ACCEPT_ALL).succeeds();
    assert_eq!(daemon.files("inbox").len(), 1);
    assert_eq!(cells(&daemon.db, "event", 1, "tv"), "unmoved");
}

on_both_servers!(reads_do_not_queue_behind_the_ddl_and_a_killed_run_is_finished_by_the_next);
fn reads_do_not_queue_behind_the_ddl_and_a_killed_run_is_finished_by_the_next(engine: Engine) {
    let daemon = Daemon::on(kit_database(engine)).started();
    let stage = |id| record("tournament_stage", id).set("enetid", 5).set("locked", "🎉");
    daemon.load(feed([record("award", 1).set("name", "Cup"), stage(2), stage(3)]));

    // The new table comes first, so once it is there the ALTER is being tried.
    let mut report = daemon.db.session();
    report.execute("BEGIN; SELECT COUNT(*) FROM tournament_stage");
    let mut accept = Process::spawn(&mut daemon.command(ACCEPT_ALL));
    wait_for("the new table", || daemon.db.tables().contains(&"award".into()));
    for _ in 0..5 {
        daemon.db.execute("SET lock_wait_timeout = 4; SELECT COUNT(*) FROM tournament_stage");
        pace();
    }
    accept.kill();
    report.execute("COMMIT");
    assert_eq!(drift_of(&daemon).len(), 4);

    let said = daemon.cli(ACCEPT_ALL).succeeds().stdout;
    assert_mentions(&said, &["tournament_stage.enetID", "tournament_stage.locked"]);
    let filled = "tournament_stage WHERE enetID = 5 AND HEX(locked) = 'F09F8E89' \
                  AND ut = '2026-03-20 17:00:00'";
    assert_eq!((daemon.db.count(filled), drift_of(&daemon).len()), (2, 0));
    assert_eq!(cells(&daemon.db, "award", 1, "name"), "Cup");
    let columns = daemon.db.rows("SHOW COLUMNS FROM tournament_stage LIKE 'enetID'");
    assert!(columns[0]["Type"].starts_with("bigint"), "{columns:?}");
}

on_every_engine!(a_column_added_by_hand_is_filled_and_keeps_the_customers_values);
fn a_column_added_by_hand_is_filled_and_keeps_the_customers_values(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.load(feed([1, 2].map(|id| record("event", id).set("tv", "earlier"))));
    daemon.db.execute(
        "ALTER TABLE event ADD COLUMN tv VARCHAR(20) NOT NULL DEFAULT 'none';
         UPDATE event SET tv = 'mine' WHERE id = 2",
    );
    daemon.load(feed([record("event", 3).set("tv", "live")]));
    let values = || daemon.db.column("SELECT tv FROM event ORDER BY id");
    assert_eq!(values(), ["none", "mine", "live"]);
    daemon.cli(&["schema", "accept", "event"]).succeeds();
    assert_eq!(values(), ["earlier", "mine", "live"]);
}

on_both_servers!(a_fill_that_is_killed_half_way_keeps_its_entry_and_is_finished_by_the_next);
fn a_fill_that_is_killed_half_way_keeps_its_entry_and_is_finished_by_the_next(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.load(feed((1..=1100).map(|id| record("event", id).set("tv", id))));
    daemon.db.execute("ALTER TABLE event ADD tv TEXT");
    // The fill is held up where it tells the statistics script of the last row.
    daemon.configure("statistics.track = ['event']");
    let mut editor = daemon.db.session();
    editor.execute("BEGIN; INSERT INTO feedkeeper_changes VALUES ('event', 1100)");
    let (mut accept, filled) = (Process::spawn(&mut daemon.command(ACCEPT_ALL)), || {
        daemon.db.count("event WHERE tv = id")
    });
    wait_for("the first rows", || filled() > 0);
    accept.kill();
    editor.execute("ROLLBACK");
    assert_eq!((filled(), drift_of(&daemon)), (1000, vec!["event.tv".to_owned()]));
    daemon.cli(ACCEPT_ALL).succeeds();
    assert_eq!((filled(), drift_of(&daemon)), (1100, vec![]));
    assert_eq!(daemon.db.count("feedkeeper_changes"), 1100);
}
