//! A feed table together with its backup and history, and the SQL that they all share.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::layout::SQLITE_PREFIX;
use super::source::SOURCE_COLUMN;
use super::state::{Phase, TableState};
use crate::catalog::Table;
use crate::db::Engine;
use crate::db::dialect::{list, name};
use crate::db::live_schema::{LiveColumn, LiveTable};

pub const HISTORY_COLUMNS: [&str; 3] = ["history_id", "history_op", "history_at"];

#[derive(Debug, Clone)]
pub struct BackedUpTable {
    pub table: Table,
    pub keeps_history: bool,
    pub(super) engine: Engine,
    /// The feed's database, and the backup's.
    pub(super) database: String,
    pub(super) schema: String,
    /// The feed table's columns in its own order, without generated ones.
    pub(super) columns: Vec<LiveColumn>,
    /// On the feed table, ours and the customer's.
    pub(super) triggers: Vec<String>,
    pub(super) backup: Option<LiveTable>,
    pub(super) history: Option<LiveTable>,
    pub(super) state: TableState,
}

impl BackedUpTable {
    pub fn has_backup(&self) -> bool {
        self.backup.is_some()
    }

    pub fn has_history(&self) -> bool {
        self.history.is_some()
    }

    pub fn is_copying(&self) -> bool {
        self.state.phase == Phase::Copying
    }

    /// The time before which history was pruned, in the feed's zone.
    pub fn pruned_before(&self) -> Option<&str> {
        self.state.pruned_before.as_deref()
    }

    /// Columns that the feed table has lost.
    pub fn columns_only_in_backup(&self) -> Vec<&LiveColumn> {
        self.backup_columns().iter().filter(|it| find(&self.columns, &it.name).is_none()).collect()
    }

    pub(super) fn backup_columns(&self) -> &[LiveColumn] {
        self.backup.as_ref().map_or(&[], |table| &table.columns)
    }

    pub(super) fn history_columns(&self) -> &[LiveColumn] {
        self.history.as_ref().map_or(&[], |table| &table.columns)
    }

    pub(super) fn feed_name(&self) -> String {
        name(&self.table.name)
    }

    pub fn backup_name(&self) -> String {
        self.in_backup(&self.table.name)
    }

    pub fn history_name(&self) -> String {
        self.in_backup(&format!("{}_history", self.table.name))
    }

    pub(super) fn in_backup(&self, table: &str) -> String {
        in_backup(self.engine, &self.schema, table)
    }

    /// Changes whenever the triggers have to be rebuilt and the rows compared again.
    pub(super) fn fingerprint(&self) -> String {
        let columns = self.columns.iter();
        let columns = columns.map(|column| {
            (&column.name, &column.sql_type, &column.charset, is_set_on_update(column))
        });
        let schemas = [&self.database, &self.schema];
        // Triggers from before history had a source are replaced, and the others are not.
        let history = if self.keeps_history { json!(SOURCE_COLUMN) } else { json!(false) };
        let fingerprint = json!([schemas, history, Vec::from_iter(columns)]);
        digest(&fingerprint.to_string(), 32)
    }

    /// The feed table's columns, each after `prefix`, as in `NEW.`.
    pub(super) fn column_list(&self, prefix: &str) -> String {
        list(self.columns.iter().map(|column| format!("{prefix}{}", name(&column.name))))
    }

    /// Copies the feed rows that meet `condition` to the backup.
    pub(super) fn copy_rows(&self, condition: &str) -> String {
        let (backup, feed, columns) = (self.backup_name(), self.feed_name(), self.column_list(""));
        let overwrite = self.engine.or_update("id", self.names_but_id());
        format!(
            "INSERT INTO {backup} ({columns}) SELECT {columns} FROM {feed} WHERE {condition}{overwrite}"
        )
    }

    pub(super) fn names_but_id(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|it| it.name.as_str()).filter(|it| !it.eq_ignore_ascii_case("id"))
    }

    /// The start of an INSERT into history, and its values: `op`, `source`, now, and the row `row`.
    pub(super) fn append(&self, op: &str, source: &str, row: &str) -> (String, String) {
        let (history, columns) = (self.history_name(), self.column_list(""));
        (
            format!("INSERT INTO {history} (history_op,{SOURCE_COLUMN},history_at,{columns})"),
            format!("{op},{source},{},{}", self.now(), self.column_list(&format!("{row}."))),
        )
    }

    /// The present time, as `history_at` holds it.
    pub(super) fn now(&self) -> &'static str {
        self.engine.either("UTC_TIMESTAMP(3)", "strftime('%Y-%m-%d %H:%M:%f', 'now')")
    }

    /// Joins `row` to its last recorded version, as `h`. Late versions do not count.
    pub(super) fn join_latest(&self, row: &str) -> String {
        let history = self.history_name();
        format!(
            "LEFT JOIN {history} h ON h.history_id = \
             (SELECT MAX(history_id) FROM {history} versions \
             WHERE versions.id = {row}.id AND versions.history_op <> 'late')"
        )
    }

    /// Whether the feed row `feed` and the row `other`, which has `columns`, hold exactly the same.
    /// A column that `other` lacks counts as NULL.
    pub(super) fn rows_equal(&self, feed: &str, other: &str, columns: &[LiveColumn]) -> String {
        let mut ours: Vec<_> = self.columns.iter().collect();
        // Nearly every update changes `n`, so comparing it first skips the other columns.
        ours.sort_by_key(|column| !column.name.eq_ignore_ascii_case("n"));
        let tests = ours.into_iter().map(|ours| {
            let [left, right] = [feed, other].map(|row| format!("{row}.{}", name(&ours.name)));
            let Some(theirs) = find(columns, &ours.name) else { return format!("{left} IS NULL") };
            // Text is compared as bytes, since a collation can ignore case and accents.
            match self.engine {
                Engine::Sqlite => format!("+{left} IS +{right} COLLATE BINARY"),
                Engine::MySql if ours.charset != theirs.charset => {
                    let bytes = |text| format!("CAST(CONVERT({text} USING utf8mb4) AS BINARY)");
                    format!("{} <=> {}", bytes(left), bytes(right))
                }
                Engine::MySql if ours.charset.is_empty() => format!("{left} <=> {right}"),
                Engine::MySql => format!("CAST({left} AS BINARY) <=> CAST({right} AS BINARY)"),
            }
        });
        format!("({})", tests.collect::<Vec<_>>().join(" AND "))
    }
}

/// The quoted name of a table in the backup schema.
pub(super) fn in_backup(engine: Engine, schema: &str, table: &str) -> String {
    match engine {
        Engine::MySql => format!("{}.{}", name(schema), name(table)),
        Engine::Sqlite => name(&format!("{SQLITE_PREFIX}{table}")),
    }
}

pub(super) fn find<'a>(columns: &'a [LiveColumn], name: &str) -> Option<&'a LiveColumn> {
    columns.iter().find(|column| column.name.eq_ignore_ascii_case(name))
}

pub(super) fn is_set_on_update(column: &LiveColumn) -> bool {
    column.extra.contains("on update")
}

/// The first `digits` hexadecimal digits of a hash that is the same in every release.
pub(super) fn digest(text: &str, digits: usize) -> String {
    Sha256::digest(text).iter().take(digits / 2).map(|byte| format!("{byte:02x}")).collect()
}
