//! Commands read a packed day as they read a folder.

use std::fs;

use super::*;

fn result(id: i64, value: &str) -> String {
    feed([record("result", id).n(1).set("value", value)])
}

fn value(daemon: &Daemon, id: i64) -> String {
    daemon.db.row("result", id).unwrap()["value"].clone()
}

#[test]
fn a_replay_keeps_the_order_the_period_and_the_names_of_packed_files() {
    let daemon = installed(Engine::Sqlite, &format!("{PACKING}\n[changes]"));
    dropped(&daemon, "b.xml", "12:00:00.1", result(1, "first"));
    dropped(&daemon, "a.xml", "12:00:00.3", result(1, "last"));
    dropped(&daemon, "bad.xml", "13:00:00", "<spocosy><sport");
    dropped(&daemon, "retry-a.xml", "14:00:00", result(1, "retried"));
    tidy(&daemon);
    // It ends up last in the pack.
    dropped(&daemon, "c.xml", "12:00:00.2", result(1, "between"));
    tidy(&daemon);
    daemon.start();
    daemon.wait_for("the change log", || daemon.cli(&["changes"]).status == Some(0));

    let noon = ["replay", "--json", "--to", "2024-03-20T12:00:00Z"];
    let forecast = daemon.cli(&[&noon[..], &["--dry-run"]].concat()).succeeds().json();
    assert_eq!([&forecast["files"], &forecast["changed"]], [3, 1]);
    assert_eq!(daemon.cli(&noon).succeeds().json()["files"], 3);
    assert_eq!(value(&daemon, 1), "last");
    let log = daemon.cli(&["changes", "--json"]).succeeds().stdout;
    assert_mentions(&log, &["\"a.xml\""]);

    daemon.db.execute("UPDATE result SET value = 'wrong'");
    let output = daemon.cli(&["replay", "--overwrite", "--yes"]).exits(1).text();
    assert_mentions(&output, &["2024-03-20.tar.gz: 2024-03-20/bad.xml failed", "1 row changed"]);
    assert_eq!(value(&daemon, 1), "last");
}

#[test]
fn a_large_pack_in_any_order_is_read_in_order_of_arrival() {
    let daemon = installed(Engine::Sqlite, "");
    // Together they are more than one group, and each is too large for a batch.
    let padding = format!("<!--{}-->", "x".repeat(1_000_000)).repeat(6);
    dropped(&daemon, "b.xml", "12:00:01", result(1, "first") + &padding);
    dropped(&daemon, "a.xml", "12:00:02", result(2, "first") + &padding);
    dropped(&daemon, "c.xml", "12:00:03", result(2, "last"));
    tar(&daemon.path(DAY), &["-czf", "../2024-03-20.tar.gz", "c.xml", "a.xml", "b.xml"]);
    fs::remove_dir_all(daemon.path(DAY)).unwrap();
    let scratch = tempfile::tempdir().unwrap();
    let mut replay = daemon.command(&["replay"]);
    let output = Process::spawn(replay.env("TMPDIR", scratch.path())).finish().succeeds();
    assert_mentions(&output.stdout, &["Replayed 3 files"]);
    assert_eq!([value(&daemon, 1), value(&daemon, 2)], ["first", "last"]);
    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0);

    // No user can write to this TMPDIR, as under a read-only root.
    daemon.db.execute("DELETE FROM result");
    for command in ["check", "replay", "verify"] {
        Process::spawn(daemon.command(&[command]).env("TMPDIR", "/dev/null")).finish().succeeds();
    }
    assert_eq!([value(&daemon, 1), value(&daemon, 2)], ["first", "last"]);
}

#[test]
fn accepted_drift_is_filled_from_packs_here_and_elsewhere() {
    let daemon = installed(Engine::Sqlite, PACKING);
    let venue = |id, roof| feed([record("venue", id).set("roof", roof)]);
    dropped(&daemon, "b.xml", "12:00:00.1", venue(1, "open"));
    dropped(&daemon, "a.xml", "12:00:00.2", venue(1, "closed"));
    archive(&daemon, "2024-03-21T12:00:00Z", venue(2, "none"));
    tidy(&daemon);
    daemon.cli(&["replay"]).succeeds();
    let elsewhere = daemon.path("2024-03-21.tar.gz");
    fs::rename(daemon.path("data/Parsed/2024-03-21.tar.gz"), elsewhere).unwrap();
    daemon.cli(&["schema", "accept", "venue.roof", "--from", "2024-03-21.tar.gz"]).succeeds();
    assert_eq!(daemon.db.column("SELECT roof FROM venue ORDER BY id"), ["closed", "none"]);
}
