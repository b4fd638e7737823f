//! A first try needs no settings file and no database server, and can do no harm.

use std::process::Command;

use crate::support::*;

/// Only the ports are set, since tests run side by side.
fn without_settings(daemon: &Daemon, arguments: &[&str]) -> Command {
    std::fs::remove_file(daemon.path("feedkeeper.toml")).unwrap();
    let mut command = feedkeeper();
    command.current_dir(daemon.path("")).args(arguments);
    command.env("FEEDKEEPER_PUSH__LISTEN", daemon.push_port.address());
    command.env("FEEDKEEPER_ADMIN__LISTEN", daemon.admin_port.address());
    command
}

fn default_database(daemon: &Daemon) -> Session {
    let file = daemon.path("data/feed.db");
    daemon.wait_for("the database file", || file.exists());
    Session::open(&format!("sqlite://{}", file.display())).unwrap()
}

#[test]
fn run_makes_its_folders_and_an_sqlite_database() {
    let daemon = Daemon::new(Engine::Sqlite);
    daemon.start_as(&mut without_settings(&daemon, &["run"]));
    daemon.load(sport(1));
    daemon.terminate();
    let mut db = default_database(&daemon);
    assert_eq!(db.rows("SELECT name FROM sport")[0]["name"], "Sport 1");
    assert_eq!(daemon.files("Parsed").len(), 1);
}

#[test]
fn the_demo_shows_goals_and_takes_the_push_that_it_suggests() {
    let daemon = Daemon::new(Engine::Sqlite);
    daemon.start_as(&mut without_settings(&daemon, &["demo", "--speed", "100"]));
    let mut db = default_database(&daemon);
    let mut has_rows = |sql: &str| db.try_rows(sql).is_ok_and(|rows| !rows.is_empty());
    daemon.wait_for("a goal", || has_rows("SELECT id FROM result WHERE value <> '0'"));

    let greeting = daemon.log();
    assert_mentions(&greeting, &[&daemon.admin_port.url("/"), &daemon.push_port.url("/")]);
    let suggested = greeting.split(" -d '").nth(1).unwrap().split('\'').next().unwrap();
    assert!(daemon.post("/", &[], suggested).is_acknowledgement());
    daemon.wait_for("the suggested push", || has_rows("SELECT id FROM sport WHERE id > 1"));
    daemon.terminate();
    assert!(daemon.files("Error").is_empty());
}

on_every_engine!(the_demo_refuses_a_database_that_holds_real_events);
fn the_demo_refuses_a_database_that_holds_real_events(engine: Engine) {
    let daemon = Daemon::new(engine);
    let real = feed([record("event", 1).set("name", "A real match")]);
    daemon.write("real.xml", &real);
    daemon.cli(&["import", "real.xml"]).succeeds();
    assert_mentions(&daemon.cli(&["demo"]).exits(2).stderr, &["already holds events"]);
    daemon.db.assert_holds_only([real]);
}

#[test]
fn a_pause_in_the_wrong_folder_fails() {
    let daemon = Daemon::new(Engine::Sqlite);
    let refused = Process::spawn(&mut without_settings(&daemon, &["pause"])).finish().exits(2);
    assert_mentions(&refused.stderr, &["--config"]);
    assert!(!daemon.path("data").exists());
}
