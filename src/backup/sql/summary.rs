//! The backup's status, from estimates whose cost does not grow with the data.

use std::collections::BTreeMap;
use std::fmt;

use bytesize::ByteSize;
use indicatif::HumanCount;
use serde::{Deserialize, Serialize};

use super::layout::SQLITE_PREFIX;
use super::owner::Owner;
use super::state::{Phase, Settings, StoredState, is_restore_in_progress};
use crate::catalog::Catalog;
use crate::config::Config;
use crate::db::dialect::{list, name};
use crate::db::{Connection, DbError, Engine, live_schema};
use crate::util::text::printable;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// `None` on SQLite, where the backup is in the feed's own file.
    pub schema: Option<String>,
    pub state: State,
    pub tables: usize,
    /// While rows are being copied.
    pub copy: Option<Progress>,
    pub history_tables: Vec<String>,
    /// The rows and bytes are estimates. SQLite cannot give the bytes cheaply.
    pub history_rows: u64,
    pub history_bytes: Option<u64>,
    /// In the state `refused`: why, and what to do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Asked for, but the triggers are not all there yet.
    Starting,
    Copying,
    Ready,
    /// A restore is running, or was interrupted.
    Restoring,
    /// The schema belongs to another database, so this one has no backup.
    Refused,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub tables_left: usize,
    /// Counts only the tables that are left. The total is an estimate, and SQLite has none.
    pub rows_done: u64,
    pub rows_total: Option<u64>,
}

/// `None` if the backup is neither on nor asked for.
pub async fn summary(
    connection: &mut Connection,
    config: &Config,
) -> Result<Option<Summary>, DbError> {
    let stored = StoredState::read(connection).await?;
    let in_force = stored.settings.clone().filter(|settings| settings.is_on);
    let Some(settings) = in_force.or(Settings::of(connection, config).await?) else {
        return Ok(None);
    };
    if let Some(foreign) = Owner::read(connection, &stored, &settings).await?.foreign() {
        return Ok(Some(Summary {
            refusal: Some(foreign.to_string()),
            schema: Some(foreign.schema),
            state: State::Refused,
            tables: 0,
            copy: None,
            history_tables: Vec::new(),
            history_rows: 0,
            history_bytes: None,
        }));
    }
    let tables: BTreeMap<_, _> =
        stored.tables.iter().filter(|it| !it.1.fingerprint.is_empty()).collect();
    let left: Vec<_> = tables.iter().filter(|(_, it)| it.phase != Phase::Ready).collect();
    let state = if !tables.is_empty() && is_restore_in_progress(connection).await? {
        State::Restoring
    } else if tables.is_empty() || left.iter().any(|(_, it)| it.phase == Phase::Building) {
        State::Starting
    } else if left.is_empty() {
        State::Ready
    } else {
        State::Copying
    };
    let mut copy = None;
    if state == State::Copying {
        let rows_done = left.iter().map(|(_, table)| table.rows_copied).sum();
        let names: Vec<_> = left.iter().map(|(table, _)| table.to_string()).collect();
        let rows_total = match connection.engine() {
            Engine::MySql => {
                Some(estimate(connection, "DATABASE()", &names).await?.0.max(rows_done))
            }
            Engine::Sqlite => None,
        };
        copy = Some(Progress { tables_left: left.len(), rows_done, rows_total });
    }
    let built_in = Catalog::built_in();
    let history = tables.keys().filter(|table| match built_in.named(table) {
        Some(table) => table.is_among(&settings.history),
        None => settings.history.contains(&table.to_ascii_lowercase()),
    });
    let history_tables: Vec<_> = history.map(ToString::to_string).collect();
    let (history_rows, history_bytes) =
        history_size(connection, &settings, &history_tables).await?;
    Ok(Some(Summary {
        schema: Some(settings.schema).filter(|schema| !schema.is_empty()),
        state,
        tables: tables.len(),
        copy,
        history_tables,
        history_rows,
        history_bytes,
        refusal: None,
    }))
}

async fn history_size(
    connection: &mut Connection,
    settings: &Settings,
    tables: &[String],
) -> Result<(u64, Option<u64>), DbError> {
    let names: Vec<_> = tables.iter().map(|table| format!("{table}_history")).collect();
    match connection.engine() {
        Engine::MySql => {
            let schema = connection.text(&settings.schema);
            estimate(connection, &schema, &names).await.map(|(rows, bytes)| (rows, Some(bytes)))
        }
        Engine::Sqlite => Ok((sqlite_rows(connection, tables, names).await?, None)),
    }
}

async fn sqlite_rows(
    connection: &mut Connection,
    tables: &[String],
    names: Vec<String>,
) -> Result<u64, DbError> {
    let mut rows = 0;
    for (table, history) in tables.iter().zip(names) {
        let history = format!("{SQLITE_PREFIX}{history}");
        if live_schema::table_exists(connection, &history).await? {
            // SQLite numbers rows without gaps, so only pruning makes the count differ.
            let sql = format!(
                "SELECT MAX(0, (SELECT COALESCE(MAX(history_id), 0) FROM {}) - rows_pruned) \
                 FROM feedkeeper_backup_tables WHERE table_name = {}",
                name(&history),
                connection.text(table)
            );
            rows += connection.first::<u64>(&sql).await?.unwrap_or(0);
        }
    }
    Ok(rows)
}

/// The server's estimate of the rows and bytes in `tables`.
async fn estimate(
    connection: &mut Connection,
    schema: &str,
    tables: &[String],
) -> Result<(u64, u64), DbError> {
    if tables.is_empty() {
        return Ok((0, 0));
    }
    // MySQL would otherwise cache its first answer for a day.
    let fresh =
        if connection.is_mariadb() { "" } else { "SET information_schema_stats_expiry = 0;" };
    let sql = format!(
        "{fresh} SELECT SUM(table_rows), SUM(data_length + index_length) \
         FROM information_schema.tables WHERE table_schema = {schema} AND table_name IN ({})",
        list(tables.iter().map(|table| connection.text(table)))
    );
    let (rows, bytes): (Option<u64>, Option<u64>) = connection.one(&sql).await?;
    Ok((rows.unwrap_or(0), bytes.unwrap_or(0)))
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self.state {
            State::Starting => "waiting for its triggers",
            State::Copying => "copying existing rows",
            State::Ready => "on",
            State::Refused => return write!(out, "off: {}", self.refusal.as_deref().unwrap_or("")),
            State::Restoring => "restore unfinished (`feedkeeper backup restore` finishes it)",
        })?;
        if let Some(copy) = &self.copy {
            write!(out, " ({}", HumanCount(copy.rows_done))?;
            if let Some(total) = copy.rows_total {
                write!(out, " of about {}", HumanCount(total))?;
            }
            write!(out, " done, tables left: {})", copy.tables_left)?;
        }
        if let Some(schema) = &self.schema {
            write!(out, ", in {}", printable(schema))?;
        }
        if self.history_tables.is_empty() {
            return out.write_str("; no history");
        }
        write!(out, "; history has about {} rows", HumanCount(self.history_rows))?;
        self.history_bytes.map_or(Ok(()), |bytes| write!(out, ", {}", ByteSize(bytes)))
    }
}
