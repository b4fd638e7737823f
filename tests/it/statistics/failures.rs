//! Scripts that fail, time out or would end the transaction.

use super::{RECORD_COUNTS, a_match, with_script};
use crate::support::*;

#[track_caller]
fn wait_for_failure(daemon: &Daemon, words: &str) {
    daemon.wait_for(words, || daemon.get("/api/status").body.contains(words));
}

on_every_engine!(a_failure_rolls_back_is_shown_and_is_retried_while_parsing_goes_on);
fn a_failure_rolls_back_is_shown_and_is_retried_while_parsing_goes_on(engine: Engine) {
    let daemon =
        with_script(engine, &format!("{RECORD_COUNTS}SELECT * FROM not_yet;"), "track = ['event']");
    daemon.load(a_match(1));
    wait_for_failure(&daemon, "not_yet");
    assert_mentions(&daemon.cli(&["status"]).text(), &["not_yet", "line 2"]);
    daemon.load(a_match(2));
    assert_eq!((daemon.db.count("looks"), daemon.db.count("feedkeeper_changes")), (0, 2));

    daemon.db.execute("CREATE TABLE not_yet (id INT)");
    daemon.wait_for_run_with(2);
    daemon.wait_for("the failure to clear", || !daemon.get("/api/status").body.contains("not_yet"));
}

on_every_engine!(a_slow_script_is_stopped_on_the_server_too);
fn a_slow_script_is_stopped_on_the_server_too(engine: Engine) {
    let endless = match engine {
        Engine::Sqlite => {
            "WITH RECURSIVE r(x) AS (SELECT 1 UNION ALL SELECT x FROM r) SELECT COUNT(*) FROM r"
        }
        _ => "INSERT INTO looks SELECT 0, SLEEP(1000)",
    };
    let daemon = with_script(
        engine,
        &format!("{RECORD_COUNTS}{endless}"),
        "timeout = '1s'\nmin_interval = '1h'",
    );
    daemon.load(a_match(1));
    wait_for_failure(&daemon, "statistics.timeout");
    // This needs the writer lock, which the statement would hold for as long as it ran.
    daemon.load(a_match(2));
    assert_eq!((daemon.db.count("event"), daemon.db.count("looks")), (2, 0));
}

#[test]
fn a_script_that_would_commit_is_told_what_to_write_instead() {
    let daemon = with_script(Engine::Sqlite, &format!("{RECORD_COUNTS}TRUNCATE looks;"), "");
    daemon.load(a_match(1));
    wait_for_failure(&daemon, "Write DELETE FROM");
    daemon.write("statistics.sql", "DELIMITER //\nSELECT 1 //\n");
    wait_for_failure(&daemon, "write CALL");
    assert_eq!(daemon.db.count("looks"), 0);
}

#[test]
fn a_script_is_read_as_the_servers_sql_mode_has_it() {
    let server = Server::running(Engine::Mariadb, &["--sql-mode=NO_BACKSLASH_ESCAPES"]);
    let daemon = Daemon::on(server.database()).with("[statistics]");
    daemon.write("statistics.sql", "DO '\\';\nTRUNCATE event;");
    daemon.start();
    daemon.load(a_match(1));
    wait_for_failure(&daemon, "line 2: TRUNCATE");
    assert_eq!(daemon.db.count("event"), 1);
}

on_both_servers!(a_procedure_can_be_called_and_is_caught_if_it_commits);
fn a_procedure_can_be_called_and_is_caught_if_it_commits(engine: Engine) {
    let daemon = with_script(engine, "CALL look();", "");
    daemon.db.execute(&format!("CREATE PROCEDURE look() BEGIN SELECT 1; {RECORD_COUNTS} END"));
    daemon.db.execute("CREATE PROCEDURE wipe() TRUNCATE looks");
    daemon.load(a_match(1));
    daemon.wait_for_run_with(1);
    daemon.write("statistics.sql", "CALL wipe(); CALL look();");
    daemon.load(a_match(2));
    wait_for_failure(&daemon, "ended the transaction");
    assert_eq!(daemon.db.count("looks"), 0);
}

on_both_servers!(a_script_may_use_another_database_and_a_lowered_interval_counts_at_once);
fn a_script_may_use_another_database_and_a_lowered_interval_counts_at_once(engine: Engine) {
    let script = format!("--as saved\n{RECORD_COUNTS}USE information_schema;");
    let daemon = with_script(engine, &script, "min_interval = '1h'");
    daemon.load(a_match(1));
    daemon.wait_for_run_with(1);
    daemon.configure("statistics.min_interval = '0s'");
    daemon.restart();
    daemon.load(a_match(2));
    daemon.wait_for_run_with(2);
}

#[test]
fn parsing_goes_on_when_the_script_can_get_no_connection() {
    let daemon = Daemon::new(Engine::Mariadb).with("[statistics]");
    let (url, account) = (daemon.db.user("ALL"), daemon.db.name.clone());
    // The server counts only the connections that were made under a limit.
    daemon.db.execute(&format!("ALTER USER {account} WITH MAX_USER_CONNECTIONS 50"));
    daemon.write("statistics.sql", "DO 1");
    let daemon = daemon.with_url(&url).started();
    daemon.load(a_match(1));
    daemon.db.execute(&format!("ALTER USER {account} WITH MAX_USER_CONNECTIONS 1"));
    (2..5).for_each(|id| daemon.load(a_match(id)));
    daemon.wait_for("the failure", || daemon.log().contains("needs a connection of its own"));
}

#[test]
fn reconnecting_does_not_shorten_the_cooldown() {
    // A cooldown far longer than the timeout would be ignored, as the sign of a clock set back.
    let daemon = with_script(Engine::Mariadb, RECORD_COUNTS, "timeout = '1h'");
    daemon.load(a_match(1));
    daemon.wait_for_run_with(1);
    // As after a long run that failed. Without its checkpoint, the daemon reconnects.
    let in_an_hour = (jiff::Timestamp::now().as_millisecond() + 3_600_000).to_string();
    daemon.db.execute(&format!(
        "UPDATE feedkeeper_statistics SET not_before = {in_an_hour}; \
         DELETE FROM feedkeeper_checkpoints"
    ));
    daemon.load(a_match(2));
    assert_eq!(daemon.db.column("SELECT not_before FROM feedkeeper_statistics"), [in_an_hour]);
}
