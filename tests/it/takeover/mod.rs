//! Ordinary and faulty input, format drift, and taking over from the provider's kit.

mod accept;
mod apache;
mod check;
mod compare;
mod drift;
mod handback;
mod input;
mod kit;
mod reference;
mod widen;

use std::fs;
use std::path::Path;

use crate::support::*;

const SKIP_RECORD: &str = "feed.on_bad_record = 'skip-record'";

fn kit_database(engine: Engine) -> Database {
    let db = Database::new(engine);
    db.execute(include_str!("kit.sql"));
    db
}

/// Some of a row's values, joined by `|`.
#[track_caller]
fn cells(db: &Database, table: &str, id: i64, columns: &str) -> String {
    let row = db.row(table, id).unwrap_or_else(|| panic!("{table} has no row {id}"));
    columns.split(' ').map(|column| row[column].as_str()).collect::<Vec<_>>().join("|")
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap().to_string_lossy().into_owned()
}

fn reason_of(path: &Path) -> String {
    fs::read_to_string(path.with_added_extension("reason.txt")).unwrap()
}

/// The entries of `schema drift`, as `table.name`.
fn drift_of(daemon: &Daemon) -> Vec<String> {
    let entries = daemon.cli(&["schema", "drift", "--json"]).succeeds().json();
    let label = |entry: &serde_json::Value| {
        let [table, name] = ["table", "name"].map(|key| entry[key].as_str().unwrap());
        format!("{table}.{name}").trim_end_matches('.').to_owned()
    };
    entries.as_array().unwrap().iter().map(label).collect()
}
