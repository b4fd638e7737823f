//! What restores and `schema accept` do to a row's arrival.

use super::*;

on_every_engine!(the_replay_after_a_restored_dump_brings_back_corrections_and_undoes_none);
fn the_replay_after_a_restored_dump_brings_back_corrections_and_undoes_none(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.load(results(1..=3, "wrong"));
    import(&daemon, "by-hand.xml", &results([1], "imported"));
    let dump = daemon.take_dump();
    daemon.load(results(2..=3, "corrected"));
    daemon.kill();
    daemon.restore(&dump);
    daemon.start();
    daemon.load(results([3], "live"));
    daemon.cli(&["verify"]).exits(1);
    daemon.cli(&["replay"]).succeeds();
    assert_kept(&daemon, "imported corrected live");
}

#[test]
fn a_row_that_comes_back_from_the_backup_or_history_keeps_its_arrival() {
    let daemon = Daemon::small(Engine::Sqlite).with("backup.history = ['result']").started();
    let accidents: [(_, &[_]); 2] =
        [("DROP TABLE result", &[]), ("DELETE FROM result", &["--deleted-since", "2000-01-01"])];
    for (day, (accident, options)) in (20..).zip(accidents) {
        let at = |hour| format!("2024-03-{day}T{hour}:00:00Z");
        load_from(&daemon, &at(12), &results(1..=2, "restored"));
        daemon.db.execute(accident);
        daemon.cli(&[&["backup", "restore", "--yes"], options].concat()).succeeds();
        load_from(&daemon, &at(11), &results([1], "earlier"));
        load_from(&daemon, &at(13), &results([2], "later"));
        assert_eq!(values(&daemon), "restored later", "{accident}");
    }
}

#[test]
fn undoing_an_edit_keeps_a_value_that_the_provider_has_sent_since() {
    let daemon = Daemon::small(Engine::Sqlite).with("backup.history = ['result']").started();
    daemon.load(results(1..=2, "goal"));
    daemon.db.execute("UPDATE result SET value = 'withdrawn'");
    daemon.load(results([1], "withdrawn"));
    daemon.cli(&["backup", "restore", "--edited-since", "2000-01-01", "--yes"]).succeeds();
    assert_kept(&daemon, "withdrawn goal");
}

#[test]
fn accepting_a_column_fills_it_and_moves_no_arrival() {
    let daemon = Daemon::running(Engine::Sqlite);
    let drifting = [1, 2].map(|id| result(id, "first").set("colour", "red"));
    load_from(&daemon, "2024-03-20T12:00:00Z", &feed(drifting));
    daemon.cli(&["schema", "accept", "result.colour"]).succeeds();
    assert_eq!(daemon.db.column("SELECT colour FROM result"), ["red"; 2]);
    load_from(&daemon, "2024-03-20T11:00:00Z", &results([1], "earlier"));
    load_from(&daemon, "2024-03-20T13:00:00Z", &results([2], "later"));
    assert_kept(&daemon, "first later");
}
