//! `import` loads files where they lie.

use std::fs::File;
use std::io::Write;
use std::process::Command;

use crate::support::*;

/// Enough for several pieces of a chunked import.
const DUMP_RECORDS: i64 = 30_000;

fn dump(last: Record) -> String {
    feed((1..DUMP_RECORDS).map(|id| record("sport", id)).chain([last]))
}

on_every_engine!(files_and_folders_are_loaded_without_a_daemon_and_left_in_place);
fn files_and_folders_are_loaded_without_a_daemon_and_left_in_place(engine: Engine) {
    let daemon = Daemon::new(engine);
    let files = [
        daemon.write("single.xml", sport(1)),
        daemon.write("folder/plain.xml", sport(2)),
        daemon.write("folder/deeper/packed.xml.gz", gzip(sport(3))),
        daemon.write("folder/notes.txt", "not a feed"),
    ];
    daemon.cli(&["import", "single.xml", "folder"]).succeeds();
    daemon.db.assert_holds_only((1..=3).map(sport));
    assert!(files.iter().all(|file| file.exists()));
    assert_eq!((daemon.files("Parsed").len(), daemon.db.count("saved_xml")), (0, 0));
}

on_every_engine!(a_damaged_file_is_named_and_the_others_are_loaded);
fn a_damaged_file_is_named_and_the_others_are_loaded(engine: Engine) {
    let daemon = Daemon::new(engine);
    daemon.write("folder/a.xml", sport(1));
    daemon.write(
        "folder/b.xml",
        feed([record("sport", 2), record("bettingoffer", 77).set("odds", "2,10")]),
    );
    daemon.write("folder/c.xml", sport(3));
    assert_mentions(&daemon.cli(&["import", "folder"]).exits(1).text(), &["b.xml", "77", "2,10"]);
    daemon.db.assert_holds_only([sport(1), sport(3)]);
}

#[test]
fn a_path_that_does_not_exist_is_named() {
    let output = Daemon::new(Engine::Sqlite).cli(&["import", "nowhere.xml"]);
    assert_ne!(output.status, Some(0));
    assert_mentions(&output.stderr, &["nowhere.xml"]);
}

#[test]
fn an_import_has_no_size_cap_and_keeps_the_version_rule_beside_a_daemon() {
    let daemon = Daemon::new(Engine::Sqlite).with("push.max_size = '1KiB'").started();
    let live = feed([record("sport", 1).n(2).set("name", "live")]);
    daemon.load(&live);
    let older = feed((1..100).map(|id| record("sport", id).n(1).set("name", "dump")));
    daemon.write("dump.xml", &older);
    daemon.cli(&["import", "dump.xml"]).succeeds();
    daemon.db.assert_holds_only([live, older]);
}

#[test]
fn a_chunked_import_writes_nothing_if_even_the_last_record_is_damaged() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.write("dump.xml", dump(record("bettingoffer", 77).set("odds", "2,10")));
    assert_mentions(
        &daemon.cli(&["import", "--chunked", "dump.xml"]).exits(1).text(),
        &["77", "2,10"],
    );
    assert_eq!(daemon.db.count("sport"), 0);
}

on_every_engine!(a_chunked_import_resumes_where_it_was_killed);
fn a_chunked_import_resumes_where_it_was_killed(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.terminate();
    daemon.write("dump.xml", dump(record("tournament", 1)));
    let obstacle = daemon.db.obstruct("tournament", 1);
    let mut import = Process::spawn(&mut daemon.command(&["import", "--chunked", "dump.xml"]));
    wait_for("the first piece", || daemon.db.count("sport") > 0 || !import.is_running());
    import.kill();
    drop(obstacle);
    assert_eq!(daemon.db.count("tournament"), 0);

    // An import that began again would bring this row back.
    daemon.db.execute("DELETE FROM sport WHERE id = 1");
    daemon.cli(&["import", "--chunked", "dump.xml"]).succeeds();
    assert_eq!(daemon.db.row("sport", 1), None);
    assert_eq!(
        (daemon.db.count("sport") as i64, daemon.db.count("tournament")),
        (DUMP_RECORDS - 2, 1)
    );
}

on_both_servers!(live_pushes_are_loaded_between_the_pieces_of_a_chunked_import);
fn live_pushes_are_loaded_between_the_pieces_of_a_chunked_import(engine: Engine) {
    let daemon = Daemon::running(engine);
    let (dump, live) = (dump(record("tournament", 1)), feed([record("country", 1)]));
    daemon.write("dump.xml", &dump);
    let (first_piece, last_piece) =
        (daemon.db.obstruct("sport", 1), daemon.db.obstruct("tournament", 1));
    let mut import = Process::spawn(&mut daemon.command(&["import", "--chunked", "dump.xml"]));
    first_piece.wait_for_writer();
    daemon.push(&live);
    daemon.wait_for("the push to be listed", || {
        daemon.db.count("saved_xml") == 1 || daemon.db.count("country") == 1
    });
    drop(first_piece);
    daemon.drain();
    assert!(import.is_running());
    drop(last_piece);
    import.finish().succeeds();
    daemon.db.assert_holds_only([dump, live]);
}

#[test]
fn a_chunked_import_saves_and_skips_records_that_only_the_server_refuses() {
    let daemon = Daemon::running(Engine::Sqlite).with("feed.on_bad_record = 'skip-record'");
    daemon.db.execute("CREATE UNIQUE INDEX own ON venue (name)");
    let venues = [(1, "a"), (2, "a"), (3, "b")].map(|(id, it)| record("venue", id).set("name", it));
    daemon.write("dump.xml", feed(venues));
    let tally = daemon.cli(&["import", "--chunked", "--json", "dump.xml"]).succeeds().json();
    assert_eq!([&tally["changed"], &tally["skipped_records"]], [2, 1]);
    assert_eq!(daemon.db.column("SELECT id FROM venue ORDER BY id"), ["1", "3"]);
    assert_eq!(daemon.files("Error").len(), 1);
}

#[test]
fn an_import_from_a_stalled_pipe_releases_the_writer_lock() {
    let daemon = Daemon::new(Engine::Sqlite).with("database.timeout = '2s'");
    let pipe = daemon.path("pipe.xml");
    Process::spawn(Command::new("mkfifo").arg(&pipe)).finish().succeeds();
    let assert_gives_up = || {
        let output = daemon.cli(&["import", "pipe.xml"]).exits(1);
        assert_mentions(&output.text(), &["pipe.xml", "database.timeout"]);
    };
    // Without a writer, even the opening blocks.
    assert_gives_up();
    let mut writer = File::options().read(true).write(true).open(pipe).unwrap();
    writer.write_all(b"<spocosy><sport id='1'/>").unwrap();
    assert_gives_up();
    assert_eq!(daemon.db.count("sport"), 0);
}
