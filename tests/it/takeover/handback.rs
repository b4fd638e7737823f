//! Going back to the kit with pushes still queued.

use super::*;

/// What the kit would load: the file of each row, by id.
fn as_the_kit_sees_it(daemon: &Daemon) -> Vec<String> {
    let ids = daemon.db.column("SELECT id FROM saved_xml WHERE node IS NULL ORDER BY id");
    assert_eq!([daemon.files("inbox").len(), daemon.db.count("saved_xml")], [ids.len(); 2]);
    let read = |id| fs::read_to_string(daemon.path(&format!("data/inbox/{id}.xml"))).unwrap();
    ids.iter().map(read).collect()
}

fn version(name: usize) -> String {
    feed([record("participant", 5).set("name", name)])
}

on_both_servers!(waiting_files_are_left_plain_and_in_order_and_can_be_taken_over_again);
fn waiting_files_are_left_plain_and_in_order_and_can_be_taken_over_again(engine: Engine) {
    let daemon = Daemon::on(kit_database(engine)).started();
    daemon.pause();
    daemon.push(version(0));
    daemon.push(gzip(version(1)));
    daemon.push(&gzip(version(9))[..40]);
    daemon.push(version(2));
    daemon.wait_for("the rows", || daemon.db.count("saved_xml") == 4);
    assert_mentions(&daemon.cli(&["handback"]).exits(1).stderr, &["daemon is running"]);
    daemon.terminate();
    // Two without a row, of which one has the name that the first push is due to get.
    let first = &daemon.db.column("SELECT MIN(id) FROM saved_xml")[0];
    daemon.write(&format!("data/inbox/{first}.xml"), version(3));
    daemon.write("data/inbox/dropped.xml.gz", gzip(version(4)));

    for _ in 0..2 {
        assert_mentions(&daemon.cli(&["handback"]).succeeds().stdout, &["5 files"]);
        assert_eq!(as_the_kit_sees_it(&daemon), (0..5).map(version).collect::<Vec<_>>());
    }
    assert_mentions(&reason_of(&daemon.files("Error")[0]), &["gzip"]);

    daemon.resume();
    daemon.start();
    daemon.drain();
    assert_eq!(cells(&daemon.db, "participant", 5, "name"), "4");
    assert_eq!(daemon.files("Parsed").len(), 5);
}

#[test]
fn a_handback_that_was_killed_among_its_renames_is_finished_by_the_next() {
    let daemon = Daemon::new(Engine::Sqlite);
    daemon.cli(&["handback"]).succeeds();
    // As it leaves things: every row given up, and the first file renamed.
    daemon.db.execute("INSERT INTO saved_xml (id, file_name) VALUES (7, 'a'), (8, 'b'), (9, 'c')");
    daemon.write("data/inbox/7.xml", version(0));
    for second in [2, 1] {
        daemon
            .write(&format!("data/inbox/push-20260320T17000{second}.000000Z.xml"), version(second));
    }
    daemon.cli(&["handback"]).succeeds();
    assert_eq!(as_the_kit_sees_it(&daemon), (0..3).map(version).collect::<Vec<_>>());
}
