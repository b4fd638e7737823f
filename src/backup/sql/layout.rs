//! A snapshot of the feed tables, their triggers and their backup.

use std::collections::BTreeMap;

use super::BackedUpTable;
use super::state::{Settings, StoredState};
use crate::catalog::Catalog;
use crate::config::Config;
use crate::db::live_schema::{self, LiveTable};
use crate::db::{Connection, DbError, Engine};

pub struct BackupLayout {
    pub catalog: Catalog,
    /// One for each feed table. Empty if there is no backup.
    pub backed_up_tables: Vec<BackedUpTable>,
    pub(super) settings: Settings,
    pub(super) feed: BTreeMap<String, LiveTable>,
    /// The tables of the backup schema, under their names without SQLite's prefix.
    pub(super) backup: BTreeMap<String, LiveTable>,
    /// The feed tables that have been backed up, whether or not they still exist.
    pub(super) recorded_tables: Vec<String>,
}

/// SQLite's triggers cannot write to another file, so there a prefix stands for the schema.
pub(super) const SQLITE_PREFIX: &str = "backup_";

impl BackupLayout {
    /// Reads the backup as it is, changing nothing. A backup that was turned off can still be read.
    pub async fn read(connection: &mut Connection, config: &Config) -> Result<Self, DbError> {
        let stored = StoredState::read(connection).await?;
        let settings = stored.in_use(connection, config).await?;
        let has_backup = config.backup.is_some() || !stored.tables.is_empty();
        Self::read_with(connection, &stored, settings, has_backup).await
    }

    /// Read `stored` first, so that everything it records as built is visible here.
    pub(super) async fn read_with(
        connection: &mut Connection,
        stored: &StoredState,
        settings: Settings,
        has_backup: bool,
    ) -> Result<Self, DbError> {
        let engine = connection.engine();
        let mut feed = live_schema::tables(connection).await?;
        let built =
            stored.tables.iter().filter(|(_, it)| settings.is_on && !it.fingerprint.is_empty());
        let built: Vec<_> = built.map(|(table, _)| table.clone()).collect();
        live_schema::confirm_missing(connection, "DATABASE()", &mut feed, built.clone(), true)
            .await?;
        let catalog = live_schema::catalog_of(connection, &feed).await?;
        let (backed_up_tables, backup) = Default::default();
        let recorded_tables = stored.tables.keys().cloned().collect();
        let mut layout =
            Self { catalog, backed_up_tables, settings, feed, backup, recorded_tables };
        if !has_backup {
            return Ok(layout);
        }
        layout.backup = match engine {
            Engine::Sqlite => {
                let ours = layout.feed.iter().filter_map(|(name, table)| {
                    Some((name.strip_prefix(SQLITE_PREFIX)?.to_owned(), table.clone()))
                });
                ours.collect()
            }
            Engine::MySql => {
                let schema = engine.text(&layout.settings.schema);
                let mut backup = live_schema::tables_in(connection, &schema).await?;
                let tables = layout.catalog.tables().iter().filter(|it| built.contains(&it.name));
                let histories = tables.filter(|table| table.is_among(&layout.settings.history));
                let histories: Vec<_> =
                    histories.map(|it| format!("{}_history", it.name)).collect();
                let expected = [built, histories].concat();
                live_schema::confirm_missing(connection, &schema, &mut backup, expected, false)
                    .await?;
                backup
            }
        };
        let backed_up_tables = layout.catalog.tables().iter().filter_map(|table| {
            let feed = layout.feed.get(&table.name)?;
            Some(BackedUpTable {
                engine,
                database: layout.settings.database.clone(),
                schema: layout.settings.schema.clone(),
                columns: feed.columns.iter().filter(|it| !it.is_generated()).cloned().collect(),
                triggers: feed.triggers.clone(),
                keeps_history: table.is_among(&layout.settings.history),
                backup: layout.backup.get(&table.name).cloned(),
                history: layout.backup.get(&format!("{}_history", table.name)).cloned(),
                state: stored.tables.get(&table.name).cloned().unwrap_or_default(),
                table: table.clone(),
            })
        });
        layout.backed_up_tables = backed_up_tables.collect();
        Ok(layout)
    }

    pub fn is_on(&self) -> bool {
        self.settings.is_on
    }

    /// Finds a table by its name or its element's, in any letter case.
    pub fn backed_up(&self, table: &str) -> Option<&BackedUpTable> {
        self.backed_up_tables.get(self.catalog.find(table)?)
    }
}
