//! The server's settings change no result.

use super::*;

/// Needs the server's arithmetic and quotes, all rows, and more than one round of recursion. Its
/// last line would make our own SQL fail.
const SCRIPT: &str = r#"
    INSERT INTO seen SELECT "record_id", CONCAT(1 / 3, 'x') FROM feedkeeper_changes;
    INSERT INTO seen WITH RECURSIVE c (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < 5)
        SELECT -MAX(i), 'rounds' FROM c;
    SET sql_safe_updates = 1;"#;

const SETTINGS: &str = "backup.history = ['result']
    statistics.track = ['result']
    reports = [{ name = 'scores', query = 'scores.sql', every = '1s' }]";

/// Uses no other session than `reader`, which the settings have not reached.
fn assert_right_results(daemon: &Daemon, reader: &mut Session) {
    let mut column = |sql: &str| -> Vec<String> {
        reader.rows(sql).into_iter().flat_map(Row::into_values).collect()
    };
    let scores = |n: i64| (1..=3).map(move |id| record("result", id).n(n).set("value", n));
    daemon.write("statistics.sql", SCRIPT);
    daemon.write("scores.sql", "SELECT id, CONCAT(1 / 3, 'x') AS third FROM result");
    daemon.start();
    daemon.load(feed(scores(5).chain([record("sport", 1).set("name", "Å \\ 🏒")])));
    daemon.load(feed(scores(1)));
    assert_eq!(column("SELECT value FROM result"), ["5"; 3]);
    assert_eq!(column("SELECT name FROM sport"), ["Å \\ 🏒"]);
    let history = format!("SELECT value FROM {}_backup.result_history WHERE n = 5", daemon.db.name);
    assert_eq!(column(&history), ["5"; 3]);

    daemon.wait_for("a run", || !column("SELECT id FROM seen").is_empty());
    assert_eq!(column("SELECT third FROM seen WHERE id > 0"), ["0.3333333x"; 3]);
    assert_eq!(column("SELECT id FROM seen WHERE id < 0"), ["-5"]);
    assert_eq!(column("SELECT record_id FROM feedkeeper_changes"), [""; 0]);
    let is_recent =
        "SELECT succeeded_at > UNIX_TIMESTAMP() * 1000 - 600000 FROM feedkeeper_statistics";
    assert_eq!(column(is_recent), ["1"]);
    daemon.wait_for("the report", || {
        daemon.get("/reports/scores.json").body.matches("0.3333333x").count() == 3
    });
    for command in [&["check"][..], &["backup", "verify"], &["replay"]] {
        daemon.cli(command).succeeds();
    }
    daemon.terminate();
    assert!(!daemon.log().contains("ERROR"), "{}", daemon.log());
}

fn prepared(server: &Server) -> (Daemon, Session) {
    let db = server.database().with_tables(FEW_TABLES);
    db.execute("CREATE TABLE seen (id BIGINT, third VARCHAR(20))");
    let reader = db.session();
    (Daemon::on(db).with(SETTINGS), reader)
}

on_both_servers!(global_settings_change_no_result);
fn global_settings_change_no_result(engine: Engine) {
    let server = Server::quick(engine, &[]);
    let (daemon, mut reader) = prepared(&server);
    for setting in awkward_settings(engine) {
        reader.execute(&format!("SET GLOBAL {setting}"));
    }
    assert_right_results(&daemon, &mut reader);
}

on_both_servers!(init_connect_changes_no_result);
fn init_connect_changes_no_result(engine: Engine) {
    let server = Server::quick(engine, &[&awkward_init_connect(engine)]);
    let (daemon, mut reader) = prepared(&server);
    reader.execute("SET GLOBAL log_bin_trust_function_creators = 1");
    let url = daemon.db.user("ALL");
    assert_right_results(&daemon.with_url(&url), &mut reader);
}

on_both_servers!(caps_on_session_variables_change_no_result);
fn caps_on_session_variables_change_no_result(engine: Engine) {
    let caps = [
        "--sql-mode=STRICT_ALL_TABLES,ANSI_QUOTES",
        "--div-precision-increment=7",
        "--maximum-max-join-size=1000",
        "--maximum-net-read-timeout=20",
        "--maximum-lock-wait-timeout=2",
        "--loose-tmp-disk-table-size=1G",
        "--loose-maximum-tmp-disk-table-size=1G",
        "--loose-maximum-max-execution-time=10000",
    ];
    let server = Server::quick(engine, &caps);
    let (daemon, mut reader) = prepared(&server);
    assert_right_results(&daemon, &mut reader);
}
