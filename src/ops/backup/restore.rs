//! Rebuilds feed tables from the backup, in two steps so that the operator can be asked.

use indicatif::ProgressBar;
use jiff::Timestamp;
use serde::Serialize;

use super::history::moment;
use super::{BackupError, lost_and_standing, patiently, verify, with_history};
use crate::app::App;
use crate::db::backup::{self, Mirror, Survey, restore};
use crate::db::{Connection, DbError, WriteRules, setup, turn};

pub struct Restore {
    lost_tables: Vec<String>,
    /// The tables that the backup has something to give to.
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
    /// Creates missing built-in tables, and finds what differs. It must not bring the backup up
    /// to date, as other commands do: that would copy the damage into it.
    pub async fn prepare(
        app: &App,
        tables: &[String],
        progress: &ProgressBar,
    ) -> Result<Self, BackupError> {
        let connection = &mut app.database.connect().await?;
        setup::create_missing(connection).await?;
        let survey = Survey::read(connection, &app.config).await?;
        if !survey.mirrors.iter().any(Mirror::has_backup) {
            let is_asked_for = app.config.backup.is_some();
            return Err(if is_asked_for { BackupError::Empty } else { BackupError::Off });
        }
        let (lost_tables, mut mirrors) = lost_and_standing(&survey, tables)?;
        mirrors.retain(|it| it.has_backup());
        let mirrors: Vec<_> = mirrors.into_iter().map(restore::as_backed_up).collect();

        let verdict = verify::compare(connection, &Vec::from_iter(&mirrors), 0, progress).await?;
        let mut plan = Self {
            damaged: lost_tables.clone(),
            lost_tables,
            overwrites: Vec::new(),
            kept: 0,
            may_be_stale: !survey.is_on(),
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
        patiently(connection, restore::begin).await?;
        for table in &self.lost_tables {
            restore::recreate(connection, table).await?;
        }
        let is_damaged = |mirror: &&Mirror| self.damaged.contains(&mirror.table.name);
        for mirror in Survey::read(connection, &app.config).await?.mirrors.iter().filter(is_damaged)
        {
            let columns = mirror.columns_only_in_backup().into_iter();
            let columns = columns.map(|column| format!("{}.{}", mirror.table.name, column.name));
            restored.columns_added.extend(columns);
            restore::add_lost_columns(connection, mirror).await?;
        }
        let mut rules = WriteRules::default();
        rules.learn_tracked(connection, &app.config).await?;
        for mirror in Survey::read(connection, &app.config).await?.mirrors.iter().filter(is_damaged)
        {
            progress.set_message(format!("restoring {}", mirror.table.name));
            let mirror = restore::as_backed_up(mirror);
            let refilled = refill(connection, &mirror, &rules, &mut restored, progress).await;
            refilled.map_err(|error| blame(&mirror, error))?;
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
    let survey = backup::follow_and_survey(connection, &app.config).await?;
    if !survey.is_on() {
        return Err(BackupError::Off);
    }
    let mut mirrors = with_history(&survey, tables)?;
    // History that is no longer kept has not heard of later deletions.
    match mirrors.iter().find(|mirror| !mirror.keeps_history) {
        Some(mirror) if !tables.is_empty() => {
            return Err(BackupError::NoHistory(mirror.table.name.clone()));
        }
        _ => mirrors.retain(|mirror| mirror.keeps_history),
    }
    let (since, mut rules) = (moment(app, since).in_utc, WriteRules::default());
    rules.learn_tracked(connection, &app.config).await?;
    let mut restored = Restored::default();
    patiently(connection, restore::begin).await?;
    for mirror in mirrors {
        progress.set_message(format!("restoring {}", mirror.table.name));
        let mut after = None;
        loop {
            let span = restore::history_span(connection, mirror, after).await?;
            let step = async |it: &mut Connection| {
                restore::from_history(it, mirror, (span, &since), &rules).await
            };
            let rows = patiently(connection, step).await.map_err(|error| blame(mirror, error))?;
            restored.inserted += rows;
            progress.inc(rows);
            after = span.last;
            if after.is_none() {
                break;
            }
        }
    }
    finish(app, connection, restored).await
}

async fn refill(
    connection: &mut Connection,
    mirror: &Mirror,
    rules: &WriteRules,
    restored: &mut Restored,
    progress: &ProgressBar,
) -> Result<(), DbError> {
    let mut previous = None;
    while let Some(span) = mirror.next_span(connection, previous).await? {
        let step = async |it: &mut Connection| restore::from_backup(it, mirror, span, rules).await;
        let found = patiently(connection, step).await?;
        restored.inserted += found.only_in_backup.len() as u64;
        restored.overwritten += found.changed.len() as u64;
        progress.inc(found.rows + found.only_in_backup.len() as u64);
        previous = Some(span);
    }
    Ok(())
}

async fn finish(
    app: &App,
    connection: &mut Connection,
    restored: Restored,
) -> Result<Restored, BackupError> {
    turn::announce_schema_change(connection).await?;
    let still_paused = patiently(connection, restore::end).await?;
    backup::follow(connection, &app.config).await?;
    Ok(Restored { still_paused, ..restored })
}

fn blame(mirror: &Mirror, error: DbError) -> BackupError {
    match error {
        DbError::Refused(message) => {
            BackupError::Refused { table: mirror.table.name.clone(), message }
        }
        error => error.into(),
    }
}
