//! Dropped and truncated tables, lost history, and restoring a table's definition.

use super::*;

/// The cause of the alert, as the `status` command gives it.
fn alert(daemon: &Daemon, kind: &str) -> Option<String> {
    let status = daemon.cli(&["status", "--json"]).json();
    let found = status["alerts"].as_array().unwrap().iter().find(|it| it["kind"] == kind);
    found.map(|alert| format!("{} {}", alert["cause"], alert["next_step"]))
}

fn definition(db: &Database, table: &str) -> String {
    match db.engine {
        Engine::Sqlite => db
            .column(&format!(
                "SELECT sql FROM sqlite_master WHERE tbl_name = '{table}' AND type <> 'trigger'
                 ORDER BY name"
            ))
            .join("\n"),
        _ => db.rows(&format!("SHOW CREATE TABLE {table}"))[0]["Create Table"].clone(),
    }
}

fn results(db: &Database, column: &str) -> String {
    db.column(&format!("SELECT {column} FROM result ORDER BY id")).join(" ")
}

on_every_engine!(a_loss_is_an_alert_until_it_is_dealt_with);
fn a_loss_is_an_alert_until_it_is_dealt_with(engine: Engine) {
    let daemon = Daemon::small(engine).with(WITH_HISTORY);
    daemon.db.execute(
        "CREATE TABLE result (id INT NOT NULL PRIMARY KEY, value VARCHAR(5) NOT NULL DEFAULT '-',
           featured INT NOT NULL DEFAULT 7, result_typeFK INT NOT NULL DEFAULT 3, n INT NOT NULL,
           ut DATETIME, del VARCHAR(3) NOT NULL DEFAULT 'no');
         CREATE INDEX by_featured ON result (featured, value)",
    );
    import(&daemon, feed([score(1, 1), score(2, 1), record("sport", 1), record("sport", 2)]));
    a_missing_table_comes_back_exactly(&daemon);
    rows_loaded_since_a_drop_stay_whole(&daemon);
    if engine != Engine::Sqlite {
        an_intended_truncate_is_ended_by_repair(&daemon);
    }
    lost_history_is_reported_and_pruned_history_is_not(&daemon);
}

fn a_missing_table_comes_back_exactly(daemon: &Daemon) {
    let db = &daemon.db;
    db.execute("UPDATE result SET featured = id");
    let before = (definition(db, "result"), db.dump());
    db.execute("DROP TABLE result");
    assert_mentions(
        &daemon.cli(&["check"]).exits(1).stdout,
        &["result lost rows", "backup restore"],
    );
    daemon.cli(&["backup", "restore", "result"]).succeeds();
    assert_eq!((definition(db, "result"), db.dump()), before);
    assert_eq!(alert(daemon, "table_lost"), None);
}

fn rows_loaded_since_a_drop_stay_whole(daemon: &Daemon) {
    let db = &daemon.db;
    db.execute("CREATE UNIQUE INDEX one_value ON result (value, id)");
    import(daemon, feed([""]));
    db.execute("DROP TABLE result; DROP TABLE venue");
    let long = score(3, 0).set("value", "+2:33.125").set("result_code", "time");
    import(daemon, feed([score(1, 2), long, score(4, 0).without("value")]));
    let cause = alert(daemon, "table_lost").unwrap();
    assert_mentions(&cause, &["result, venue lost", "backup restore", "backup repair"]);

    if db.engine == Engine::Sqlite {
        daemon.configure("retention.odds_after = '7d'");
        assert_mentions(&daemon.cli(&["check"]).exits(1).stdout, &["venue was dropped or emptied"]);
    }

    let restored = daemon.cli(&["backup", "restore"]).succeeds().stdout;
    assert_mentions(&restored, &["definition of result, venue"]);
    assert_eq!(restored.contains("wider type for result.value,"), db.engine != Engine::Sqlite);
    assert_eq!(results(db, "value"), "2 1 +2:33.125 -");
    assert_eq!(results(db, "featured"), "1 2 7 7");
    assert_eq!(results(db, "result_typeFK"), "3 3 3 3");
    assert_eq!(db.row("result", 3).unwrap()["result_code"], "time");
    let shown = definition(db, "result");
    assert_mentions(&shown, &["NOT NULL DEFAULT '-'", "by_featured", "one_value"]);
    assert!(shown.find("'-'") < shown.find("DEFAULT 'no'") && !shown.contains("by_ut"), "{shown}");
    daemon.cli(&["backup", "verify"]).succeeds();
    assert_eq!((alert(daemon, "table_lost"), alert(daemon, "history_lost")), (None, None));
}

fn an_intended_truncate_is_ended_by_repair(daemon: &Daemon) {
    // The row that the feed brings back is the first, which would hide the loss of the other.
    daemon.db.execute("TRUNCATE sport");
    import(daemon, sport(1));
    assert_mentions(&alert(daemon, "table_lost").unwrap(), &["sport lost rows"]);
    daemon.cli(&["backup", "repair", "result"]).succeeds();
    daemon.cli(&["backup", "repair", "sport"]).exits(1);
    assert!(alert(daemon, "table_lost").is_some());
    let repaired = daemon.cli(&["backup", "repair", "sport", "--yes"]).succeeds();
    assert_mentions(&repaired.stdout, &["1 row deleted", "alert about sport has ended"]);
    assert_eq!(alert(daemon, "table_lost"), None);
}

fn lost_history_is_reported_and_pruned_history_is_not(daemon: &Daemon) {
    let (db, history) = (&daemon.db, backup(&daemon.db, "result_history"));
    let prune = ["backup", "prune", "--before", "2100-01-01", "--archive", "old.jsonl", "--yes"];
    daemon.cli(&prune).succeeds();
    // Nor does an ALTER that swaps the table, and so takes the triggers away.
    drop_triggers(db, "result");
    db.execute("ALTER TABLE result ADD COLUMN note TEXT");
    import(daemon, feed([score(1, 3), score(3, 1).set("value", "+2:34.500")]));
    daemon.cli(&["check"]).succeeds();

    db.execute(&format!("DROP TABLE {history}"));
    import(daemon, feed([score(1, 4)]));
    assert_mentions(&alert(daemon, "history_lost").unwrap(), &["history of result", "repair"]);
    assert_mentions(&daemon.cli(&["check"]).exits(1).stdout, &["history of result has gone"]);
    daemon.cli(&["backup", "repair", "result"]).succeeds();
    assert_eq!(alert(daemon, "history_lost"), None);
}

#[test]
fn an_idle_daemon_notices_an_emptied_history_and_begins_it_again() {
    let daemon = Daemon::small(Engine::Sqlite).with(WITH_HISTORY).with_short_waits();
    import(&daemon, feed([score(1, 0), score(1, 1)]));
    daemon.db.execute("DELETE FROM backup_result_history");
    daemon.start();
    daemon.wait_for("a new history", || versions(&daemon.db, 1) == ["insert 1"]);
    assert!(alert(&daemon, "history_lost").is_some());
}

on_both_servers!(a_kits_types_come_back_where_they_hold_what_was_loaded_since);
fn a_kits_types_come_back_where_they_hold_what_was_loaded_since(engine: Engine) {
    let daemon = Daemon::small(engine).with("backup.history = []");
    let db = &daemon.db;
    db.execute(
        "SET sql_mode = '';
         CREATE TABLE sport (id INT UNSIGNED PRIMARY KEY, n INT, ut DATETIME, del VARCHAR(3));
         CREATE TABLE bettingoffer (
           id INT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY COMMENT 'It''s theirs',
           odds FLOAT NOT NULL DEFAULT 0, odds_old DECIMAL(5,2), volume TINYINT,
           active ENUM('no','yes') NOT NULL, is_live ENUM('no','yes') NOT NULL DEFAULT 'no',
           currency CHAR(3), couponKey VARCHAR(20), outcomeFK INT UNSIGNED, n INT NOT NULL DEFAULT 0,
           twice INT AS (n * 2) VIRTUAL, del ENUM('no','yes') NOT NULL DEFAULT 'no',
           ut TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
           UNIQUE KEY one_currency (currency), KEY by_outcome (outcomeFK),
           CONSTRAINT of_sport FOREIGN KEY (outcomeFK) REFERENCES sport (id) ON DELETE CASCADE
         ) DEFAULT CHARSET = latin1 ROW_FORMAT = COMPACT;
         INSERT INTO sport (id) VALUES (1), (2);
         INSERT INTO bettingoffer (id, odds, active, currency, outcomeFK)
         VALUES (1, 2, 'no', NULL, 2), (2, 1.85, 'neither', 'DKK', 1), (3, 3.3, 'no', NULL, 1)",
    );
    import(&daemon, feed([""]));
    // A cascade leaves its rows in the backup, which is no accident.
    db.execute("DELETE FROM sport WHERE id = 2");
    daemon.cli(&["check"]).succeeds();
    daemon.cli(&["backup", "repair", "bettingoffer", "--yes"]).succeeds();

    db.execute("DROP TABLE bettingoffer");
    let offer = |id| record("bettingoffer", id).n(1).ut("2030-01-01 12:00:00");
    let since = offer(4).set("odds", 2.1).set("odds_old", 1.125).set("volume", 7);
    let since = since.set("is_live", "maybe").set("currency", "DKK").set("couponKey", "Łódź");
    import(&daemon, feed([offer(2), since]));
    let refused = daemon.cli(&["backup", "restore", "bettingoffer", "--json"]).exits(1).json();
    let wider = ["odds_old", "is_live", "couponKey"].map(|it| format!("bettingoffer.{it}"));
    assert_eq!(refused["columns_kept_wider"], serde_json::json!(wider));
    assert_mentions(&refused["definitions_refused"].to_string(), &["one_currency", "Duplicate"]);
    assert!(alert(&daemon, "table_lost").is_some());

    db.execute("UPDATE bettingoffer SET currency = 'EUR' WHERE id = 4");
    daemon.cli(&["backup", "restore", "bettingoffer"]).succeeds();
    let values = "CONCAT_WS(' ', odds, odds_old, volume, active, is_live, couponKey, twice)";
    assert_eq!(
        db.column(&format!("SELECT {values} FROM bettingoffer ORDER BY id")),
        ["1.85  no 2", "3.3 no no 0", "2.1 1.125 7 no maybe Łódź 2"]
    );
    let parts = [
        "AUTO_INCREMENT COMMENT 'It''s theirs'",
        "`odds` float NOT NULL",
        "`volume` tinyint",
        "`active` enum('no','yes') NOT NULL",
        "`ut` timestamp NOT NULL",
        "one_currency",
        "of_sport",
        "CHARSET=latin1",
        "ROW_FORMAT=COMPACT",
    ];
    assert_mentions(&definition(db, "bettingoffer"), &parts);
    daemon.cli(&["backup", "verify", "bettingoffer"]).succeeds();
    assert_eq!(alert(&daemon, "table_lost"), None);
}
