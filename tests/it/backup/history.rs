//! What the triggers record, and how it is read and pruned.

use super::*;

on_every_engine!(every_version_is_recorded_once_and_can_be_asked_for);
fn every_version_is_recorded_once_and_can_be_asked_for(engine: Engine) {
    let daemon = Daemon::small(engine).with(WITH_HISTORY).with("feed.time_zone = 'Asia/Tokyo'");
    let daemon = daemon.started();
    daemon.load(sport(1));
    a_backlog_gives_a_row_for_each_version_and_a_replay_none(&daemon);
    changes_made_by_hand_count(&daemon.db);
    as_of_uses_the_feeds_time(&daemon);
    pruning_keeps_the_answers_from_the_cut_on(&daemon);
}

fn a_backlog_gives_a_row_for_each_version_and_a_replay_none(daemon: &Daemon) {
    let backlog = || (0..4).map(|n| feed([score(1, n)]));
    daemon.load_together(backlog());
    daemon.load_together(backlog());
    assert_eq!(versions(&daemon.db, 1), ["insert 0", "update 1", "update 2", "update 3"]);
    assert_backup_equals_feed(&daemon.db, "result");
    assert_backup_equals_feed(&daemon.db, "sport");
}

fn changes_made_by_hand_count(db: &Database) {
    db.execute(
        "INSERT INTO result (id, value) VALUES (2, 'dnf');
         UPDATE result SET value = 'dnf' WHERE id = 2;
         UPDATE result SET value = 'DNF' WHERE id = 2;
         UPDATE result SET value = 'DNF ' WHERE id = 2;
         UPDATE result SET value = NULL WHERE id = 2;
         UPDATE result SET id = 3, value = 'moved' WHERE id = 2;
         UPDATE sport SET id = 2;
         BEGIN; DELETE FROM result; ROLLBACK",
    );
    let expected = ["insert dnf", "update DNF", "update DNF ", "update <null>", "delete <null>"];
    assert_eq!(versions(db, 2), expected);
    assert_eq!(versions(db, 3), ["insert moved"]);
    assert_backup_equals_feed(db, "result");
    assert_backup_equals_feed(db, "sport");
}

fn as_of(daemon: &Daemon, time: &str) -> String {
    let found =
        daemon.cli(&["history", "result", "1", "--as-of", time, "--json"]).succeeds().json();
    assert_eq!(found.as_array().unwrap().len(), 1);
    format!("{} {}", found[0]["history_op"].as_str().unwrap(), found[0]["value"].as_str().unwrap())
}

fn as_of_uses_the_feeds_time(daemon: &Daemon) {
    daemon.db.execute("DELETE FROM result WHERE id = 1");
    assert_eq!(as_of(daemon, "2026-03-20 17:01:59"), "update 1");
    assert_eq!(as_of(daemon, "2026-03-20T08:02:00Z"), "update 2");
    assert_eq!(as_of(daemon, "2026-03-20 18:00"), "update 3");
    assert_eq!(as_of(daemon, "2999-01-01"), "delete 3");
    let too_early = daemon.cli(&["history", "result", "1", "--as-of", "2026-03-20"]).exits(1);
    assert_mentions(&too_early.stderr, &["no version of result 1"]);

    let shown = daemon.cli(&["history", "result", "1"]).succeeds().stdout;
    assert_eq!(shown.lines().count(), 5);
    assert_mentions(&shown, &["2026-03-20 17:02:00  n=2   update  value=\"2\"  (recorded "]);
    assert_mentions(&daemon.cli(&["history", "sport", "1"]).exits(2).stderr, &["backup.history"]);
    assert_mentions(&daemon.cli(&["history", "x`y", "1"]).exits(2).stderr, &["no feed table"]);
    daemon.cli(&["history", "result", "1", "--as-of", "20/03/2026"]).exits(2);
}

fn pruning_keeps_the_answers_from_the_cut_on(daemon: &Daemon) {
    let prune = |file: &str, more: &[&str]| {
        let command = ["backup", "prune", "--before", "2026-03-20 17:02:30", "--archive", file];
        daemon.cli(&[&command, more].concat())
    };
    prune("unconfirmed.jsonl", &[]).exits(1);
    assert_mentions(&prune("unconfirmed.jsonl", &["--yes"]).exits(1).stderr, &["exists"]);
    assert_eq!(versions(&daemon.db, 1).len(), 5);

    prune("old.jsonl.gz", &["--yes"]).succeeds();
    assert_eq!(versions(&daemon.db, 1), ["update 2", "update 3", "delete 3"]);
    assert_eq!(as_of(daemon, "2026-03-20 17:02:30"), "update 2");
    let archive = String::from_utf8(read_feed(&daemon.path("old.jsonl.gz"))).unwrap();
    let lines =
        archive.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let archived = lines.filter(|line| line["table"] == "result" && line["row"]["id"] == 1);
    assert_eq!(Vec::from_iter(archived.map(|line| line["row"]["value"].clone())), ["0", "1"]);
    let pruned = daemon.cli(&["history", "result", "1", "--as-of", "2026-03-20 17:01"]).exits(1);
    assert_mentions(&pruned.stderr, &["before 2026-03-20 17:02:30 have been pruned"]);

    // The deletion was made after the cut, whatever its `ut`.
    daemon.db.execute(
        "INSERT INTO result (id, value) VALUES (5, 'gone'); DELETE FROM result WHERE id = 5",
    );
    daemon.db.execute("INSERT INTO result (id, value) VALUES (5, 'back')");
    prune("deleted.jsonl", &["--yes"]).succeeds();
    assert_eq!(versions(&daemon.db, 5), ["delete gone", "insert back"]);

    prune("nothing.jsonl", &[]).succeeds();
    assert!(!daemon.path("nothing.jsonl").exists());
}
