//! History has each version once, however it was loaded.

use super::*;

const WITH_HISTORY: &str = "backup.history = ['result']";

/// Version `n` of result 1, from `n` minutes past five.
fn version(n: i64, value: &str) -> String {
    feed([result(1, value).n(n).ut(&format!("2026-03-20 17:{n:02}:00"))])
}

fn history(daemon: &Daemon, options: &[&str]) -> String {
    let command = [&["history", "result", "1", "--json"], options].concat();
    let versions = daemon.cli(&command).succeeds().json();
    let values = versions.as_array().unwrap().iter().map(|it| it["value"].as_str().unwrap());
    Vec::from_iter(values).join(" ")
}

on_every_engine!(the_replay_after_a_restored_dump_gives_history_each_lost_version_once);
fn the_replay_after_a_restored_dump_gives_history_each_lost_version_once(engine: Engine) {
    let daemon = Daemon::small(engine).with(WITH_HISTORY).started();
    daemon.load(version(1, "a"));
    let dump = daemon.take_dump();
    for (n, value) in [(2, "b"), (3, "wrong"), (3, "c"), (3, "c"), (2, "b")] {
        daemon.load(version(n, value));
    }
    daemon.kill();
    daemon.restore(&dump);
    daemon.start();
    daemon.load(version(4, "d"));
    assert_eq!(history(&daemon, &[]), "a d");
    for _ in 0..2 {
        daemon.cli(&["replay"]).succeeds();
        assert_eq!(history(&daemon, &[]), "a b wrong c d");
    }
    assert_eq!(history(&daemon, &["--as-of", "2026-03-20 17:03:30"]), "c");
    assert_eq!(values(&daemon), "d");
}

#[test]
fn a_replay_gives_history_nothing_from_before_it_began_and_nothing_that_was_pruned() {
    let daemon = Daemon::small(Engine::Sqlite).started();
    daemon.load(version(1, "a"));
    daemon.load(version(2, "b"));
    daemon.configure(WITH_HISTORY);
    daemon.restart();
    daemon.wait_for("the first copy", || daemon.cli(&["history", "result", "1"]).status == Some(0));
    [(3, "c"), (4, "d"), (5, "e")].into_iter().for_each(|(n, it)| daemon.load(version(n, it)));
    daemon.cli(&["replay"]).succeeds();
    assert_eq!(history(&daemon, &[]), "b c d e");

    let options = ["--before", "2026-03-20 17:04:30", "--archive", "old.jsonl", "--yes"];
    daemon.cli(&[&["backup", "prune"][..], &options].concat()).succeeds();
    daemon.cli(&["replay"]).succeeds();
    assert_eq!(history(&daemon, &[]), "d e");
}

on_every_engine!(an_identical_record_counts_but_leaves_triggers_history_and_the_log_alone);
fn an_identical_record_counts_but_leaves_triggers_history_and_the_log_alone(engine: Engine) {
    let daemon = Daemon::small(engine).with(&format!("{WITH_HISTORY}\n[changes]")).started();
    daemon.load(results([1], "same"));
    record_updates(&daemon.db);
    let changes = || daemon.cli(&["changes", "--json"]).succeeds().stdout;
    let before = changes();
    assert_mentions(&before, &["same"]);
    daemon.load(results([1], "same"));
    daemon.cli(&["replay"]).succeeds();
    assert_eq!((daemon.db.count("written"), changes()), (0, before));
    assert_eq!(history(&daemon, &[]), "same");

    daemon.db.execute("UPDATE result SET value = 'edited'");
    let report = daemon.cli(&["verify", "--json"]).exits(1).json();
    assert_eq!(report["differences"][0]["file"], name_of(&daemon.files("Parsed")[1]));
}
