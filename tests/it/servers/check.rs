//! `check` fails whenever loading or statistics are stalled, or would be.

use super::*;

on_every_engine!(the_script_is_prepared_and_not_run);
fn the_script_is_prepared_and_not_run(engine: Engine) {
    let daemon = Daemon::new(engine).with("[statistics]");
    let db = &daemon.db;
    daemon.write(
        "statistics.sql",
        "CREATE TEMPORARY TABLE step AS SELECT COUNT(*) AS n FROM sport;
         CREATE TEMPORARY TABLE top AS SELECT id FROM sport LIMIT 1;
         SAVEPOINT half;
         INSERT INTO totals (m) SELECT n FROM step, top WHERE n NOT IN (SELECT seen FROM totals);",
    );
    import(&daemon, sport(1));
    assert_mentions(&check(&daemon, 1), &["line 4", "totals"]);
    let keeps_writes = if engine == Engine::Sqlite { "" } else { "ENGINE=MyISAM" };
    db.execute(&format!("CREATE TABLE totals (m INT) {keeps_writes}"));
    assert_mentions(&check(&daemon, 1), &["line 4", "column"]);
    db.execute("ALTER TABLE totals ADD seen INT");
    assert_mentions(&check(&daemon, 0), &["0 warnings"]);
    assert_eq!(db.count("totals"), 0);
}

on_both_servers!(a_script_is_checked_before_the_first_start_and_calls_nothing);
fn a_script_is_checked_before_the_first_start_and_calls_nothing(engine: Engine) {
    let daemon = Daemon::new(engine).with("[statistics]");
    let db = &daemon.db;
    daemon.write("statistics.sql", "SELECT * FROM event;\nCALL tally();\nSELECT * FROM its_own;");
    assert_mentions(&check(&daemon, 1), &["line 2", "tally", "1 failure"]);
    db.execute(
        "CREATE TABLE calls (n INT) ENGINE=MyISAM;
         CREATE PROCEDURE tally() INSERT INTO calls VALUES (1)",
    );
    assert_mentions(&check(&daemon, 0), &["line 1", "line 3", "do not exist yet"]);
    assert_eq!(db.count("calls"), 0);
}

on_both_servers!(a_queue_that_is_out_of_ids_fails_and_the_kits_rows_are_a_warning);
fn a_queue_that_is_out_of_ids_fails_and_the_kits_rows_are_a_warning(engine: Engine) {
    let daemon = Daemon::new(engine);
    let db = &daemon.db;
    db.execute(
        "CREATE TABLE saved_xml (id INT PRIMARY KEY AUTO_INCREMENT, ut TIMESTAMP NULL);
         INSERT INTO saved_xml (id) VALUES (71), (72)",
    );
    daemon.write("data/inbox/71.xml", sport(1));
    let said = check(&daemon, 0);
    assert_mentions(&said, &["72.xml", "DELETE FROM saved_xml WHERE node IS NULL", "1 warning"]);
    assert!(!said.contains("71.xml"), "{said}");

    db.execute("INSERT INTO saved_xml (id) VALUES (2000000000); DELETE FROM saved_xml");
    assert_mentions(&check(&daemon, 0), &["ids left"]);
    db.execute("INSERT INTO saved_xml (id) VALUES (2147483647); DELETE FROM saved_xml");
    let said = check(&daemon, 1);
    db.execute(said.lines().find(|line| line.contains("ALTER TABLE saved_xml")).unwrap());
    assert_mentions(&check(&daemon, 0), &["0 warnings"]);
}

on_both_servers!(a_privilege_that_is_missing_on_one_table_or_column_is_named);
fn a_privilege_that_is_missing_on_one_table_or_column_is_named(engine: Engine) {
    let daemon = Daemon::new(engine);
    import(&daemon, sport(1));
    let (db, url) = (&daemon.db, daemon.db.user("SELECT, INSERT, DELETE, CREATE, ALTER"));
    let grants = db.tables().into_iter().map(|table| {
        let columns = if table == "venue" { "(id, n)" } else { "" };
        format!("GRANT UPDATE {columns} ON `{table}` TO {};", db.name)
    });
    db.execute(&grants.collect::<String>());
    daemon.configure(&format!("database.url = {url:?}"));
    assert_mentions(&check(&daemon, 1), &["(UPDATE on venue)"]);
    db.execute(&format!("GRANT UPDATE ON venue TO {}", db.name));
    check(&daemon, 0);
    db.execute(&format!("ALTER USER {} WITH MAX_USER_CONNECTIONS 1", db.name));
    assert_mentions(&check(&daemon, 1), &["max_user_connections"]);
}

#[test]
fn a_broken_trigger_and_a_dangling_folder_fail_without_a_daemon() {
    let daemon = Daemon::new(Engine::Sqlite);
    import(&daemon, sport(1));
    daemon.db.execute("CREATE TRIGGER mine AFTER INSERT ON venue BEGIN DELETE FROM gone; END");
    for folder in ["data/Parsed", "data/Error"].map(|it| daemon.path(it)) {
        std::fs::remove_dir_all(&folder).unwrap();
        std::os::unix::fs::symlink(daemon.path("unmounted"), folder).unwrap();
    }
    let causes = ["writes to venue", "gone", "Parsed is a link", "Error is a link"];
    assert_mentions(&check(&daemon, 1), &causes);
}

#[test]
fn an_error_in_the_running_daemon_fails_the_check() {
    let daemon = Daemon::new(Engine::Sqlite).with("[statistics]");
    daemon.db.execute("CREATE TABLE totals (n INT NOT NULL)");
    daemon.write("statistics.sql", "INSERT INTO totals VALUES (NULL);");
    let daemon = daemon.started();
    let fails_with = |cause: &str| {
        daemon.wait_for(cause, || daemon.cli(&["check"]).stdout.contains(cause));
        assert_mentions(&check(&daemon, 1), &[cause]);
    };
    daemon.load(sport(1));
    fails_with("NOT NULL constraint failed");
    daemon.write("statistics.sql", "SELECT 1;");
    daemon.wait_for("a run", || daemon.cli(&["check"]).stdout.contains("0 failures"));

    // It compiles, so only a write can tell.
    let overflows = "SELECT abs(-9223372036854775807 - NEW.id / NEW.id)";
    daemon.db.execute(&format!("CREATE TRIGGER mine AFTER INSERT ON sport BEGIN {overflows}; END"));
    daemon.push(sport(2));
    fails_with("integer overflow");
}
