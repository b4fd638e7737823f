//! One look at the feed tables, their triggers and their backup.

use std::collections::BTreeMap;

use super::Mirror;
use super::state::{Settings, Stored};
use crate::catalog::Catalog;
use crate::config::Config;
use crate::db::live_schema::{self, LiveTable};
use crate::db::{Connection, DbError, Engine};

pub struct Survey {
    pub catalog: Catalog,
    /// One for each feed table; none if there is no backup to look at.
    pub mirrors: Vec<Mirror>,
    pub(super) settings: Settings,
    pub(super) feed: BTreeMap<String, LiveTable>,
    /// The tables of the backup schema, under their names without SQLite's prefix.
    pub(super) backup: BTreeMap<String, LiveTable>,
}

/// SQLite's triggers cannot write to another file, so there a prefix stands for the schema.
pub(super) const SQLITE_PREFIX: &str = "backup_";

impl Survey {
    /// The backup as it stands, changing nothing. One that was turned off can still be read.
    pub async fn read(connection: &mut Connection, config: &Config) -> Result<Self, DbError> {
        let stored = Stored::read(connection).await?;
        let settings = match (Settings::of(connection, config).await?, stored.settings.clone()) {
            (_, Some(settings)) if settings.is_on => settings,
            (Some(own), _) => Settings { is_on: false, ..own },
            (None, settings) => settings.unwrap_or_default(),
        };
        let has_backup = config.backup.is_some() || !stored.tables.is_empty();
        Self::take(connection, &stored, settings, has_backup).await
    }

    /// `stored` must have been read first: what it calls built is then there to be seen.
    pub(super) async fn take(
        connection: &mut Connection,
        stored: &Stored,
        settings: Settings,
        has_backup: bool,
    ) -> Result<Self, DbError> {
        let engine = connection.engine();
        let feed = live_schema::tables(connection).await?;
        let catalog = live_schema::catalog_of(connection, &feed).await?;
        let mut survey =
            Self { catalog, mirrors: Vec::new(), settings, feed, backup: BTreeMap::new() };
        if !has_backup {
            return Ok(survey);
        }
        survey.backup = if engine == Engine::Sqlite {
            let ours = survey.feed.iter().filter_map(|(name, table)| {
                Some((name.strip_prefix(SQLITE_PREFIX)?.to_owned(), table.clone()))
            });
            ours.collect()
        } else {
            live_schema::tables_in(connection, &engine.text(&survey.settings.schema)).await?
        };
        let mirrors = survey.catalog.tables().iter().filter_map(|table| {
            let feed = survey.feed.get(&table.name)?;
            Some(Mirror {
                engine,
                database: survey.settings.database.clone(),
                schema: survey.settings.schema.clone(),
                columns: feed.columns.iter().filter(|it| !it.is_generated()).cloned().collect(),
                triggers: feed.triggers.clone(),
                keeps_history: table.is_among(&survey.settings.history),
                backup: survey.backup.get(&table.name).cloned(),
                history: survey.backup.get(&format!("{}_history", table.name)).cloned(),
                state: stored.tables.get(&table.name).cloned().unwrap_or_default(),
                table: table.clone(),
            })
        });
        survey.mirrors = mirrors.collect();
        Ok(survey)
    }

    pub fn is_on(&self) -> bool {
        self.settings.is_on
    }

    /// Finds a table by its name or its element's, in any letter case.
    pub fn mirror(&self, table: &str) -> Option<&Mirror> {
        self.mirrors.get(self.catalog.find(table)?)
    }
}
