//! Rebuilds feed tables from the backup, in two steps so that the operator can be asked.

use indicatif::ProgressBar;
use jiff::Timestamp;
use serde::Serialize;

use super::history::moment;
use super::select::{lost_and_existing, with_history};
use super::sql::{self, BackedUpTable, BackupLayout, restore};
use super::{BackupError, run_step, verify};
use crate::app::App;
use crate::db::{Connection, DbError, setup, writer_lock};
use crate::store::WriteRules;

pub struct Restore {
    lost_tables: Vec<String>,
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
    pub still_paused: bool,
}

impl Restore {
    /// Creates missing built-in tables, and finds what differs. Unlike other commands it must not
    /// reconcile the backup first, since that would copy the damage into it.
    pub async fn prepare(
        app: &App,
        tables: &[String],
        progress: &ProgressBar,
    ) -> Result<Self, BackupError> {
        let connection = &mut app.database.connect().await?;
        setup::create_missing(connection).await?;
        let layout = BackupLayout::read(connection, &app.config).await?;
        if !layout.backed_up_tables.iter().any(BackedUpTable::has_backup) {
            let is_asked_for = app.config.backup.is_some();
            return Err(if is_asked_for { BackupError::Empty } else { BackupError::Off });
        }
        let (lost_tables, mut backed_up_tables) = lost_and_existing(&layout, tables)?;
        backed_up_tables.retain(|it| it.has_backup());
        let backed_up_tables: Vec<_> =
            backed_up_tables.into_iter().map(restore::without_new_columns).collect();

        let verdict =
            verify::compare(connection, &Vec::from_iter(&backed_up_tables), 0, progress).await?;
        let mut plan = Self {
            damaged: lost_tables.clone(),
            lost_tables,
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
        for table in &self.lost_tables {
            restore::recreate(connection, table).await?;
        }
        let is_damaged = |backed_up: &&BackedUpTable| self.damaged.contains(&backed_up.table.name);
        let layout = BackupLayout::read(connection, &app.config).await?;
        for backed_up in layout.backed_up_tables.iter().filter(is_damaged) {
            let columns = backed_up.columns_only_in_backup().into_iter();
            let columns = columns.map(|column| format!("{}.{}", backed_up.table.name, column.name));
            restored.columns_added.extend(columns);
            restore::add_lost_columns(connection, backed_up).await?;
        }
        let mut rules = WriteRules::default();
        rules.learn_tracked(connection, &app.config).await?;
        // Read again, to see the columns that were just added.
        let layout = BackupLayout::read(connection, &app.config).await?;
        for backed_up in layout.backed_up_tables.iter().filter(is_damaged) {
            progress.set_message(format!("restoring {}", backed_up.table.name));
            let backed_up = restore::without_new_columns(backed_up);
            let outcome =
                restore_table(connection, &backed_up, &rules, &mut restored, progress).await;
            outcome.map_err(|error| name_refusing_table(&backed_up, error))?;
        }
        finish(app, connection, restored).await
    }
}

/// Brings back from history the rows that were deleted at or after `since`. Overwrites nothing.
pub async fn undelete(
    app: &App,
    tables: &[String],
    since: Timestamp,
    progress: &ProgressBar,
) -> Result<Restored, BackupError> {
    let connection = &mut app.database.connect().await?;
    setup::create_missing(connection).await?;
    let layout = sql::reconcile(connection, &app.config).await?;
    if !layout.is_on() {
        return Err(BackupError::Off);
    }
    let mut backed_up_tables = with_history(&layout, tables)?;
    // History that is no longer kept up lacks the later deletions.
    match backed_up_tables.iter().find(|backed_up| !backed_up.keeps_history) {
        Some(backed_up) if !tables.is_empty() => {
            return Err(BackupError::NoHistory(backed_up.table.name.clone()));
        }
        _ => backed_up_tables.retain(|backed_up| backed_up.keeps_history),
    }
    let (since, mut rules) = (moment(app, since).in_utc, WriteRules::default());
    rules.learn_tracked(connection, &app.config).await?;
    let mut restored = Restored::default();
    run_step(connection, restore::begin).await?;
    for backed_up in backed_up_tables {
        progress.set_message(format!("restoring {}", backed_up.table.name));
        let mut after = None;
        loop {
            let range = restore::history_range(connection, backed_up, after).await?;
            let step = async |connection: &mut Connection| {
                restore::from_history(connection, backed_up, (range, &since), &rules).await
            };
            let rows = run_step(connection, step)
                .await
                .map_err(|error| name_refusing_table(backed_up, error))?;
            restored.inserted += rows;
            progress.inc(rows);
            after = range.last;
            if after.is_none() {
                break;
            }
        }
    }
    finish(app, connection, restored).await
}

async fn restore_table(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    rules: &WriteRules,
    restored: &mut Restored,
    progress: &ProgressBar,
) -> Result<(), DbError> {
    let mut previous = None;
    while let Some(range) = backed_up.next_range(connection, previous).await? {
        let step = async |connection: &mut Connection| {
            restore::from_backup(connection, backed_up, range, rules).await
        };
        let found = run_step(connection, step).await?;
        restored.inserted += found.only_in_backup.len() as u64;
        restored.overwritten += found.changed.len() as u64;
        progress.inc(found.rows + found.only_in_backup.len() as u64);
        previous = Some(range);
    }
    Ok(())
}

async fn finish(
    app: &App,
    connection: &mut Connection,
    restored: Restored,
) -> Result<Restored, BackupError> {
    writer_lock::announce_schema_change(connection).await?;
    let still_paused = run_step(connection, restore::end).await?;
    sql::reconcile(connection, &app.config).await?;
    Ok(Restored { still_paused, ..restored })
}

fn name_refusing_table(backed_up: &BackedUpTable, error: DbError) -> BackupError {
    match error {
        DbError::Refused(message) => {
            BackupError::Refused { table: backed_up.table.name.clone(), message }
        }
        error => error.into(),
    }
}
