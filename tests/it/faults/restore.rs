//! A database that goes back in time, by real dumps and restores.

use std::time::Duration;

use crate::support::*;

impl Daemon {
    /// The arguments of the replay that `status` asks for.
    fn owed_replay(&self) -> Option<Vec<String>> {
        let status = self.cli(&["status"]).text();
        let (range, _) = status.split_once("`feedkeeper replay --from ")?.1.split_once('`')?;
        Some(format!("replay --from {range}").split_whitespace().map(Into::into).collect())
    }

    #[track_caller]
    fn wait_for_gap(&self) -> Vec<String> {
        self.wait_for("the gap", || self.path("data/gap.json").exists());
        self.owed_replay().expect("a replay in the status")
    }

    /// Gives the number of files that it loaded.
    #[track_caller]
    fn replay_as_told(&self) -> u64 {
        let arguments = self.wait_for_gap();
        let arguments: Vec<_> = arguments.iter().map(String::as_str).chain(["--json"]).collect();
        let files = self.cli(&arguments).succeeds().json()["files"].as_u64().unwrap();
        assert_eq!(self.owed_replay(), None);
        files
    }
}

/// A gap is in whole seconds of the real clock, with a second to spare at each end.
fn let_seconds_pass() {
    std::thread::sleep(Duration::from_millis(2500));
}

on_every_engine!(a_restore_while_stopped_is_remembered_until_its_range_is_replayed);
fn a_restore_while_stopped_is_remembered_until_its_range_is_replayed(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.load(sport(1));
    let_seconds_pass();
    daemon.load(sport(2));
    // The dump has a pause, a row in saved_xml and perhaps a batch's record, all soon out of date.
    daemon.pause();
    daemon.push(sport(3));
    daemon.wait_for("the row", || daemon.db.count("saved_xml") == 1);
    let dump = daemon.take_dump();
    daemon.resume();
    daemon.load(sport(4));
    daemon.kill();
    daemon.restore(&dump);

    daemon.start();
    let owed = daemon.wait_for_gap();
    assert_mentions(&daemon.cli(&["check"]).stdout, &["feedkeeper replay --from"]);
    daemon.wait_for("a word on the pause", || daemon.log().contains("restored database is paused"));
    daemon.resume();
    daemon.load(sport(5));
    daemon.restart();
    daemon.cli(&["replay", "--tables", "event"]).succeeds();
    daemon.cli(&["replay", "--dry-run"]).succeeds();
    assert_eq!(daemon.owed_replay(), Some(owed));
    assert!(daemon.replay_as_told() <= 4, "the range reaches back to the first file");
    daemon.db.assert_holds_only((1..=5).map(sport));
    assert_eq!(daemon.db.count("saved_xml"), 0);
}

on_both_servers!(what_is_loaded_during_a_restore_is_part_of_the_gap);
fn what_is_loaded_during_a_restore_is_part_of_the_gap(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.load(sport(1));
    let dump = String::from_utf8(daemon.take_dump()).unwrap();
    daemon.load(sport(2));
    // Our own tables are in the first half, and `sport` in the second.
    let (first, second) = dump.split_at(dump.find("DROP TABLE IF EXISTS `result`").unwrap());
    let preamble = &dump[..dump.find("DROP TABLE").unwrap()];
    daemon.restore(first.as_bytes());
    let_seconds_pass();
    daemon.load(sport(3));
    let early = daemon.wait_for_gap();
    daemon.restore(format!("{preamble}{second}").as_bytes());
    assert_eq!(daemon.db.count("sport"), 1);

    daemon.wait_for("the gap to grow", || daemon.owed_replay().is_some_and(|now| now != early));
    daemon.replay_as_told();
    daemon.load(sport(4));
    daemon.db.assert_holds_only((1..=4).map(sport));
}

on_every_engine!(an_idle_daemon_notices_an_emptied_database);
fn an_idle_daemon_notices_an_emptied_database(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.load(sport(1));
    daemon.load(sport(2));
    daemon.empty_database();
    assert_eq!(daemon.replay_as_told(), 2);
    daemon.load(sport(3));
    daemon.db.assert_holds_only((1..=3).map(sport));
}

#[test]
fn a_dump_taken_before_the_replay_still_has_its_gap() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(sport(1));
    let_seconds_pass();
    daemon.terminate();
    daemon.empty_database();
    daemon.start();
    daemon.load(sport(2));
    let dump = daemon.take_dump();
    daemon.replay_as_told();
    daemon.load(sport(3));
    daemon.terminate();
    daemon.restore(&dump);
    daemon.start();
    daemon.replay_as_told();
    daemon.db.assert_holds_only((1..=3).map(sport));
}

#[test]
fn an_old_file_widens_the_range_only_of_a_dump_from_before_it() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(sport(1));
    let before = daemon.take_dump();
    daemon.write("data/inbox/push-20200101T000000.000000Z.xml", sport(2));
    daemon.drain();
    let after = daemon.take_dump();
    daemon.load(sport(3));
    for (dump, reaches_back) in [(after, false), (before, true)] {
        daemon.terminate();
        daemon.restore(&dump);
        daemon.start();
        assert_eq!(daemon.wait_for_gap()[2].starts_with("2020"), reaches_back);
        daemon.replay_as_told();
        daemon.db.assert_holds_only((1..=3).map(sport));
    }
}

#[test]
fn each_of_several_nodes_has_a_gap_only_for_what_it_lost() {
    let busy = Daemon::running(Engine::Mariadb);
    let quiet = Daemon::on(busy.db.clone()).started();
    quiet.load(sport(1));
    busy.load(sport(2));
    let dump = busy.take_dump();
    busy.load(sport(3));
    [&busy, &quiet].into_iter().for_each(Daemon::kill);
    busy.restore(&dump);
    [&busy, &quiet].into_iter().for_each(Daemon::start);
    busy.replay_as_told();
    quiet.load(sport(4));
    assert_eq!(quiet.owed_replay(), None);
    busy.db.assert_holds_only((1..=4).map(sport));
}

on_every_engine!(records_wait_for_a_missing_table_and_are_not_reported_as_drift);
fn records_wait_for_a_missing_table_and_are_not_reported_as_drift(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.load(feed([record("event", 1)]));
    // As if the catalog had come due for reading just then.
    daemon.db.execute("DROP TABLE sport; UPDATE feedkeeper_turn SET schema_changes = 7");
    daemon.load(sport(1));
    daemon.db.assert_holds([sport(1)]);
}
