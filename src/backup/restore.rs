//! Rebuilds feed tables from the backup, in two steps so that the operator can be asked.

use std::collections::BTreeMap;

use indicatif::ProgressBar;
use serde::Serialize;

use super::select::{losses_in, lost_and_existing};
use super::sql::definitions::{self, Definition};
use super::sql::redefine::{self, Deviations};
use super::sql::{self, BackedUpTable, BackupLayout, restore};
use super::{BackupError, run_ranges, run_step, verify};
use crate::app::App;
use crate::db::losses::Lost;
use crate::db::{Connection, DbError, migrations, setup, writer_lock};
use crate::store::WriteRules;

pub struct Restore {
    /// As the operator named them.
    tables: Vec<String>,
    /// The saved definitions of the tables that were dropped.
    definitions: BTreeMap<String, Definition>,
    /// The tables that lack rows, values or columns that the backup has.
    damaged: Vec<String>,
    /// The tables in which rows would be overwritten, and how many.
    pub overwrites: Vec<(String, u64)>,
    kept: u64,
    /// The backup is off, so it has missed whatever the feed wrote since.
    pub may_be_stale: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Restored {
    pub inserted: u64,
    pub overwritten: u64,
    /// Feed rows that the backup does not have, which are left as they are.
    pub kept: u64,
    /// As `table.column`.
    pub columns_added: Vec<String>,
    /// The dropped tables that have their own definition again.
    pub definitions_restored: Vec<String>,
    #[serde(flatten)]
    pub deviations: Deviations,
    pub still_paused: bool,
}

impl Restore {
    /// Creates missing tables, and finds what differs. Unlike other commands it must not reconcile
    /// the backup first, since that would copy the damage into it.
    pub async fn prepare(
        app: &App,
        tables: &[String],
        progress: &ProgressBar,
    ) -> Result<Self, BackupError> {
        let connection = &mut app.database.connect().await?;
        migrations::apply(connection).await?;
        let layout = BackupLayout::read(connection, &app.config).await?;
        // Restoring a definition writes to the backup, which only its own database may do.
        let mut definitions = match sql::foreign(connection, &app.config).await? {
            None => definitions::read(connection, &layout).await?,
            Some(_) => BTreeMap::new(),
        };
        for table in restore::lost_tables(&layout) {
            if tables.is_empty() || tables.contains(&table) {
                restore::recreate(connection, &table, definitions.get(&table)).await?;
            }
        }
        setup::create_missing(connection).await?;
        let layout = BackupLayout::read(connection, &app.config).await?;
        if !layout.backed_up_tables.iter().any(BackedUpTable::has_backup) {
            let is_asked_for = app.config.backup.is_some();
            return Err(if is_asked_for { BackupError::Empty } else { BackupError::Off });
        }
        let (_, mut backed_up_tables) = lost_and_existing(&layout, tables)?;
        backed_up_tables.retain(|it| it.has_backup());
        sql::losses::record_in(connection, &layout, &backed_up_tables).await?;
        let losses = losses_in(connection, &layout, tables).await?;
        definitions.retain(|table, _| {
            losses.iter().any(|it| it.table == *table && it.kind == Lost::Table)
        });
        let backed_up_tables: Vec<_> =
            backed_up_tables.into_iter().map(restore::without_new_columns).collect();

        let verdict =
            verify::compare(connection, &Vec::from_iter(&backed_up_tables), 0, progress).await?;
        let mut plan = Self {
            tables: tables.to_vec(),
            damaged: definitions.keys().cloned().collect(),
            definitions,
            overwrites: Vec::new(),
            kept: 0,
            may_be_stale: !layout.is_on(),
        };
        for finding in verdict.findings {
            plan.kept += finding.only_in_feed.count;
            if finding.different.count > 0 {
                plan.overwrites.push((finding.table.clone(), finding.different.count));
            }
            if finding.different.count + finding.only_in_backup.count > 0
                || !finding.columns_only_in_backup.is_empty()
            {
                plan.damaged.push(finding.table);
            }
        }
        Ok(plan)
    }

    pub async fn run(self, app: &App, progress: &ProgressBar) -> Result<Restored, BackupError> {
        let connection = &mut app.database.connect().await?;
        let mut restored = Restored { kept: self.kept, ..Restored::default() };
        run_step(connection, restore::begin).await?;
        let deviations = &mut restored.deviations;
        for backed_up in &self.damaged_tables(app, connection).await? {
            let table = &backed_up.table.name;
            let columns = backed_up.columns_only_in_backup().into_iter();
            restored.columns_added.extend(columns.map(|it| format!("{table}.{}", it.name)));
            if let Some(saved) = self.definitions.get(table) {
                progress.set_message(format!("redefining {table}"));
                redefine::columns(connection, backed_up, saved, deviations).await?;
                redefine::keys(connection, backed_up, saved, false, deviations).await?;
            }
            restore::add_lost_columns(connection, backed_up).await?;
        }
        let mut rules = WriteRules::default();
        rules.learn_tracked(connection, &app.config).await?;
        // Read again, to see the columns that were just added.
        let damaged = self.damaged_tables(app, connection).await?;
        for backed_up in &damaged {
            progress.set_message(format!("restoring {}", backed_up.table.name));
            let backed_up = &restore::without_new_columns(backed_up);
            if self.definitions.contains_key(&backed_up.table.name) {
                let align = async |connection: &mut Connection, range| {
                    redefine::align_backup(connection, backed_up, range).await
                };
                run_ranges(connection, backed_up, progress, align).await?;
            }
            let step = async |connection: &mut Connection, range| {
                restore::from_backup(connection, backed_up, range, &rules).await
            };
            let totals = run_ranges(connection, backed_up, progress, step).await;
            let totals = totals.map_err(|error| name_refusing_table(backed_up, error))?;
            restored.inserted += totals.only_in_backup;
            restored.overwritten += totals.changed;
        }
        for backed_up in &damaged {
            if let Some(saved) = self.definitions.get(&backed_up.table.name) {
                redefine::keys(connection, backed_up, saved, true, deviations).await?;
            }
        }
        let layout = finish(app, connection, &mut restored).await?;
        // A table whose definition is not whole keeps its alert, and with it the saved definition.
        let refused = &restored.deviations.definitions_refused;
        let is_whole = |table: &String| refused.iter().all(|it| it.table != *table);
        let mut losses = losses_in(connection, &layout, &self.tables).await?;
        losses.retain(|loss| loss.kind != Lost::History && is_whole(&loss.table));
        sql::losses::forget(connection, &layout, &losses).await?;
        restored.definitions_restored = self.definitions.into_keys().filter(is_whole).collect();
        Ok(restored)
    }

    async fn damaged_tables(
        &self,
        app: &App,
        connection: &mut Connection,
    ) -> Result<Vec<BackedUpTable>, DbError> {
        let mut tables = BackupLayout::read(connection, &app.config).await?.backed_up_tables;
        tables.retain(|it| it.has_backup() && self.damaged.contains(&it.table.name));
        Ok(tables)
    }
}

/// Ends the pause, and brings the backup up to date.
pub(super) async fn finish(
    app: &App,
    connection: &mut Connection,
    restored: &mut Restored,
) -> Result<BackupLayout, DbError> {
    writer_lock::announce_schema_change(connection).await?;
    restored.still_paused = run_step(connection, restore::end).await?;
    sql::reconcile(connection, &app.config).await
}

fn name_refusing_table(backed_up: &BackedUpTable, error: DbError) -> BackupError {
    match error {
        DbError::Refused(message) => {
            BackupError::Refused { table: backed_up.table.name.clone(), message }
        }
        error => error.into(),
    }
}
