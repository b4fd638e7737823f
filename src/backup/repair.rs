//! Makes the backup equal to the feed tables, in two steps so that the operator can be asked.

use indicatif::ProgressBar;
use serde::Serialize;

use super::claim::ensure_owned;
use super::select::select_tables;
use super::sql::{self, BackedUpTable};
use super::verify::{self, Finding};
use super::{BackupError, run_step};
use crate::app::App;
use crate::db::{Connection, DbError, setup};

pub struct Repair {
    backed_up_tables: Vec<BackedUpTable>,
    findings: Vec<Finding>,
}

#[derive(Debug, Default, Serialize)]
pub struct Repaired {
    pub added: u64,
    pub corrected: u64,
    pub deleted: u64,
}

impl Repair {
    /// Recreates missing tables and triggers, and finds the rows that differ.
    pub async fn prepare(
        app: &App,
        tables: &[String],
        progress: &ProgressBar,
    ) -> Result<Self, BackupError> {
        let connection = &mut app.database.connect().await?;
        ensure_owned(connection, app).await?;
        setup::create_missing(connection).await?;
        if sql::is_restore_in_progress(connection).await? {
            return Err(BackupError::Restoring);
        }
        let layout = sql::reconcile(connection, &app.config).await?;
        if !layout.is_on() {
            return Err(BackupError::Off);
        }
        let backed_up_tables = select_tables(&layout, tables)?;
        let findings = verify::compare(connection, &backed_up_tables, 0, progress).await?.findings;
        Ok(Self { backed_up_tables: backed_up_tables.into_iter().cloned().collect(), findings })
    }

    /// For each table, how many rows the repair would delete from its backup.
    pub fn deletions(&self) -> Vec<(&str, u64)> {
        let counts = self
            .findings
            .iter()
            .map(|finding| (finding.table.as_str(), finding.only_in_backup.count));
        counts.filter(|(_, count)| *count > 0).collect()
    }

    pub async fn run(self, app: &App, progress: &ProgressBar) -> Result<Repaired, BackupError> {
        let connection = &mut app.database.connect().await?;
        let mut repaired = Repaired::default();
        for backed_up in self.backed_up_tables {
            let finding = self.findings.iter().find(|it| it.table == backed_up.table.name);
            progress.set_message(format!("repairing {}", backed_up.table.name));
            if let Some(finding) = finding.filter(|finding| finding.differs()) {
                let may_delete = finding.only_in_backup.count > 0;
                repair_table(connection, &backed_up, may_delete, &mut repaired, progress).await?;
            }
            let copy =
                async |connection: &mut Connection| sql::copy_next(connection, &backed_up).await;
            while run_step(connection, copy).await?.is_some() {
                progress.tick();
            }
        }
        sql::reconcile(connection, &app.config).await?;
        Ok(repaired)
    }
}

async fn repair_table(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    may_delete: bool,
    repaired: &mut Repaired,
    progress: &ProgressBar,
) -> Result<(), DbError> {
    let mut previous = None;
    while let Some(range) = backed_up.next_range(connection, previous).await? {
        let step = async |connection: &mut Connection| {
            sql::repair_range(connection, backed_up, range, may_delete).await
        };
        let repaired_here = run_step(connection, step).await?;
        repaired.added += repaired_here.only_in_feed.len() as u64;
        repaired.corrected += repaired_here.changed.len() as u64;
        repaired.deleted += repaired_here.only_in_backup.len() as u64;
        progress.inc(repaired_here.rows);
        previous = Some(range);
    }
    Ok(())
}
