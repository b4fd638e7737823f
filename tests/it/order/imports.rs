//! An imported file has its arrival in the archive, or else that of its import.

use super::*;

#[test]
fn importing_from_an_archive_undoes_no_later_correction_and_beats_earlier_pushes() {
    let daemon = Daemon::running(Engine::Sqlite);
    load_from(&daemon, "2024-03-19T17:00:00Z", &results(1..=8, "earlier"));
    daemon.load(results([2, 4, 6, 8], "later"));

    archive(&daemon, "2024-03-20T17:00:00Z", &results([1, 2], "pack"));
    let plain = results([3, 4], "plain");
    place(&daemon, "data/Parsed/2024-03-20/a.xml", "2024-03-20T18:00:00Z", &plain);
    pack(&daemon, "2024-03-20", "day.tar.gz");
    place(&daemon, "old/2024-03-21/a.xml", "2024-03-21T18:00:00Z", &results([5, 6], "folder"));
    daemon.write("old/17.xml", results(1..=9, "kit"));
    let loose = push_name("2024-03-22T17:00:00Z");
    daemon.write(&loose, results([7, 8], "loose"));
    for path in ["day.tar.gz", "old", &loose] {
        daemon.cli(&["import", path]).succeeds();
    }
    assert_kept(&daemon, "pack later plain later folder later loose later kit");
}

#[test]
fn any_other_file_arrives_when_it_is_imported() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(results(1..=3, "earlier"));
    place(&daemon, "dump/9.xml", "2020-01-01T00:00:00Z", &results(1..=3, "nine"));
    place(&daemon, "dump/10.xml", "2020-01-01T00:00:00Z", &results(2..=3, "ten"));
    daemon.cli(&["import", "dump"]).succeeds();
    daemon.load(results([3], "later"));
    assert_kept(&daemon, "nine ten later");
}

#[test]
fn a_resumed_import_keeps_its_first_arrival_and_its_later_records_win() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(results(1..=3, "earlier"));
    daemon.terminate();
    let end = [record("event", 1), result(1, "end"), result(2, "end"), result(3, "end")];
    daemon.write("dump.xml", feed([result(1, "start")].into_iter().chain(fillers()).chain(end)));
    let command = ["import", "--chunked", "dump.xml"];
    let obstacle = daemon.db.obstruct("event", 1);
    let mut first = Process::spawn(&mut daemon.command(&command));
    wait_for("the first piece", || values(&daemon) == "start earlier earlier");
    first.kill();
    drop(obstacle);

    daemon.start();
    daemon.load(results([3], "later"));
    daemon.cli(&command).succeeds();
    assert_eq!(values(&daemon), "end end later");
}
