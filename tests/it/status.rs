//! `status` says how the feed stands, whether or not the daemon and the database are up.

use serde_json::{Value, json};

use crate::support::*;

fn figures(status: &Value) -> Value {
    json!([status["backlog"]["files"], status["errors"]["files"], status["paused"]])
}

on_every_engine!(status_counts_waiting_and_damaged_files_and_shows_a_pause);
fn status_counts_waiting_and_damaged_files_and_shows_a_pause(engine: Engine) {
    let daemon = Daemon::running(engine);
    let status = || figures(&daemon.cli(&["status", "--json"]).json());
    daemon.load(sport(1));
    assert_eq!(figures(&daemon.cli(&["status", "--json"]).succeeds().json()), json!([0, 0, false]));

    daemon.reject("<cut");
    daemon.pause();
    daemon.push(sport(2));
    daemon.push(sport(3));
    assert_eq!(status(), json!([2, 1, true]));

    daemon.terminate();
    assert_eq!(status(), json!([2, 1, true]));
}

on_both_servers!(with_the_database_down_pushes_wait_and_status_fails_without_the_password);
fn with_the_database_down_pushes_wait_and_status_fails_without_the_password(engine: Engine) {
    let daemon = Daemon::new(engine);
    let proxy = Proxy::to(&daemon.db.user("ALL"));
    proxy.cut();
    let daemon = daemon.with_url(&proxy.url);
    daemon.start();
    daemon.push(sport(1));

    let status = daemon.cli(&["status", "--json"]).exits(1);
    assert_eq!(status.json()["backlog"]["files"], 1);

    proxy.restore();
    daemon.drain();
    daemon.db.assert_holds_only([sport(1)]);
    assert!(!(status.text() + &daemon.log()).contains(PASSWORD));
}

#[test]
fn a_reader_that_leaves_early_changes_no_exit_status() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let daemon = Daemon::new(Engine::Sqlite);
    let status = daemon.command(&["status", "--fail-on-alert"]).stdout(writer).status();
    assert_eq!(status.unwrap().code(), Some(1));
}
