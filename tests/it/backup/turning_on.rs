//! Turning the backup on over existing data, changing its settings, and turning it off.

use serde_json::json;

use super::*;

/// Several ranges of the copy.
const ROWS: usize = 7000;

on_every_engine!(existing_rows_are_copied_and_turning_off_keeps_them);
fn existing_rows_are_copied_and_turning_off_keeps_them(engine: Engine) {
    let daemon = Daemon::small(engine).started();
    let db = &daemon.db;
    daemon.load(sport(1));
    daemon.terminate();
    fill(db, ROWS);
    db.execute("CREATE TABLE seen (id BIGINT PRIMARY KEY)");
    db.execute("CREATE TRIGGER own AFTER INSERT ON sport FOR EACH ROW BEGIN INSERT INTO seen VALUES (NEW.id); END");
    let settings_without = std::fs::read(daemon.path("feedkeeper.toml")).unwrap();

    // A command builds the triggers, and leaves large tables to the daemon.
    daemon.configure(WITH_HISTORY);
    import(&daemon, feed([score(7000, 1)]));
    assert_backup_equals_feed(db, "sport");
    assert_eq!(versions(db, 7000), ["insert 0", "update 1"]);
    assert_mentions(&daemon.cli(&["backup", "verify"]).exits(1).stdout, &["still being copied"]);
    let copying = status(&daemon);
    assert_eq!(
        (&copying["state"], &copying["copy"]["tables_left"]),
        (&json!("copying"), &json!(1))
    );
    if engine != Engine::Sqlite {
        a_kill_loses_only_the_current_range(&daemon);
    }
    daemon.start();
    daemon.wait_for("the copy to end", || triggers(db, "result").len() == 3);
    assert_backup_equals_feed(db, "result");
    assert_eq!(db.count(&backup(db, "result_history")), ROWS + 1);
    assert_eq!(versions(db, 1), ["insert 0"]);

    daemon.wait_for("the status to show history's size", || {
        let summary = status(&daemon);
        summary["state"] == "ready" && summary["history_rows"].as_u64() > Some(ROWS as u64 / 2)
    });

    daemon.configure("backup.history = ['sport']");
    daemon.restart();
    daemon.load(feed([score(1, 1)]));
    assert_eq!(versions(db, 1), ["insert 0"]);
    assert_eq!(db.count(&backup(db, "sport_history")), 1);

    daemon.write("feedkeeper.toml", settings_without);
    import(&daemon, feed((0..3).map(|n| record("sport", 2).n(n))));
    assert_eq!(db.count(&format!("{} WHERE id = 2", backup(db, "sport_history"))), 3);

    daemon.restart();
    daemon.load(sport(3));
    assert_eq!(triggers(db, "%"), ["own"]);
    assert_eq!((db.count(&backup(db, "sport")), db.count("seen")), (2, 2));
    let kept = daemon.cli(&["history", "result", "7000"]).succeeds();
    assert_mentions(&kept.text(), &["value=\"1\"", "no longer kept"]);
    assert!(status(&daemon).is_null());
    assert_mentions(&daemon.cli(&["backup", "verify"]).exits(2).stderr, &["backup is off"]);
}

fn status(daemon: &Daemon) -> serde_json::Value {
    daemon.cli(&["status", "--json"]).json()["backup"].take()
}

fn a_kill_loses_only_the_current_range(daemon: &Daemon) {
    let db = &daemon.db;
    let mut obstacle = db.session();
    obstacle.execute("BEGIN; SELECT id FROM result WHERE id = 5000 FOR UPDATE");
    daemon.start();
    let progress = "feedkeeper_backup_tables WHERE table_name = 'result' AND rows_copied = 4000";
    daemon.wait_for("two spans to be copied", || db.count(progress) == 1);
    daemon.kill();
    obstacle.execute("ROLLBACK");
    assert_eq!(db.count(&backup(db, "result")), 4001);
}

on_both_servers!(two_daemons_finish_what_a_killed_one_began);
fn two_daemons_finish_what_a_killed_one_began(engine: Engine) {
    let daemon = Daemon::small(engine).started();
    let db = &daemon.db;
    daemon.load(feed([score(1, 0)]));
    daemon.terminate();
    // An open transaction keeps a trigger off `result`, when earlier tables already have theirs.
    let mut obstacle = db.session();
    obstacle.execute("BEGIN; UPDATE result SET value = 'by hand' WHERE id = 1");
    daemon.configure(WITH_HISTORY);
    daemon.start();
    daemon.wait_for("the first triggers", || !triggers(db, "event").is_empty());
    daemon.kill();
    obstacle.execute("COMMIT");

    let other = Daemon::on(db.clone()).with(WITH_HISTORY);
    daemon.start();
    other.start();
    daemon.load(feed([score(1, 1)]));
    other.load(feed([score(1, 2)]));
    assert_eq!(versions(db, 1), ["insert by hand", "update 1", "update 2"]);
    daemon
        .wait_for("three triggers a table", || triggers(db, "%").len() == 3 * db.feed_tables.len());

    daemon.terminate();
    other.terminate();
    let before = db.dump();
    db.execute(&format!("DROP DATABASE {0}; CREATE DATABASE {0}", db.name));
    daemon.cli(&["backup", "restore"]).succeeds();
    assert_eq!(db.dump(), before);
    db.execute("UPDATE result SET value = 'again'");
    assert_eq!(versions(db, 1)[2..], ["update 2", "update again"]);
}

#[test]
fn the_backup_cannot_be_the_feed_database_itself() {
    let daemon = Daemon::small(Engine::Mariadb);
    daemon.configure(&format!("backup.schema = '{}'", daemon.db.name));
    assert_mentions(&daemon.cli(&["run"]).exits(2).stderr, &["backup.schema", "own database"]);
}

#[test]
fn an_unrelated_table_with_our_name_is_left_alone_and_files_wait() {
    let daemon = Daemon::small(Engine::Sqlite).with(WITH_HISTORY);
    daemon.db.execute("CREATE TABLE backup_result_history (id INTEGER, value TEXT)");
    daemon.start();
    daemon.push(feed([score(1, 0)]));
    daemon.wait_for("the complaint", || daemon.log().contains("has no column history_id"));
    assert!(triggers(&daemon.db, "%").is_empty());
    daemon.db.execute("ALTER TABLE backup_result_history RENAME TO theirs");
    daemon.drain();
    assert_eq!(versions(&daemon.db, 1), ["insert 0"]);
}

on_both_servers!(a_backup_table_made_by_hand_is_not_adopted_if_it_would_refuse_rows);
fn a_backup_table_made_by_hand_is_not_adopted_if_it_would_refuse_rows(engine: Engine) {
    let daemon = Daemon::small(engine).with(WITH_HISTORY);
    let db = &daemon.db;
    import(&Daemon::on(db.clone()), sport(1));
    db.execute(&format!(
        "CREATE DATABASE {}_backup;
         CREATE TABLE {} (id BIGINT PRIMARY KEY, copied_at DATETIME NOT NULL);
         CREATE TABLE {} (id BIGINT PRIMARY KEY, name VARCHAR(50), UNIQUE KEY by_name (name))",
        db.name,
        backup(db, "event"),
        backup(db, "sport")
    ));
    assert_mentions(&daemon.cli(&["check"]).exits(1).stdout, &["copied_at", "by_name"]);
}

on_both_servers!(a_copy_of_the_database_keeps_out_of_the_originals_backup);
fn a_copy_of_the_database_keeps_out_of_the_originals_backup(engine: Engine) {
    let (daemon, staging) = (backed_up(engine), Daemon::small(engine));
    let (db, copy) = (&daemon.db, &staging.db);
    import(&staging, sport(2));
    for table in ["feedkeeper_backup", "feedkeeper_backup_tables", "sport"] {
        copy.execute(&format!("REPLACE INTO {table} SELECT * FROM {}.{table}", db.name));
    }
    for trigger in triggers(db, "sport") {
        let shown = db.rows(&format!("SHOW CREATE TRIGGER {trigger}"));
        copy.execute(&shown[0]["SQL Original Statement"]);
    }
    copy.execute("DELETE FROM sport");
    import(&staging, sport(3));
    assert_eq!(db.column(&format!("SELECT id FROM {}", backup(db, "sport"))), ["1"]);
    assert_eq!(triggers(copy, "%"), [""; 0]);
}

on_every_engine!(every_table_of_the_catalog_is_backed_up);
fn every_table_of_the_catalog_is_backed_up(engine: Engine) {
    let daemon = Daemon::on(Database::new(engine).with_all_tables()).with(WITH_HISTORY);
    import(&daemon, feed(CATALOG.keys().map(|table| record(table, 1))));
    assert_eq!(triggers(&daemon.db, "%").len(), 3 * CATALOG.len());
    for table in CATALOG.keys() {
        assert_eq!(daemon.db.count(&backup(&daemon.db, table)), 1, "{table}");
    }
}
