//! The DDL that makes backup and history tables able to take a feed table's rows.
//!
//! They have the feed's columns without its rules: no defaults, no ON UPDATE, no NOT NULL and no
//! further unique key, since each of those could change or refuse what a trigger hands over.

use super::Mirror;
use super::mirror::{HISTORY_COLUMNS, find};
use super::types::SqlType;
use crate::db::Engine;
use crate::db::ddl::MYSQL_TABLE_OPTIONS;
use crate::db::dialect::{list, name};
use crate::db::live_schema::{LiveColumn, LiveTable};

impl Mirror {
    /// Empty if the tables are as they should be.
    pub(super) fn table_changes(&self) -> Vec<String> {
        let mut changes = match &self.backup {
            None => vec![self.create(&self.backup_name(), "", ",PRIMARY KEY (id)")],
            Some(backup) => self.alter(&self.backup_name(), &backup.columns),
        };
        match &self.history {
            _ if !self.keeps_history => {}
            None => changes.extend(self.create_history()),
            Some(history) => changes.extend(self.alter(&self.history_name(), &history.columns)),
        }
        changes
    }

    /// Why the tables that stand under our names cannot be used, if so.
    pub(super) fn obstacle(&self) -> Option<String> {
        let is_id = |key: &Vec<String>| matches!(&key[..], [id] if id.eq_ignore_ascii_case("id"));
        if self.backup.as_ref().is_some_and(|backup| !backup.unique_keys.values().any(is_id)) {
            return Some(format!(
                "{} exists, but id is not its key. Rename that table, or choose another \
                 backup.schema",
                self.backup_name()
            ));
        }
        let history = self.history.as_ref().filter(|_| self.keeps_history);
        let standing = [
            (self.backup_name(), self.backup.as_ref(), "id"),
            (self.history_name(), history, "history_id"),
        ];
        for (name, table, key) in standing {
            if let Some(refusal) = table.and_then(|table| self.refusal_by(table, key)) {
                return Some(format!("{name} {refusal}, or choose another backup.schema"));
            }
        }
        if !self.keeps_history {
            return None;
        }
        let mut ours = HISTORY_COLUMNS.into_iter();
        if let Some(taken) = ours.clone().find(|column| find(&self.columns, column).is_some()) {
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

    /// What a table that somebody else made would refuse or mix up, and with it the feed's write.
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
        let columns = list(self.columns.iter().map(|it| define(it, &SqlType::for_copy_of(it))));
        let options = self.engine.either(MYSQL_TABLE_OPTIONS, "");
        format!("CREATE TABLE IF NOT EXISTS {table} ({before}{columns}{after}){options}")
    }

    fn create_history(&self) -> Vec<String> {
        let table = self.history_name();
        if self.engine == Engine::MySql {
            let own = "history_id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,\
                       history_op ENUM('insert','update','delete') NOT NULL,\
                       history_at DATETIME(3) NOT NULL,";
            return vec![self.create(&table, own, ",KEY by_id_ut (id,ut)")];
        }
        let own =
            "history_id INTEGER PRIMARY KEY,history_op TEXT NOT NULL,history_at DATETIME NOT NULL,";
        // An index stays with a table that is renamed, so its name must never be used again.
        let index = format!("{}_history_by_id_ut_{}", self.table.name, self.state.stamp);
        let index = self.in_backup(&index);
        let index = format!("CREATE INDEX IF NOT EXISTS {index} ON {table} (id,ut)");
        vec![self.create(&table, own, ""), index]
    }

    fn alter(&self, table: &str, existing: &[LiveColumn]) -> Vec<String> {
        let (mut statements, mut widenings) = (Vec::new(), Vec::new());
        for column in &self.columns {
            let needed = SqlType::for_copy_of(column);
            match find(existing, &column.name) {
                None => statements
                    .push(format!("ALTER TABLE {table} ADD COLUMN {}", define(column, &needed))),
                Some(copy) if self.engine == Engine::Sqlite => {
                    statements.extend(loosen(table, copy, column));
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
            // Together, since each could take a rebuild of the table.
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

/// SQLite limits no column, but converts between text and numbers by its type. Where the feed's
/// column has changed sides, its copy gives way to one without a type, which converts nothing.
fn loosen(table: &str, copy: &LiveColumn, feed: &LiveColumn) -> Vec<String> {
    let is_indexed = is_id(copy) || copy.name.eq_ignore_ascii_case("ut");
    let affinity = |column: &LiveColumn| {
        let spelt = column.sql_type.to_ascii_lowercase();
        let kinds = [&["int"][..], &["char", "clob", "text"], &["blob"], &["real", "floa", "doub"]];
        kinds.iter().position(|marks| marks.iter().any(|mark| spelt.contains(mark)))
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
