//! The backup's stored state: the settings in force, and each table's progress.
//!
//! Two columns of `feedkeeper_backup_tables` have other names in the code: `stamp` is the
//! generation, and `design` is the fingerprint.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::Config;
use crate::db::{Connection, DbError, Engine, Row, live_schema, writer_lock};
use crate::util::text::printable;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Settings {
    pub is_on: bool,
    /// The feed's own database. Empty on SQLite.
    pub database: String,
    /// Empty on SQLite, and if the backup was never on.
    pub schema: String,
    pub history: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Building,
    Copying,
    Ready,
}

#[derive(Debug, Clone, Default)]
pub struct TableState {
    /// The last part of the table's trigger names. It only ever grows.
    pub generation: i64,
    /// A digest of the columns and settings that those triggers were built for.
    pub fingerprint: String,
    pub phase: Phase,
    pub rows_copied: u64,
    pub pruned_before: Option<String>,
}

#[derive(Debug, Default)]
pub struct StoredState {
    pub settings: Option<Settings>,
    pub tables: BTreeMap<String, TableState>,
}

impl Phase {
    pub fn as_sql(self) -> &'static str {
        match self {
            Self::Building => "'building'",
            Self::Copying => "'copying'",
            Self::Ready => "'ready'",
        }
    }
}

impl TableState {
    /// Returns the table's name too.
    fn from_row(row: Row) -> Result<(String, Self), DbError> {
        let (table, generation, fingerprint, phase, rows_copied, pruned_before) = row.decode()?;
        let phase = match String::as_str(&phase) {
            "ready" => Phase::Ready,
            "copying" => Phase::Copying,
            _ => Phase::Building,
        };
        Ok((table, Self { generation, fingerprint, phase, rows_copied, pruned_before }))
    }
}

impl StoredState {
    /// Reads as empty before the first start has created our tables.
    pub async fn read(connection: &mut Connection) -> Result<Self, DbError> {
        if !live_schema::table_exists(connection, "feedkeeper_backup_tables").await? {
            return Ok(Self::default());
        }
        let sql = "SELECT is_on, schema_name, history, feed_database FROM feedkeeper_backup";
        let row = connection.first::<(bool, String, String, String)>(sql).await?;
        let Some((is_on, schema, history, original)) = row else { return Ok(Self::default()) };
        let database = feed_database(connection).await?;
        // A dump that was loaded under another name must keep out of the original's backup.
        let is_original = original == database;
        let settings = Settings {
            is_on: is_on && is_original,
            database,
            schema: if is_original { schema } else { String::new() },
            history: history.lines().map(str::to_owned).collect(),
        };
        let sql = "SELECT table_name, stamp, design, phase, rows_copied, pruned_before \
                   FROM feedkeeper_backup_tables";
        let tables = connection.query(sql).await?.into_iter().map(TableState::from_row);
        Ok(Self { settings: Some(settings), tables: tables.collect::<Result<_, _>>()? })
    }

    /// The settings by which this process finds the backup, even one that is off.
    pub async fn in_use(
        &self,
        connection: &mut Connection,
        config: &Config,
    ) -> Result<Settings, DbError> {
        Ok(match (Settings::of(connection, config).await?, self.settings.clone()) {
            (_, Some(settings)) if settings.is_on => settings,
            (Some(own), _) => Settings { is_on: false, ..own },
            (None, settings) => settings.unwrap_or_default(),
        })
    }

    /// The settings that this process should put in force. A starting daemon's settings win, except
    /// that the backup stays on while another node asks for it. Any other process may turn the
    /// backup on or add history, but removes neither.
    pub async fn wanted(
        &self,
        connection: &mut Connection,
        config: &Config,
        starting: Option<&str>,
    ) -> Result<Option<Settings>, DbError> {
        let stored = self.settings.clone();
        if let Some(node) = starting.filter(|_| config.backup.is_none())
            && let Some(host) = other_host_with_backup(connection, node).await?
        {
            tracing::info!("keeping the backup as the node on {} has set it", printable(&host));
            return Ok(stored);
        }
        let decides = starting.is_some();
        Ok(match (Settings::of(connection, config).await?, stored) {
            (None, stored) if decides => {
                let database = feed_database(connection).await?;
                Some(Settings { is_on: false, database, ..stored.unwrap_or_default() })
            }
            (None, stored) => stored,
            (Some(own), Some(stored)) if stored.is_on && !decides => {
                let history = BTreeSet::from_iter(own.history.into_iter().chain(stored.history));
                Some(Settings { history: history.into_iter().collect(), ..stored })
            }
            (own, _) => own,
        })
    }
}

impl Settings {
    /// What this process's own settings ask for.
    pub async fn of(connection: &mut Connection, config: &Config) -> Result<Option<Self>, DbError> {
        let Some(backup) = &config.backup else { return Ok(None) };
        let database = feed_database(connection).await?;
        let schema = backup.schema.clone().unwrap_or_else(|| format!("{database}_backup"));
        let schema = connection.engine().either(schema, String::new());
        let history = backup.history.iter().map(|table| table.trim().to_ascii_lowercase());
        let history: BTreeSet<_> = history.filter(|table| !table.is_empty()).collect();
        Ok(Some(Self { is_on: true, database, schema, history: history.into_iter().collect() }))
    }

    pub async fn store(&self, connection: &mut Connection) -> Result<(), DbError> {
        let [database, schema, history] =
            [&self.database, &self.schema, &self.history.join("\n")].map(|it| connection.text(it));
        let columns = ["is_on", "feed_database", "schema_name", "history"];
        let mut sql = format!(
            "INSERT INTO feedkeeper_backup (id, {}) \
             VALUES (1, {}, {database}, {schema}, {history}){}",
            columns.join(", "),
            u8::from(self.is_on),
            connection.engine().or_update("id", columns.into_iter())
        );
        if !self.is_on {
            sql += "; UPDATE feedkeeper_backup_tables SET design = ''";
        }
        connection.transact(&sql).await?;
        if self.is_on {
            // Other writers may be merging versions that history now has to see.
            writer_lock::announce_schema_change(connection).await?;
        }
        Ok(())
    }
}

/// Whether a restore is running or was interrupted. `resume` abandons an interrupted one.
pub async fn is_restore_in_progress(connection: &mut Connection) -> Result<bool, DbError> {
    let sql = "SELECT restoring AND paused FROM feedkeeper_backup, feedkeeper_turn";
    Ok(connection.first(sql).await? == Some(true))
}

/// The host of a node other than `node` whose settings have `[backup]`.
async fn other_host_with_backup(
    connection: &mut Connection,
    node: &str,
) -> Result<Option<String>, DbError> {
    let node = connection.text(node);
    let sql =
        format!("SELECT host FROM feedkeeper_nodes WHERE wants_backup = 1 AND node <> {node}");
    connection.first(&sql).await
}

async fn feed_database(connection: &mut Connection) -> Result<String, DbError> {
    let sql = connection.engine().either("SELECT DATABASE()", "SELECT ''");
    connection.one(sql).await
}

/// A WHERE clause for a table's state that matches nothing if another process has changed it.
pub fn if_unchanged(engine: Engine, table: &str, state: &TableState) -> String {
    let (table, phase) = (engine.text(table), state.phase.as_sql());
    format!("WHERE table_name = {table} AND stamp = {} AND phase = {phase}", state.generation)
}
