//! What the status says before, during and after a database outage.

use serde_json::json;

use super::*;

fn kinds(status: &Value) -> Vec<&str> {
    status["alerts"].as_array().unwrap().iter().flat_map(|alert| alert["kind"].as_str()).collect()
}

on_both_servers!(an_outage_loses_neither_the_pause_nor_the_counts_and_is_one_alert);
fn an_outage_loses_neither_the_pause_nor_the_counts_and_is_one_alert(engine: Engine) {
    let daemon = Daemon::new(engine).with("alerts.ignore = ['disk_low', 'falling_behind']");
    let proxy = Proxy::to(&daemon.db.url);
    let daemon = daemon.with_url(&proxy.url).started();
    (0..3).for_each(|id| daemon.load(sport(id)));
    daemon.pause();
    proxy.cut();
    (3..5).for_each(|id| daemon.push(sport(id)));
    let down = status_when(&daemon, "the outage", |it| {
        it["problems"][0]["reconnecting"] == true && it["database"]["reachable"] == false
    });
    assert_eq!((kinds(&down), &down["paused"]), (vec!["database_down"], &json!(true)));
    assert_mentions(down["alerts"][0]["next_step"].as_str().unwrap(), &["still paused"]);
    assert_mentions(&daemon.get("/").body, &["Still paused", "<dd>Unknown</dd>"]);
    shown(&daemon, &["paused until `feedkeeper resume`", "count is unknown"]);

    for id in [5, 6] {
        daemon.restart();
        daemon.push(sport(id));
    }
    let restarted = status_when(&daemon, "the start", |it| it["daemon"].is_object());
    assert_eq!(restarted["feed"]["pushes_last_hour"], Value::Null);
    assert_eq!(restarted["paused"], true);
    assert_mentions(&daemon.get("/").body, &["count is unknown", "Earlier traffic is unknown"]);

    // The status sees the database before the worker has tried it again.
    status_when(&daemon, "a failed attempt", |it| it["problems"][0].is_object());
    proxy.restore();
    let back = status_when(&daemon, "the worker", |status| {
        assert!(alert(status, "cannot_load").is_none(), "{status}");
        status["problems"] == json!([]) && status["feed"]["pushes_last_hour"].is_number()
    });
    assert_eq!(back["feed"]["pushes_last_hour"], 7);
    let stored = "SELECT SUM(pushes) FROM feedkeeper_minutes";
    daemon.wait_for("the counts to be stored", || daemon.db.column(stored) == ["7"]);

    daemon.resume();
    daemon.drain();
    proxy.cut();
    let down = status_when(&daemon, "the outage", |it| it["database"]["reachable"] == false);
    assert_eq!(down["paused"], Value::Null);
}

#[test]
fn a_server_that_answers_and_takes_no_write_is_still_an_alert() {
    let daemon = Daemon::running(Engine::Mariadb);
    daemon.terminate();
    let reader = daemon.db.user("SELECT");
    let daemon = daemon.with_url(&reader);
    daemon.start();
    assert_mentions(&wait_for_alert(&daemon, "cannot_load"), &["denied"]);
}

#[test]
fn a_refused_login_is_an_alert_even_for_a_command_that_has_the_new_password() {
    let daemon = Daemon::running(Engine::Mariadb);
    daemon.terminate();
    let (old_login, name) = (daemon.db.user("ALL"), daemon.db.name.clone());
    daemon.db.execute(&format!("ALTER USER {name} IDENTIFIED BY 'another'"));
    let daemon = daemon.with_url(&old_login);
    daemon.start();
    daemon.configure(&format!("database.url = {:?}", daemon.db.url));
    shown(&daemon, &["Check the user and password"]);
}

#[test]
fn a_pause_is_shown_while_an_upgrade_has_not_yet_migrated_the_database() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.terminate();
    daemon.db.execute(
        "UPDATE feedkeeper_turn SET paused = 1; DROP TABLE feedkeeper_losses; \
         DELETE FROM feedkeeper_migrations WHERE version > 3",
    );
    let status: Value = serde_json::from_str(&daemon.cli(&["status", "--json"]).stdout).unwrap();
    assert_eq!(json!([status["paused"], status["database"]["set_up"]]), json!([true, false]));
}
