//! `verify`, `repair` and `restore`.

use serde_json::json;

use super::*;

/// More than one range.
const ROWS: usize = 2500;

on_every_engine!(either_side_can_be_rebuilt_from_the_other);
fn either_side_can_be_rebuilt_from_the_other(engine: Engine) {
    let daemon = backed_up(engine);
    fill(&daemon.db, ROWS);
    verify_names_the_rows_and_repair_asks_before_deleting(&daemon);
    live_traffic_shows_no_difference(&daemon);
    daemon.terminate();
    daemon.write("statistics.sql", "SELECT 1");
    daemon.configure("statistics = { script = 'statistics.sql', track = ['result'] }");
    restore_leaves_backup_and_history_as_they_were(&daemon);
    a_failed_restore_pauses_the_feed_until_it_is_finished(&daemon);
    history_undoes_a_delete(&daemon);
}

fn verify_names_the_rows_and_repair_asks_before_deleting(daemon: &Daemon) {
    let (db, copy) = (&daemon.db, backup(&daemon.db, "result"));
    db.execute(&format!(
        "DELETE FROM {copy} WHERE id IN (1, 2400); UPDATE {copy} SET del = 'NO' WHERE id = 2000;
         UPDATE {copy} SET value = '0 ' WHERE id = 2001; UPDATE {copy} SET n = NULL WHERE id = 2500"
    ));
    let found = daemon.cli(&["backup", "verify", "--json"]).exits(1).json();
    assert_eq!(found["findings"].as_array().unwrap().len(), 1);
    assert_eq!(found["findings"][0]["only_in_feed"]["ids"], json!([1, 2400]));
    assert_eq!(found["findings"][0]["different"]["ids"], json!([2000, 2001, 2500]));
    let repaired = daemon.cli(&["backup", "repair", "--json"]).succeeds().json();
    assert_eq!(repaired, json!({ "added": 2, "corrected": 3, "deleted": 0 }));
    assert_eq!(db.count(&backup(db, "result_history")), ROWS);

    db.execute(&format!("INSERT INTO {copy} (id) VALUES (-5), (9000)"));
    let found = daemon.cli(&["backup", "verify", "result"]).exits(1);
    assert_mentions(&found.stdout, &["result: 2 rows only in the backup: -5, 9000"]);
    assert_mentions(&daemon.cli(&["backup", "repair"]).exits(1).stderr, &["2 rows of result"]);
    assert_eq!(db.count(&copy), ROWS + 2);
    daemon.cli(&["backup", "repair", "--yes"]).succeeds();
    assert_backup_equals_feed(db, "result");
}

fn live_traffic_shows_no_difference(daemon: &Daemon) {
    let mut verify = Process::spawn(&mut daemon.command(&["backup", "verify", "result", "sport"]));
    let mut session = daemon.db.session();
    while verify.is_running() {
        session.execute("UPDATE sport SET n = n + 1, id = 3 - id");
    }
    verify.finish().succeeds();
}

fn restore_leaves_backup_and_history_as_they_were(daemon: &Daemon) {
    let db = &daemon.db;
    db.execute(
        "ALTER TABLE result ADD COLUMN note VARCHAR(9);
         CREATE TABLE novelty (id BIGINT PRIMARY KEY, n BIGINT, ut DATETIME, del TEXT, size BIGINT);
         INSERT INTO feedkeeper_accepted_tables VALUES ('novelty')",
    );
    import(daemon, feed([score(1, 1).set("note", "kept"), record("novelty", 1).set("size", 7)]));
    let everything = || (db.dump(), db.row("novelty", 1), db.count(&backup(db, "result_history")));
    let before = everything();

    db.execute(
        "DROP TABLE result; DROP TABLE novelty; DELETE FROM feedkeeper_accepted_tables;
         DELETE FROM feedkeeper_changes; UPDATE feedkeeper_turn SET changed_at = NULL",
    );
    db.execute(if db.engine == Engine::Sqlite { "DROP TABLE sport" } else { "TRUNCATE sport" });
    for tables in [&[][..], &["result"]] {
        let verdict = daemon.cli(&[&["backup", "verify"], tables].concat()).exits(1);
        assert_mentions(&verdict.stdout, &["result: only the backup has it"]);
    }
    // A writer that comes first builds new triggers on the empty tables.
    daemon.write("empty.xml", feed([""]));
    let warning = daemon.cli(&["import", "empty.xml"]).succeeds().stderr;
    assert_mentions(&warning, &["triggers were gone from result", "backup verify"]);
    let restored = daemon.cli(&["backup", "restore"]).succeeds();
    assert_mentions(&restored.stdout, &["2,502 rows put back", "result.note"]);
    assert!(everything() == before);
    daemon.cli(&["backup", "verify"]).succeeds();
    assert_eq!(db.count("feedkeeper_changes"), ROWS);
    assert_eq!(db.count("feedkeeper_turn WHERE changed_at IS NOT NULL AND paused = 0"), 1);

    drop_triggers(db, "sport");
    db.execute("UPDATE sport SET name = 'damaged'");
    assert_mentions(
        &daemon.cli(&["backup", "restore"]).exits(1).stderr,
        &["Overwrite 1 row of sport"],
    );
    assert_eq!(db.column("SELECT name FROM sport"), ["damaged"]);
    daemon.cli(&["backup", "restore", "--yes"]).succeeds();
    assert_eq!(db.column("SELECT name FROM sport"), ["Sport 1"]);
}

fn a_failed_restore_pauses_the_feed_until_it_is_finished(daemon: &Daemon) {
    let db = &daemon.db;
    let copy = backup(db, "result");
    db.execute(&format!(
        "UPDATE {copy} SET value = 'mended' WHERE id IN (5, 2400);
         UPDATE {copy} SET del = NULL WHERE id = 2400"
    ));
    let refused = daemon.cli(&["backup", "restore", "result", "--yes"]).exits(1);
    assert_mentions(&refused.stderr, &["result does not take its rows back"]);
    assert_eq!(db.count("feedkeeper_turn WHERE paused = 1"), 1);
    assert_mentions(&daemon.cli(&["backup", "repair"]).exits(1).stderr, &["restore is unfinished"]);
    // Once it is given up, a later pause is the operator's own.
    daemon.resume();
    daemon.pause();
    assert_eq!(db.count("feedkeeper_backup WHERE restoring OR resume_after_restore"), 0);
    daemon.resume();

    db.execute(&format!("UPDATE {copy} SET del = 'no' WHERE id = 2400"));
    let restored = daemon.cli(&["backup", "restore", "--yes", "--json"]).succeeds().json();
    assert_eq!((&restored["overwritten"], &restored["still_paused"]), (&json!(1), &json!(false)));
    assert_backup_equals_feed(db, "result");
    assert_eq!(versions(db, 5), ["insert 0"]);
}

fn history_undoes_a_delete(daemon: &Daemon) {
    let (db, history) = (&daemon.db, backup(&daemon.db, "result_history"));
    db.execute(&format!(
        "DELETE FROM result WHERE id = 7; UPDATE {history} SET history_at = '2020-01-01 00:00:00'"
    ));
    let before = db.dump();
    db.execute("DELETE FROM result");
    assert_mentions(&daemon.cli(&["backup", "restore"]).succeeds().stdout, &["--deleted-since"]);
    daemon.cli(&["backup", "restore", "--deleted-since", "2021-01-01"]).succeeds();
    assert!(db.dump() == before);
    assert_backup_equals_feed(db, "result");
    assert_eq!(versions(db, 8), ["insert 0", "delete 0", "insert 0"]);
}

on_both_servers!(a_table_of_the_kit_is_copied_and_restored_exactly);
fn a_table_of_the_kit_is_copied_and_restored_exactly(engine: Engine) {
    let daemon = Daemon::small(engine).with(WITH_HISTORY);
    let db = &daemon.db;
    let mut lax = db.session();
    lax.execute(
        "SET sql_mode = '';
         CREATE TABLE result (
           id INT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY, n INT NOT NULL DEFAULT 0,
           ut TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
           del ENUM('no','yes') NOT NULL DEFAULT 'no', value VARCHAR(50) NOT NULL DEFAULT '',
           began DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00', share FLOAT, price DECIMAL(30,10),
           photo BLOB, twice INT AS (n * 2) VIRTUAL, UNIQUE KEY (value)
         ) DEFAULT CHARSET = latin1;
         INSERT INTO result (id, ut, del, value, share, price, photo) VALUES
           (1, 0, 'neither', 'Malmö', 1.85, 12345678901234567890.0123456789, X'ff00'),
           (2, '2026-03-20 17:00:00', 'no', 'b', NULL, NULL, NULL)",
    );
    import(&daemon, feed([score(3, 1), score(0, 2)]));
    lax.execute(
        "SET time_zone = '+05:00'; INSERT INTO result (id, del, value) VALUES (4, 'wrong', 'd');
         UPDATE result SET value = 'b' WHERE id = 2;
         INSERT INTO result (id, value) VALUES (2, 'b') ON DUPLICATE KEY UPDATE value = 'b';
         UPDATE result SET value = 'Malmo' WHERE id = 1",
    );
    daemon.cli(&["backup", "verify"]).succeeds();
    assert_eq!(versions(db, 1), ["insert Malmö", "update Malmo"]);
    assert_eq!(versions(db, 2), ["insert b"]);
    let first = &daemon.cli(&["history", "result", "1", "--json"]).succeeds().json()[0];
    assert_eq!(
        (&first["photo"], &first["price"]),
        (&json!("FF00"), &json!("12345678901234567890.0123456789"))
    );

    let before = db.dump();
    db.execute("TRUNCATE result");
    daemon.cli(&["backup", "restore"]).succeeds();
    assert_eq!(db.dump(), before);
    let keyless = format!(
        "information_schema.tables t WHERE table_schema = '{}_backup' AND NOT EXISTS (
           SELECT 1 FROM information_schema.statistics s WHERE index_name = 'PRIMARY'
           AND s.table_schema = '{0}_backup' AND s.table_name = t.table_name)",
        db.name
    );
    assert_eq!(db.count(&keyless), 0);
}

on_both_servers!(a_deadlock_in_one_table_truncates_no_value_in_the_next);
fn a_deadlock_in_one_table_truncates_no_value_in_the_next(engine: Engine) {
    let daemon = Daemon::small(engine).with(WITH_HISTORY);
    // An ENUM makes the restore write this table in a non-strict session.
    daemon.db.execute(
        "CREATE TABLE result (id INT PRIMARY KEY, n INT, ut DATETIME, del ENUM('no','yes'))",
    );
    import(&daemon, feed([record("result", 1), record("sport", 1).set("name", "Handball")]));
    daemon.db.execute("TRUNCATE result; TRUNCATE sport; ALTER TABLE sport MODIFY name VARCHAR(4)");
    daemon.db.execute(
        "CREATE TRIGGER deadlock_once BEFORE INSERT ON result FOR EACH ROW IF @struck IS NULL THEN
           SET @struck = 1; SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213;
         END IF",
    );
    let refused = daemon.cli(&["backup", "restore", "result", "sport"]).exits(1);
    assert_mentions(&refused.stderr, &["sport does not take its rows back"]);
    assert_eq!((daemon.db.count("result"), daemon.db.count("sport")), (1, 0));
}
