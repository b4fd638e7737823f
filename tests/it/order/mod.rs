//! The greatest `(n, ut, arrival)` wins by every route, and `verify` proves it.
//!
//! Unless a test sets `n` or `ut`, its records all have one version, so that arrival alone decides.

mod clocks;
mod drops;
mod history;
mod imports;
mod kit;
mod model;
mod replays;
mod restores;
mod retries;
mod verify;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use jiff::Timestamp;

use crate::support::*;

const OVERWRITE: &[&str] = &["replay", "--overwrite", "--yes"];
/// A line that gets a file refused, and that [`mend`] removes.
const FAULT: &str = r#"<sport id="x"/>"#;

fn result(id: i64, value: &str) -> Record {
    record("result", id).set("value", value)
}

/// A push that gives these results one value.
fn results(ids: impl IntoIterator<Item = i64>, value: &str) -> String {
    feed(ids.into_iter().map(|id| result(id, value)))
}

/// Records that make a file too large for a batch, and for one piece.
fn fillers() -> impl Iterator<Item = Record> {
    (1..=5000).map(|id| record("sport", id).set("name", "x".repeat(1000)))
}

fn with_fault(document: &str) -> String {
    document.replace("</subscription-update>", &format!("{FAULT}</subscription-update>"))
}

fn mend(file: &Path) {
    // The daemon holds this lock until its move is done. A file that changes sooner is loaded again.
    let folder = fs::File::open(file.parent().unwrap()).unwrap();
    folder.lock().unwrap();
    fs::write(file, fs::read_to_string(file).unwrap().replace(FAULT, "")).unwrap();
    // Closing is not enough while another test's child process still shares the descriptor.
    folder.unlock().unwrap();
}

fn retry_all(daemon: &Daemon) {
    daemon.files("Error").iter().for_each(|file| mend(file));
    daemon.cli(&["errors", "retry", "--all"]).succeeds();
    daemon.drain();
    assert_eq!(daemon.files("Error"), [] as [PathBuf; 0]);
}

/// The values of all results, by id.
fn values(daemon: &Daemon) -> String {
    daemon.db.column("SELECT value FROM result ORDER BY id").join(" ")
}

/// The results have these values, and neither a replay, an overwrite nor a rebuild gives others.
#[track_caller]
fn assert_settled(daemon: &Daemon, expected: &str) {
    assert_kept(daemon, expected);
    daemon.db.execute("DELETE FROM result");
    daemon.cli(&["replay"]).succeeds();
    assert_eq!(values(daemon), expected, "after a rebuild");
}

/// As [`assert_settled`] without the rebuild, for rows whose files the archive may lack.
#[track_caller]
fn assert_kept(daemon: &Daemon, expected: &str) {
    assert_eq!(values(daemon), expected);
    for command in [&["verify"], &["replay"], OVERWRITE] {
        daemon.cli(command).succeeds();
        assert_eq!(values(daemon), expected, "after {command:?}");
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap().to_str().unwrap().to_owned()
}

/// The name of a push that arrived at `time`, such as `2024-03-20T17:00:00Z`.
fn push_name(time: &str) -> String {
    time.parse::<Timestamp>().unwrap().strftime("push-%Y%m%dT%H%M%S.%6fZ.xml").to_string()
}

/// Moves a whole file into place, with this modification time.
fn place(daemon: &Daemon, path: &str, modified: &str, document: &str) {
    let (draft, path) = (daemon.write("draft", document), daemon.path(path));
    let modified: Timestamp = modified.parse().unwrap();
    File::open(&draft).unwrap().set_modified(modified.try_into().unwrap()).unwrap();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::rename(draft, path).unwrap();
}

/// Has the daemon load a push that has waited since `time`.
fn load_from(daemon: &Daemon, time: &str, document: &str) {
    place(daemon, &format!("data/inbox/{}", push_name(time)), time, document);
    daemon.drain();
}

/// Puts a push into the archive without loading it.
fn archive(daemon: &Daemon, time: &str, document: &str) {
    daemon.write(&format!("data/Parsed/{}/{}", &time[..10], push_name(time)), document);
}

fn import(daemon: &Daemon, name: &str, document: &str) {
    daemon.write(name, document);
    daemon.cli(&["import", name]).succeeds();
}

/// Replaces a day's folder by a pack at `to`.
fn pack(daemon: &Daemon, day: &str, to: &str) {
    let parsed = daemon.path("data/Parsed");
    let mut tar = Command::new("tar");
    tar.current_dir(&parsed).arg("-czf").arg(daemon.path(to)).arg(day);
    Process::spawn(&mut tar).finish().succeeds();
    fs::remove_dir_all(parsed.join(day)).unwrap();
}

/// Makes a table as the kit's, with one text column: `ut` moves when the site sets its `views`.
fn create_kit_table(db: &Database, table: &str, column: &str) {
    let columns = format!(
        "id INT NOT NULL PRIMARY KEY, {column} VARCHAR(50), views INT NOT NULL DEFAULT 0,
         n INT NOT NULL DEFAULT 0, del VARCHAR(3), ut TIMESTAMP"
    );
    db.execute(&match db.engine {
        Engine::Sqlite => format!(
            "CREATE TABLE {table} ({columns});
             CREATE TRIGGER touch_{table} AFTER UPDATE OF views ON {table}
             BEGIN UPDATE {table} SET ut = CURRENT_TIMESTAMP WHERE id = NEW.id; END"
        ),
        _ => format!(
            "CREATE TABLE {table} ({columns} NOT NULL DEFAULT CURRENT_TIMESTAMP
             ON UPDATE CURRENT_TIMESTAMP)"
        ),
    });
}

/// From now on, the table `written` gets the value of each update of a result.
fn record_updates(db: &Database) {
    db.execute(
        "CREATE TABLE written (value VARCHAR(50));
         CREATE TRIGGER own AFTER UPDATE ON result FOR EACH ROW
         BEGIN INSERT INTO written VALUES (NEW.value); END",
    );
}
