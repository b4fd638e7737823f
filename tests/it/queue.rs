//! The inbox and `saved_xml` agree, however files come and go.

use std::fs::{self, File};
use std::io::Write;

use crate::support::*;

/// Waits until `saved_xml` lists the files in the inbox, each once, and no others.
#[track_caller]
fn wait_for_agreement(daemon: &Daemon, waiting: usize) {
    daemon.wait_for("saved_xml to list the inbox", || {
        let files = daemon.files("inbox");
        let names = files.iter().map(|file| file.file_name().unwrap().to_str().unwrap());
        let mut listed = daemon.db.column("SELECT file_name FROM saved_xml");
        listed.sort();
        listed.len() == waiting && names.eq(listed)
    });
}

on_every_engine!(waiting_files_are_listed_until_they_are_parsed);
fn waiting_files_are_listed_until_they_are_parsed(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.pause();
    daemon.push(sport(1));
    daemon.push(sport(2));
    daemon.write("data/inbox/O'Tarrello's \\ día.xml", sport(3));
    wait_for_agreement(&daemon, 3);
    assert_eq!(daemon.db.count("sport"), 0);

    daemon.resume();
    daemon.drain();
    assert_eq!(daemon.db.count("saved_xml"), 0);
    assert_eq!(daemon.files("Parsed").len(), 3);
    daemon.db.assert_holds_only((1..=3).map(sport));
}

#[test]
fn an_inbox_that_is_removed_just_after_a_load_is_made_again() {
    let daemon = Daemon::running(Engine::Sqlite);
    for id in 1..=3 {
        daemon.load(sport(id));
        fs::remove_dir_all(daemon.path("data/inbox")).unwrap();
    }
    daemon.wait_for("the inbox", || daemon.path("data/inbox").is_dir());
    daemon.write("data/inbox/dropped.xml", sport(4));
    daemon.drain();
    daemon.db.assert_holds_only((1..=4).map(sport));
}

on_both_servers!(files_are_listed_while_the_worker_is_busy);
fn files_are_listed_while_the_worker_is_busy(engine: Engine) {
    let daemon = Daemon::running(engine);
    let obstacle = daemon.db.obstruct("sport", 1);
    daemon.push(sport(1));
    obstacle.wait_for_writer();
    daemon.push(sport(2));
    wait_for_agreement(&daemon, 2);
    drop(obstacle);
    daemon.drain();
    daemon.db.assert_holds_only([sport(1), sport(2)]);
}

on_every_engine!(a_start_reconciles_folder_and_table_both_ways);
fn a_start_reconciles_folder_and_table_both_ways(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.pause();
    (1..=3).for_each(|id| daemon.push(sport(id)));
    wait_for_agreement(&daemon, 3);
    daemon.kill();

    fs::remove_file(&daemon.files("inbox")[0]).unwrap();
    let last = daemon.db.column("SELECT MAX(id) FROM saved_xml").remove(0);
    daemon.db.execute(&format!("DELETE FROM saved_xml WHERE id = {last}"));
    daemon.write("data/inbox/while it was down.xml", sport(4));
    daemon.start();
    wait_for_agreement(&daemon, 3);

    daemon.resume();
    daemon.drain();
    daemon.db.assert_holds_only((2..=4).map(sport));
    assert_eq!((daemon.db.count("saved_xml"), daemon.files("Error").len()), (0, 0));
}

on_every_engine!(a_pause_survives_a_restart);
fn a_pause_survives_a_restart(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.pause();
    daemon.push(sport(1));
    daemon.restart();
    daemon.push(sport(2));
    wait_for_agreement(&daemon, 2);
    daemon.terminate();
    assert_eq!(daemon.db.count("sport"), 0);

    daemon.resume();
    daemon.start();
    daemon.drain();
    daemon.db.assert_holds_only([sport(1), sport(2)]);
}

on_both_servers!(pause_returns_only_when_the_current_write_is_over);
fn pause_returns_only_when_the_current_write_is_over(engine: Engine) {
    let daemon = Daemon::running(engine);
    let obstacle = daemon.db.obstruct("sport", 1);
    daemon.push(sport(1));
    obstacle.wait_for_writer();
    let mut pause = Process::spawn(&mut daemon.command(&["pause"]));
    wait_for("pause to wait for the writer lock", || {
        daemon.db.is_running("%feedkeeper_turn SET%") || !pause.is_running()
    });
    drop(obstacle);
    pause.finish().succeeds();
    let when_paused = daemon.db.count("sport");
    daemon.push(sport(2));
    daemon.terminate();
    assert_eq!(daemon.db.count("sport"), when_paused);
}

#[test]
fn a_second_daemon_on_the_same_folder_is_refused() {
    let first = Daemon::running(Engine::Sqlite);
    let second = Daemon::on(first.db.clone()).with(&format!("data_dir = {:?}", first.path("data")));
    assert_mentions(&second.cli(&["run"]).exits(1).stderr, &["is running", "data/inbox"]);
    first.load(sport(1));
    first.wait_for("the first to show itself", || first.cli(&["status"]).status == Some(0));
    fs::remove_dir(first.path("data/inbox")).unwrap();
    assert_mentions(&second.cli(&["run"]).exits(1).stderr, &["is running"]);

    first.kill();
    second.start();
}

#[test]
fn a_start_waits_for_the_locks_that_outlive_a_killed_daemon() {
    let daemon = Daemon::running(Engine::Sqlite);
    for (id, path) in [(1, "data/inbox"), (2, "data/node-id")] {
        daemon.kill();
        let left_behind = File::open(daemon.path(path)).unwrap();
        left_behind.lock().unwrap();
        std::thread::scope(|threads| {
            threads.spawn(|| daemon.start());
            wait_for("the start to wait", || {
                daemon.log().matches("waiting for another").count() == id as usize
            });
            left_behind.unlock().unwrap();
        });
        daemon.load(sport(id));
    }
    assert_eq!(daemon.db.count("sport"), 2);
}

on_both_servers!(a_lock_that_holds_up_the_start_shows_in_the_status);
fn a_lock_that_holds_up_the_start_shows_in_the_status(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.load(sport(1));
    daemon.terminate();
    let mut holder = daemon.db.session();
    holder.execute("BEGIN; SELECT * FROM feedkeeper_nodes FOR UPDATE");
    daemon.configure("database.timeout = '3s'");
    daemon.start();
    daemon.push(sport(2));
    daemon.wait_for("the cause", || daemon.get("/api/status").body.contains("Lock wait timeout"));
    drop(holder);
    daemon.drain();
    daemon.db.assert_holds_only([sport(1), sport(2)]);
}

#[test]
fn a_dropped_file_is_loaded_only_when_it_is_complete() {
    let daemon = Daemon::running(Engine::Sqlite);
    let document = sport(1);
    let (head, tail) = document.as_bytes().split_at(120);
    let mut file = File::create(daemon.path("data/inbox/slow.xml")).unwrap();
    file.write_all(head).unwrap();
    // A later file that is done shows that the daemon has had the chance to take the first.
    daemon.write("data/inbox/quick.xml.gz", gzip(sport(2)));
    daemon.wait_for("the complete file", || daemon.files("Parsed").len() == 1);
    file.write_all(tail).unwrap();
    drop(file);
    daemon.drain();
    daemon.db.assert_holds_only([document, sport(2)]);
}

#[test]
fn only_feed_files_directly_in_the_inbox_are_taken() {
    let daemon = Daemon::running(Engine::Sqlite);
    let others =
        [".hidden.xml", "upload.xml.part", "upload.xml.tmp", "notes.txt", "folder/deeper.xml"];
    let others = others.map(|name| daemon.write(&format!("data/inbox/{name}"), sport(1)));
    let upload = daemon.write("data/inbox/renamed.xml.part", sport(2));
    fs::rename(&upload, upload.with_extension("")).unwrap();
    daemon.wait_for("the renamed file", || !daemon.files("Parsed").is_empty());
    daemon.terminate();
    daemon.db.assert_holds_only([sport(2)]);
    assert!(others.iter().all(|file| file.exists()));
}

#[test]
fn a_name_that_comes_again_is_loaded_again_and_overwrites_nothing() {
    let daemon = Daemon::running(Engine::Sqlite);
    let documents = [sport(1), sport(2), "junk".into(), "more junk".into()];
    for document in &documents {
        daemon.write("data/inbox/daily.xml", document);
        daemon.drain();
    }
    daemon.db.assert_holds_only(&documents[..2]);
    for (folder, sent) in [("Parsed", &documents[..2]), ("Error", &documents[2..])] {
        let mut kept: Vec<_> = daemon.files(folder).iter().map(|file| read_feed(file)).collect();
        kept.sort();
        assert_eq!(kept, [sent[0].as_bytes(), sent[1].as_bytes()]);
    }
}

#[test]
fn a_queued_file_that_is_being_written_anew_is_not_blamed() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.pause();
    let path = daemon.write("data/inbox/again.xml", sport(1));
    wait_for_agreement(&daemon, 1);
    let document = sport(2);
    let (head, tail) = document.as_bytes().split_at(120);
    let mut file = File::create(path).unwrap();
    file.write_all(head).unwrap();
    daemon.resume();
    daemon.push(sport(3));
    daemon.wait_for("the later file", || daemon.db.row("sport", 3).is_some());
    file.write_all(tail).unwrap();
    drop(file);
    daemon.drain();
    assert!(daemon.files("Error").is_empty() && daemon.db.row("sport", 2).is_some());
}

#[test]
fn a_link_is_archived_as_its_content() {
    let daemon = Daemon::running(Engine::Sqlite);
    let target = daemon.write("data/staged.xml", sport(1));
    std::os::unix::fs::symlink("../staged.xml", daemon.path("data/inbox/link.xml")).unwrap();
    daemon.wait_for("the link to go", || !daemon.path("data/inbox/link.xml").is_symlink());
    fs::remove_file(target).unwrap();
    assert_eq!(read_feed(&daemon.files("Parsed")[0]), sport(1).as_bytes());
}

on_every_engine!(a_queue_longer_than_its_part_in_memory_is_listed_whole_and_loads_in_order);
fn a_queue_longer_than_its_part_in_memory_is_listed_whole_and_loads_in_order(engine: Engine) {
    const FILES: i64 = 12_500;
    let daemon = Daemon::running(engine);
    daemon.pause();
    daemon.kill();
    // Each file ties with the one before it, so any that is loaded out of turn shows.
    let name = |at: i64| format!("data/inbox/push-20240320T120000.{at:06}Z.xml");
    for at in 1..=FILES {
        daemon.write(&name(at), feed([at, at + 1].map(|id| record("sport", id).set("name", at))));
    }
    daemon.start();
    wait_for_agreement(&daemon, FILES as usize);
    daemon.restart();
    fs::remove_file(daemon.path(&name(FILES - 5))).unwrap();
    wait_for_agreement(&daemon, FILES as usize - 1);
    daemon.push(feed([record("sport", FILES + 1).set("name", FILES + 1)]));
    daemon.resume();
    daemon.drain();

    let out_of_turn = daemon.db.column("SELECT id FROM sport WHERE name + 0 <> id");
    assert_eq!(out_of_turn, [(FILES - 5).to_string()]);
    assert_eq!((daemon.db.count("saved_xml"), daemon.files("Parsed").len()), (0, FILES as usize));
    assert!(!daemon.log().contains("being rebuilt"), "{}", daemon.log());
}
