//! The program works in an empty folder, with no settings file and no database server.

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

#[test]
fn run_makes_its_folders_and_an_sqlite_database() {
    let daemon = Daemon::new(Engine::Sqlite);
    daemon.start_as(&mut without_settings(&daemon, &["run"]));
    daemon.load(sport(1));
    daemon.terminate();
    let mut db =
        Session::open(&format!("sqlite://{}", daemon.path("data/feed.db").display())).unwrap();
    assert_eq!(db.rows("SELECT name FROM sport")[0]["name"], "Sport 1");
    assert_eq!(daemon.files("Parsed").len(), 1);
}
