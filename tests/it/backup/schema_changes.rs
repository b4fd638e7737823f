//! Backup tables and triggers are reconciled after manual schema changes.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

on_both_servers!(backup_is_reconciled_after_schema_changes);
fn backup_is_reconciled_after_schema_changes(engine: Engine) {
    let daemon = backed_up(engine);
    daemon.load(feed([score(1, 0)]));
    an_added_column_is_filled_in(&daemon);
    a_widened_column_sends_no_file_to_error(&daemon);
    daemon.db.execute("ALTER TABLE result DROP COLUMN note");
    daemon.load(feed([score(1, 2)]));
    assert_backup_equals_feed(&daemon.db, "result");
    what_is_dropped_comes_back(&daemon);
    an_old_and_a_new_trigger_together_record_once(&daemon);
    no_write_is_missed_or_doubled_while_triggers_are_replaced(&daemon);
}

#[test]
fn backup_is_reconciled_after_schema_changes_on_sqlite() {
    let daemon = backed_up(Engine::Sqlite);
    let db = &daemon.db;
    daemon.load(feed([score(1, 0)]));
    an_added_column_is_filled_in(&daemon);
    drop_triggers(db, "result");
    db.execute("ALTER TABLE result DROP COLUMN note; ALTER TABLE result ADD COLUMN note INTEGER");
    import(&daemon, feed([score(1, 2).set("note", 7)]));
    daemon.cli(&["backup", "verify"]).succeeds();
    what_is_dropped_comes_back(&daemon);
    no_write_is_missed_or_doubled_while_triggers_are_replaced(&daemon);

    db.execute(
        "CREATE TRIGGER shout AFTER INSERT ON sport
         BEGIN UPDATE sport SET name = upper(name) WHERE id = NEW.id; END",
    );
    daemon.load(sport(9));
    assert_backup_equals_feed(db, "sport");
}

fn an_added_column_is_filled_in(daemon: &Daemon) {
    daemon.db.execute("ALTER TABLE result ADD COLUMN note VARCHAR(5)");
    daemon.db.execute("INSERT INTO result (id, value, note) VALUES (2, 'x', 'early')");
    daemon.load(feed([score(1, 1).set("note", "late")]));
    assert_backup_equals_feed(&daemon.db, "result");
    assert_eq!(versions(&daemon.db, 1), ["insert 0", "update 1"]);
}

fn a_widened_column_sends_no_file_to_error(daemon: &Daemon) {
    let changes = [
        ("VARCHAR(9) CHARACTER SET latin1", "ninechars"),
        ("TINYTEXT", "Łódź"),
        ("MEDIUMTEXT", &"long".repeat(20_000)),
    ];
    for (id, (sql_type, note)) in (10..).zip(changes) {
        daemon.db.execute(&format!("ALTER TABLE result MODIFY note {sql_type}"));
        daemon.load(feed([score(id, 0).set("note", note)]));
        assert_eq!(versions(&daemon.db, id), ["insert 0"]);
    }
    let narrowed = format!("ALTER TABLE {} MODIFY name VARCHAR(7)", backup(&daemon.db, "sport"));
    daemon.db.execute(&narrowed);
    daemon.load(sport(1000));
    daemon.cli(&["backup", "verify"]).succeeds();
}

fn what_is_dropped_comes_back(daemon: &Daemon) {
    let db = &daemon.db;
    db.execute(&format!("DROP TABLE {}", backup(db, "sport")));
    daemon.load(sport(2));
    assert_backup_equals_feed(db, "sport");

    // Otherwise the daemon could recreate them before `verify` has seen that they are gone.
    daemon.terminate();
    drop_triggers(db, "result");
    db.execute("UPDATE result SET value = 'unseen' WHERE id = 1");
    assert_mentions(&daemon.cli(&["backup", "verify"]).exits(1).stdout, &["triggers are missing"]);
    // A renamed table takes its triggers along.
    db.execute("INSERT INTO country (id) VALUES (1); ALTER TABLE country RENAME TO old_country");
    import(daemon, sport(3));
    assert_backup_equals_feed(db, "result");
    assert_eq!(versions(db, 1).last().unwrap(), "update unseen");
    db.execute("DELETE FROM old_country");
    assert_eq!(db.count(&backup(db, "country")), 1);
    daemon.start();
}

/// What a kill between creating the new trigger and dropping the old one leaves behind.
fn an_old_and_a_new_trigger_together_record_once(daemon: &Daemon) {
    let db = &daemon.db;
    daemon.terminate();
    let mut session = db.session();
    session.execute("INSERT INTO result (id, value) VALUES (20, 'a')");
    session.execute("UPDATE result SET value = 'b' WHERE id = 20");
    let old = triggers(db, "result").into_iter().find(|name| name.contains("_update_")).unwrap();
    let old = db.rows(&format!("SHOW CREATE TRIGGER {old}"))[0]["SQL Original Statement"].clone();
    db.execute("ALTER TABLE result ADD COLUMN extra INT");
    import(daemon, sport(4));
    // Without its own PRECEDES, it comes last, where it stood when the new one was created.
    let (head, body) =
        (old.split_once(" FOR EACH ROW").unwrap().0, &old[old.find(" IF ").unwrap()..]);
    db.execute(&format!("{head} FOR EACH ROW {body}"));
    assert_eq!(triggers(db, "result").len(), 4);

    session.execute("UPDATE result SET value = 'c' WHERE id = 20");
    db.execute("UPDATE result SET value = 'd' WHERE id = 20");
    assert_eq!(versions(db, 20), ["insert a", "update b", "update c", "update d"]);
    import(daemon, sport(4));
    assert_eq!(triggers(db, "result").len(), 3);
}

fn no_write_is_missed_or_doubled_while_triggers_are_replaced(daemon: &Daemon) {
    let (db, done) = (&daemon.db, AtomicBool::new(false));
    db.execute("INSERT INTO result (id, value) VALUES (30, '0')");
    daemon.write("import.xml", sport(5));
    let writes = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let (mut session, mut writes) = (db.session(), 0);
            while !done.load(Ordering::Relaxed) {
                writes += 1;
                session.execute(&format!("UPDATE result SET value = '{writes}' WHERE id = 30"));
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
            writes
        });
        let outputs = (0..2).flat_map(|round| {
            db.execute(&format!("ALTER TABLE result ADD COLUMN added_{round} INT"));
            let rivals =
                [(); 2].map(|()| Process::spawn(&mut daemon.command(&["import", "import.xml"])));
            rivals.map(|mut rival| rival.finish())
        });
        let outputs =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| Vec::from_iter(outputs)));
        done.store(true, Ordering::Relaxed);
        outputs.unwrap().into_iter().for_each(|output| drop(output.succeeds()));
        writer.join().unwrap()
    });
    let updates = (1..=writes).map(|value| format!("update {value}"));
    assert_eq!(
        versions(db, 30),
        Vec::from_iter(["insert 0".to_owned()].into_iter().chain(updates))
    );
    assert_backup_equals_feed(db, "result");
}
