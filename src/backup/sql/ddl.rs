//! The DDL that makes backup and history tables able to take a feed table's rows.
//!
//! These tables have the feed's columns without its constraints: no defaults, no ON UPDATE, no NOT
//! NULL and no further unique key. Each of those could change or refuse what a trigger writes.

use super::BackedUpTable;
use super::source::{self, SOURCE_COLUMN};
use super::table::{HISTORY_COLUMNS, find};
use super::types::SqlType;
use crate::db::Engine;
use crate::db::dialect::{MYSQL_TABLE_OPTIONS, list, name};
use crate::db::live_schema::{LiveColumn, LiveTable};

const HISTORY_OP: &str = "history_op ENUM('insert','update','delete','late') NOT NULL";

impl BackedUpTable {
    /// The DDL that the backup and history tables still need. Empty if they are up to date.
    pub(super) fn table_changes(&self) -> Vec<String> {
        let mut changes = match &self.backup {
            None => vec![self.create(&self.backup_name(), "", ",PRIMARY KEY (id)")],
            Some(backup) => self.alter(&self.backup_name(), &backup.columns),
        };
        match &self.history {
            _ if !self.keeps_history => {}
            None => changes.extend(self.create_history()),
            Some(history) => {
                changes.extend(self.alter(&self.history_name(), &history.columns));
                if history.column(SOURCE_COLUMN).is_none() {
                    // Last and nullable, so that no engine has to rebuild the table.
                    let (table, column) =
                        (self.history_name(), source::column_definition(self.engine));
                    changes.push(format!("ALTER TABLE {table} ADD COLUMN {column}"));
                }
                let op = history.column("history_op").filter(|op| op.base_type() == "enum");
                if op.is_some_and(|op| !op.sql_type.contains("'late'")) {
                    changes
                        .push(format!("ALTER TABLE {} MODIFY {HISTORY_OP}", self.history_name()));
                }
            }
        }
        changes
    }

    /// Why existing tables with our names cannot be used, if so.
    pub(super) fn blocker(&self) -> Option<String> {
        let is_id = |key: &Vec<String>| matches!(&key[..], [id] if id.eq_ignore_ascii_case("id"));
        if self.backup.as_ref().is_some_and(|backup| !backup.unique_keys.values().any(is_id)) {
            return Some(format!(
                "{} exists, but id is not its key. Rename that table, or choose another \
                 backup.schema",
                self.backup_name()
            ));
        }
        let history = self.history.as_ref().filter(|_| self.keeps_history);
        let existing = [
            (self.backup_name(), self.backup.as_ref(), "id"),
            (self.history_name(), history, "history_id"),
        ];
        for (name, table, key) in existing {
            if let Some(refusal) = table.and_then(|table| self.refusal_by(table, key)) {
                return Some(format!("{name} {refusal}, or choose another backup.schema"));
            }
        }
        if !self.keeps_history {
            return None;
        }
        let mut ours = HISTORY_COLUMNS.into_iter();
        let mut needed = ours.clone().chain([SOURCE_COLUMN]);
        if let Some(taken) = needed.find(|column| find(&self.columns, column).is_some()) {
            let table = &self.table.name;
            return Some(format!(
                "{table} has a column {taken}, which history needs for itself. Rename the column, \
                 or remove {table} from backup.history"
            ));
        }
        let lacking = ours.find(|column| find(self.history_columns(), column).is_none());
        lacking.filter(|_| self.has_history()).map(|column| {
            format!(
                "{} exists, but has no column {column}. Rename that table, or choose another \
                 backup.schema",
                self.history_name()
            )
        })
    }

    /// Why a table that someone else made would refuse or merge rows, and so break the feed's
    /// writes.
    fn refusal_by(&self, table: &LiveTable, key: &str) -> Option<String> {
        let has_key = |columns: &[String]| columns.iter().any(|it| it.eq_ignore_ascii_case(key));
        if let Some((name, _)) = table.unique_keys.iter().find(|(_, columns)| !has_key(columns)) {
            return Some(format!("has the unique key {name}, without {key}. Drop that key"));
        }
        let is_unfilled = |column: &&LiveColumn| {
            let is_ours = key != "id" && HISTORY_COLUMNS.contains(&&*column.name);
            !is_ours
                && !column.is_generated()
                && column.to_column().required
                && find(&self.columns, &column.name).is_none()
        };
        let column = &table.columns.iter().find(is_unfilled)?.name;
        Some(format!("has a NOT NULL column {column} that nothing fills. Give it a default"))
    }

    fn create(&self, table: &str, before: &str, after: &str) -> String {
        let columns =
            list(self.columns.iter().map(|column| define(column, &SqlType::for_copy_of(column))));
        let options = self.engine.either(MYSQL_TABLE_OPTIONS, "");
        format!("CREATE TABLE IF NOT EXISTS {table} ({before}{columns}{after}){options}")
    }

    fn create_history(&self) -> Vec<String> {
        let (table, source) = (self.history_name(), source::column_definition(self.engine));
        match self.engine {
            Engine::MySql => {
                let own = format!(
                    "history_id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,{HISTORY_OP},\
                 history_at DATETIME(3) NOT NULL,"
                );
                vec![self.create(&table, &own, &format!(",{source},KEY by_id_ut (id,ut)"))]
            }
            Engine::Sqlite => {
                let own = "history_id INTEGER PRIMARY KEY,history_op TEXT NOT NULL,history_at DATETIME NOT NULL,";
                // A renamed table keeps its indexes, so an index name must never be reused.
                let index =
                    format!("{}_history_by_id_ut_{}", self.table.name, self.state.generation);
                let index = self.in_backup(&index);
                let index = format!("CREATE INDEX IF NOT EXISTS {index} ON {table} (id,ut)");
                vec![self.create(&table, own, &format!(",{source}")), index]
            }
        }
    }

    fn alter(&self, table: &str, existing: &[LiveColumn]) -> Vec<String> {
        let (mut statements, mut widenings) = (Vec::new(), Vec::new());
        for column in &self.columns {
            let needed = SqlType::for_copy_of(column);
            match find(existing, &column.name) {
                None => statements
                    .push(format!("ALTER TABLE {table} ADD COLUMN {}", define(column, &needed))),
                Some(copy) if self.engine == Engine::Sqlite => {
                    statements.extend(drop_affinity(table, copy, column));
                }
                Some(copy) => {
                    let present = SqlType::of(copy);
                    let refuses_null = !copy.nullable && !is_id(copy);
                    let wider = present.widened_for(&needed).or(refuses_null.then_some(present));
                    widenings.extend(wider.map(|it| format!("MODIFY {}", define(copy, &it))));
                }
            }
        }
        if !widenings.is_empty() {
            // One statement, since each change could rebuild the table.
            statements.push(format!("ALTER TABLE {table} {}", list(widenings)));
        }
        statements
    }
}

fn is_id(column: &LiveColumn) -> bool {
    column.name.eq_ignore_ascii_case("id")
}

fn define(column: &LiveColumn, sql_type: &SqlType) -> String {
    let rule = if is_id(column) { "NOT NULL" } else { "NULL" };
    format!("{} {} {rule}", name(&column.name), sql_type.as_sql())
}

/// SQLite does not limit a column, but converts between text and numbers by its type affinity. If
/// the feed column's affinity has changed, its copy is replaced by an untyped column, which
/// converts nothing.
fn drop_affinity(table: &str, copy: &LiveColumn, feed: &LiveColumn) -> Vec<String> {
    let is_indexed = is_id(copy) || copy.name.eq_ignore_ascii_case("ut");
    let affinity = |column: &LiveColumn| {
        let declared = column.sql_type.to_ascii_lowercase();
        let kinds = [&["int"][..], &["char", "clob", "text"], &["blob"], &["real", "floa", "doub"]];
        kinds.iter().position(|marks| marks.iter().any(|mark| declared.contains(mark)))
    };
    if is_indexed || copy.sql_type.is_empty() || affinity(copy) == affinity(feed) {
        return Vec::new();
    }
    let column = name(&copy.name);
    vec![
        format!("ALTER TABLE {table} ADD COLUMN feedkeeper_loosened"),
        format!("UPDATE {table} SET feedkeeper_loosened = {column}"),
        format!("ALTER TABLE {table} DROP COLUMN {column}"),
        format!("ALTER TABLE {table} RENAME COLUMN feedkeeper_loosened TO {column}"),
    ]
}
