//! A replay follows the same rule as the live feed.

use super::*;

on_every_engine!(a_replay_that_is_killed_and_run_again_keeps_the_correction);
fn a_replay_that_is_killed_and_run_again_keeps_the_correction(engine: Engine) {
    let daemon = Daemon::new(engine);
    daemon.cli(&["replay"]).succeeds();
    archive(&daemon, "2024-03-20T17:00:00Z", &results([1], "wrong"));
    archive(&daemon, "2024-03-21T17:00:00Z", &feed([record("event", 1), result(1, "corrected")]));
    let obstacle = daemon.db.obstruct("event", 1);
    let mut replay = Process::spawn(&mut daemon.command(&["replay"]));
    wait_for("the first day", || values(&daemon) == "wrong");
    replay.kill();
    drop(obstacle);
    daemon.cli(&["replay"]).succeeds();
    assert_kept(&daemon, "corrected");
}

#[test]
fn an_overwrite_does_not_undo_a_correction_that_the_archive_lacks() {
    let daemon = Daemon::running(Engine::Sqlite);
    load_from(&daemon, "2024-03-20T17:00:00Z", &results(1..=3, "first"));
    load_from(&daemon, "2024-03-21T17:00:00Z", &results([1], "deleted-file"));
    fs::remove_dir_all(daemon.path("data/Parsed/2024-03-21")).unwrap();
    import(&daemon, "by-hand.xml", &results([2], "imported"));
    daemon.db.execute("UPDATE result SET value = 'edited' WHERE id = 3");
    daemon.cli(OVERWRITE).succeeds();
    assert_kept(&daemon, "deleted-file imported first");
}

#[test]
fn an_overwrite_names_a_row_whose_version_an_edit_raised() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(results(1..=2, "sent"));
    daemon.db.execute("UPDATE result SET value = 'edited', n = n + id - 1");
    assert_mentions(&daemon.cli(OVERWRITE).succeeds().stdout, &["raised by an edit: result 2"]);
    assert_eq!(values(&daemon), "sent edited");
    daemon.cli(&["verify"]).exits(1);
}

#[test]
fn an_overwrite_asks_adds_no_row_and_writes_only_the_last_record_of_a_version() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(results(1..=2, "first"));
    daemon.load(feed([result(1, "second"), result(1, "last")]));
    daemon.db.execute("UPDATE result SET value = 'edited'; DELETE FROM result WHERE id = 2");
    record_updates(&daemon.db);
    daemon.cli(&["replay", "--overwrite"]).exits(1);
    daemon.cli(&[OVERWRITE, &["--to", "2999-01-01"]].concat()).exits(2);
    daemon.cli(&["replay"]).succeeds();
    assert_eq!(values(&daemon), "edited first");
    daemon.db.execute("DELETE FROM result WHERE id = 2");
    daemon.cli(OVERWRITE).succeeds();
    assert_eq!(values(&daemon), "last");
    assert_eq!(daemon.db.column("SELECT value FROM written"), ["last"]);
}

on_every_engine!(a_missing_row_takes_the_arrival_of_whatever_writes_it);
fn a_missing_row_takes_the_arrival_of_whatever_writes_it(engine: Engine) {
    let daemon = Daemon::running(engine);
    load_from(&daemon, "2024-03-22T17:00:00Z", &results([1], "last"));
    daemon.db.execute("DELETE FROM result");
    load_from(&daemon, "2024-03-20T17:00:00Z", &results([1], "first"));
    assert_eq!(values(&daemon), "first");
    load_from(&daemon, "2024-03-21T17:00:00Z", &results([1], "between"));
    assert_eq!(values(&daemon), "between");
    daemon.cli(&["replay"]).succeeds();
    assert_eq!(values(&daemon), "last");
}

on_every_engine!(a_dry_run_counts_the_rows_that_the_real_run_changes);
fn a_dry_run_counts_the_rows_that_the_real_run_changes(engine: Engine) {
    let daemon = Daemon::new(engine);
    create_kit_table(&daemon.db, "result", "value");
    let daemon = daemon.started();
    load_from(&daemon, "2024-03-20T17:00:00Z", &results(1..=6, "a"));
    import(&daemon, "by-hand.xml", &results([1], "imported"));
    let newer = result(3, "newer").ut("2026-03-20 17:01:00");
    let unloaded = [result(1, "b"), result(2, "b"), newer, result(4, "a")];
    archive(&daemon, "2024-03-20T18:00:00Z", &feed(unloaded));
    daemon.db.execute(
        "UPDATE result SET views = 1; DELETE FROM result WHERE id = 5;
         UPDATE result SET value = 'edited' WHERE id = 6",
    );
    for (command, changed, expected) in [
        (&["replay"][..], 3, "imported b newer a a edited"),
        (OVERWRITE, 1, "imported b newer a a a"),
    ] {
        let before = daemon.db.dump();
        let forecast = daemon.cli(&[command, &["--json", "--dry-run"]].concat()).succeeds().json();
        assert_eq!(daemon.db.dump(), before);
        let done = daemon.cli(&[command, &["--json"]].concat()).succeeds().json();
        assert_eq!([&forecast["changed"], &done["changed"]], [changed; 2], "{command:?}");
        assert_eq!(values(&daemon), expected);
    }
}

#[test]
fn files_that_the_kit_or_a_release_archived_keep_their_order() {
    let daemon = Daemon::new(Engine::Sqlite);
    // In order of arrival. Each file has one result fewer, so each result shows one file's place.
    let files = [
        ("9.xml", "2025-01-02T00:00:00Z"),
        ("10.xml", "2025-01-01T00:00:00Z"),
        ("2024-03-20/push-20240320T100000.000000Z.xml", "2025-01-01T00:00:00Z"),
        ("2024-03-22/retry-push-20240320T110000.000000Z.xml", "2024-03-22T12:00:00Z"),
        ("2024-03-20/b.xml", "2024-03-20T12:00:00Z"),
        ("2024-03-20/a.xml", "2024-03-20T13:00:00Z"),
        ("2024-03-20/push-20240320T140000.000000Z.xml", "2020-01-01T00:00:00Z"),
        ("2024-03-20/copied-since.xml", "2025-01-01T00:00:00Z"),
        ("2024-03-21/push-20240321T000001.000000Z.xml", "2024-03-21T00:00:01Z"),
    ];
    for (first, (path, modified)) in (1..).zip(files) {
        let document = results(first..=9, &first.to_string());
        place(&daemon, &format!("data/Parsed/{path}"), modified, &document);
    }
    daemon.cli(&["replay"]).succeeds();
    assert_kept(&daemon, "1 2 3 4 5 6 7 8 9");

    // Latest first, so that only the arrivals can give the same rows.
    daemon.db.execute("DELETE FROM result");
    for from in ["2024-03-21", "2024-03-20T13:00:00Z", "2000-01-01"] {
        daemon.cli(&["replay", "--from", from]).succeeds();
    }
    assert_eq!(values(&daemon), "1 2 3 4 5 6 7 8 9");
}

#[test]
fn the_later_record_of_a_large_file_wins() {
    let daemon = Daemon::running(Engine::Sqlite);
    let records = [result(1, "wrong")].into_iter().chain(fillers()).chain([result(1, "corrected")]);
    daemon.load(feed(records));
    assert_settled(&daemon, "corrected");
}
