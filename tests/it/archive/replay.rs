//! `replay` and its dry run.

use std::fs::File;

use rustix::process::Signal;
use serde_json::json;

use super::{archive, sports};
use crate::support::*;

on_every_engine!(a_replay_does_what_its_dry_run_said_and_keeps_later_corrections);
fn a_replay_does_what_its_dry_run_said_and_keeps_later_corrections(engine: Engine) {
    let daemon = Daemon::running(engine);
    let result = |id, n, value| record("result", id).n(n).set("value", value);
    let pushes = [
        feed([result(1, 1, "1"), result(2, 1, "1"), result(3, 1, "1"), record("sport", 1)]),
        feed([result(1, 1, "corrected"), result(2, 2, "2"), result(3, 1, "corrected")]),
    ];
    pushes.iter().for_each(|push| daemon.load(push));
    daemon.db.execute("DELETE FROM result WHERE id = 1; UPDATE result SET n = 0 WHERE id = 2");
    let damaged = daemon.db.dump();

    let forecast = daemon.cli(&["replay", "--dry-run", "--json"]).succeeds().json();
    assert_eq!(forecast["tables"]["result"], json!({"records": 6, "added": 1, "updated": 1}));
    assert_eq!(forecast["tables"]["sport"], json!({"records": 1, "added": 0, "updated": 0}));
    assert_eq!(daemon.db.dump(), damaged);

    let done = daemon.cli(&["replay", "--json"]).succeeds().json();
    for count in ["files", "records", "changed"] {
        assert_eq!(done[count], forecast[count], "{count}");
    }
    daemon.db.assert_holds_only(&pushes);

    daemon.db.execute("UPDATE result SET value = 'by hand' WHERE id = 3");
    let again = daemon.cli(&["replay"]).succeeds();
    assert_mentions(&again.stdout, &["Replayed 2 files: 7 records, 0 rows changed."]);
}

#[test]
fn a_period_includes_both_ends_and_reads_plain_times_in_the_feeds_zone() {
    let daemon = Daemon::new(Engine::Sqlite).with("feed.time_zone = '+02:00'");
    let times =
        ["19T21:59:59.9Z", "19T22:00:00Z", "20T15:00:00.7Z", "20T21:59:59.9Z", "20T22:00:00Z"];
    for (id, time) in (1..).zip(times) {
        archive(&daemon, &format!("2026-03-{time}"), sport(id));
    }
    let from_the_kit = File::open(daemon.write("data/Parsed/17.xml", sport(6))).unwrap();
    let arrived: jiff::Timestamp = "2026-03-01T12:00:00Z".parse().unwrap();
    from_the_kit.set_modified(arrived.try_into().unwrap()).unwrap();
    daemon.write("data/Parsed/2026-03-02/copied-since.xml.gz", gzip(sport(7)));

    for (period, expected) in [
        (&["--from", "2026-03-20", "--to", "2026-03-20"][..], "2 3 4"),
        (&["--from", "2026-03-20 17:00", "--to", "2026-03-20T15:00:00Z"], "3"),
        (&["--from", "2026-03-20T22:00:00Z"], "5"),
        (&["--to", "2026-03-03"], "6 7"),
        (&["--from", "2026-04-01"], ""),
        (&[], "1 2 3 4 5 6 7"),
    ] {
        daemon.cli(&[&["replay"], period].concat()).succeeds();
        assert_eq!(sports(&daemon), expected, "{period:?}");
        daemon.db.execute("DELETE FROM sport");
    }
}

#[test]
fn purged_rows_and_other_tables_can_be_left_alone() {
    let daemon = Daemon::new(Engine::Sqlite);
    let offers = |n| [1, 2].map(|id| record("bettingoffer", id).n(n));
    archive(&daemon, "2026-03-20T17:00:00Z", feed(offers(1)));
    archive(&daemon, "2026-03-20T17:00:01Z", sport(1));
    let forecast = daemon.cli(&["replay", "--dry-run"]).succeeds();
    assert_mentions(&forecast.stdout, &["bettingoffer", "2 files: 3 records, 3 rows to change"]);
    assert_eq!(daemon.db.tables(), [""; 0]);

    daemon.cli(&["replay", "--tables", "venue, BettingOffer"]).succeeds();
    assert_eq!((daemon.db.count("bettingoffer"), daemon.db.count("sport")), (2, 0));

    daemon.db.execute("DELETE FROM bettingoffer WHERE id = 1");
    archive(&daemon, "2026-03-21T17:00:00Z", feed(offers(2)));
    let forecast = daemon.cli(&["replay", "--existing-only", "--dry-run", "--json"]).succeeds();
    assert_eq!(forecast.json()["changed"], 1);
    daemon.cli(&["replay", "--existing-only"]).succeeds();
    assert_eq!(daemon.db.column("SELECT id || '.' || n FROM bettingoffer"), ["2.2"]);
    assert_eq!(sports(&daemon), "");
}

#[test]
fn bad_records_are_counted_but_not_saved_again_and_a_damaged_file_fails_alone() {
    let daemon = Daemon::new(Engine::Sqlite);
    let drifting = record("sport", 1).set("colour", "red");
    archive(&daemon, "2026-03-20T17:00:00Z", feed([drifting, record("sport", 2).ut("soon")]));
    archive(&daemon, "2026-03-20T17:00:01Z", sport(3).replace("</spocosy>", ""));
    archive(&daemon, "2026-03-20T17:00:02Z", sport(4));
    for flags in [&["replay", "--json", "--dry-run"][..], &["replay", "--json"]] {
        let outcome = daemon.cli(flags).exits(1).json();
        let counts = ["files", "changed", "skipped_records"].map(|key| outcome[key].clone());
        assert_eq!(counts, [2, 2, 1], "{flags:?}");
        assert_mentions(outcome["failed"][0]["path"].as_str().unwrap(), &["T170001"]);
    }
    assert_eq!(sports(&daemon), "1 4");
    assert!(daemon.files("Error").is_empty());
    // Drift that the database has forgotten is listed, and not counted again after that.
    daemon.cli(&["replay"]).exits(1);
    assert_eq!(daemon.db.column("SELECT sightings FROM feedkeeper_drift"), ["1"]);
}

#[test]
fn a_record_that_no_longer_fits_is_named_and_fails_the_replay_unless_skipping_is_on() {
    let daemon = Daemon::new(Engine::Sqlite);
    archive(&daemon, "2026-03-20T17:00:00Z", feed([record("sport", 2).ut("soon")]));
    assert_mentions(&daemon.cli(&["replay"]).exits(1).stdout, &["T170000", "soon"]);
    daemon.cli(&["replay", "--tables", "sport"]).exits(1);
    daemon.cli(&["replay", "--tables", "result"]).succeeds();
    daemon.cli(&["replay", "--tables", "result", "--dry-run"]).succeeds();
    daemon.configure("feed.on_bad_record = 'skip-record'");
    daemon.cli(&["replay"]).succeeds();
}

#[test]
fn a_wrong_option_is_named_before_anything_is_loaded() {
    let daemon = Daemon::new(Engine::Sqlite);
    archive(&daemon, "2026-03-20T17:00:00Z", sport(1));
    for (options, cause) in [
        (&["--tables", "sport,odds"][..], "no feed table named \"odds\""),
        (&["--from", "03/04/2026"], "write it as 2026-03-20"),
        (&["--from", "2026-03-21", "--to", "2026-03-20"], "--from is later than --to"),
    ] {
        assert_mentions(&daemon.cli(&[&["replay"], options].concat()).exits(2).stderr, &[cause]);
    }
    assert_eq!(sports(&daemon), "");
}

#[test]
fn an_interrupted_replay_says_so_and_fails() {
    let daemon = Daemon::new(Engine::Mariadb);
    daemon.cli(&["replay"]).succeeds();
    archive(&daemon, "2026-03-20T17:00:00Z", sport(1));
    archive(&daemon, "2026-03-21T17:00:00Z", sport(2));
    let obstacle = daemon.db.obstruct("sport", 1);
    let mut replay = Process::spawn(&mut daemon.command(&["replay"]));
    obstacle.wait_for_writer();
    replay.signal(Signal::INT);
    wait_for("the signal to be seen", || {
        replay.output().stderr.contains("finishing the current work")
    });
    drop(obstacle);
    assert_mentions(&replay.finish().exits(1).stdout, &["Replayed 1 file", "Stopped early"]);
    assert_eq!(sports(&daemon), "1");
}
