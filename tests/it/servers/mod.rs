//! Servers as customers have them: with their own settings, accounts, certificates and copies.

mod check;
mod connections;
mod copies;
mod definers;
mod hidden_triggers;
mod settings;
mod sqlite;

use crate::support::*;

const BACKUP: &str = "backup.history = ['result']";

/// Loads through a process of its own, which begins by creating what is missing.
#[track_caller]
fn import(daemon: &Daemon, document: String) {
    daemon.write("import.xml", document);
    daemon.cli(&["import", "import.xml"]).succeeds();
}

/// What `check` prints, which must end with `status`.
#[track_caller]
fn check(daemon: &Daemon, status: i32) -> String {
    daemon.cli(&["check"]).exits(status).stdout
}
