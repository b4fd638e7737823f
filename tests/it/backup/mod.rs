//! The backup schema and history. Building the triggers is slow, so each test does much.

mod history;
mod losses;
mod privileges;
mod recovery;
mod schema_changes;
mod turning_on;
mod undo;

use crate::support::*;

const WITH_HISTORY: &str = "backup.history = ['result']";

/// A running daemon whose triggers are built, with history for `result`.
fn backed_up(engine: Engine) -> Daemon {
    let daemon = Daemon::small(engine).with(WITH_HISTORY).started();
    daemon.load(sport(1));
    daemon
}

/// The name of a table in the backup schema.
fn backup(db: &Database, table: &str) -> String {
    match db.engine {
        Engine::Sqlite => format!("backup_{table}"),
        _ => format!("{}_backup.{table}", db.name),
    }
}

/// Version `n` of a result, whose value is `n` and whose time is `n` minutes past five.
fn score(id: i64, n: i64) -> Record {
    record("result", id).n(n).ut(&format!("2026-03-20 17:{n:02}:00")).set("value", n)
}

/// A result's history, as `insert 0`, `update 1`.
fn versions(db: &Database, id: i64) -> Vec<String> {
    let history = backup(db, "result_history");
    let rows = db.rows(&format!("SELECT * FROM {history} WHERE id = {id} ORDER BY history_id"));
    rows.iter().map(|row| format!("{} {}", row["history_op"], row["value"])).collect()
}

fn triggers(db: &Database, table: &str) -> Vec<String> {
    db.column(&match db.engine {
        Engine::Sqlite => format!(
            "SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name LIKE '{table}'"
        ),
        _ => format!(
            "SELECT trigger_name FROM information_schema.triggers \
             WHERE trigger_schema = DATABASE() AND event_object_table LIKE '{table}'"
        ),
    })
}

fn drop_triggers(db: &Database, table: &str) {
    triggers(db, table).iter().for_each(|name| db.execute(&format!("DROP TRIGGER {name}")));
}

/// Compares in the test itself, without trusting `backup verify`.
#[track_caller]
fn assert_backup_equals_feed(db: &Database, table: &str) {
    let rows = |table: &str| db.rows(&format!("SELECT * FROM {table} ORDER BY id"));
    let (feed, backup) = (rows(table), rows(&backup(db, table)));
    assert_eq!(feed.len(), backup.len(), "rows in {table} and in its backup");
    for (feed, mut backup) in feed.into_iter().zip(backup) {
        backup.retain(|column, _| feed.contains_key(column));
        assert_eq!(feed, backup);
    }
}

/// Inserts results 1 to `count` by hand, in their first version.
fn fill(db: &Database, count: usize) {
    let rows = (1..=count).map(|id| format!("({id}, 0, '2026-03-20 17:00:00', '0')"));
    let rows = rows.collect::<Vec<_>>().join(",");
    db.execute(&format!("INSERT INTO result (id, n, ut, value) VALUES {rows}"));
}

/// Loads through a process of its own, which begins by bringing the backup up to date.
#[track_caller]
fn import(daemon: &Daemon, document: String) {
    daemon.write("import.xml", document);
    daemon.cli(&["import", "import.xml"]).succeeds();
}
