//! Makes the backup equal to the feed tables, in two steps so that the operator can be asked.

use indicatif::ProgressBar;
use serde::Serialize;

use super::claim::ensure_owned;
use super::select::{losses_in, lost_and_existing};
use super::sql::{self, BackedUpTable, BackupLayout};
use super::verify::{self, Finding};
use super::{BackupError, run_ranges, run_step};
use crate::app::App;
use crate::db::losses::Loss;
use crate::db::{Connection, setup};

pub struct Repair {
    /// As the operator named them.
    tables: Vec<String>,
    backed_up_tables: Vec<BackedUpTable>,
    findings: Vec<Finding>,
}

#[derive(Debug, Default, Serialize)]
pub struct Repaired {
    pub added: u64,
    pub corrected: u64,
    pub deleted: u64,
    /// Their alerts have ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub losses_accepted: Vec<Loss>,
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
        let layout = BackupLayout::read(connection, &app.config).await?;
        // The daemon may not have looked yet, and would report them after the repair.
        if layout.is_on() {
            for loss in sql::losses::find(connection, &layout, &[]).await? {
                sql::losses::record(connection, &layout, &loss).await?;
            }
        }
        let layout = sql::reconcile(connection, &app.config).await?;
        if !layout.is_on() {
            return Err(BackupError::Off);
        }
        let (_, backed_up_tables) = lost_and_existing(&layout, tables)?;
        let findings = verify::compare(connection, &backed_up_tables, 0, progress).await?.findings;
        let backed_up_tables = backed_up_tables.into_iter().cloned().collect();
        Ok(Self { tables: tables.to_vec(), backed_up_tables, findings })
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
                let step = async |connection: &mut Connection, range| {
                    sql::repair_range(connection, &backed_up, range, may_delete).await
                };
                let totals = run_ranges(connection, &backed_up, progress, step).await?;
                repaired.added += totals.only_in_feed;
                repaired.corrected += totals.changed;
                repaired.deleted += totals.only_in_backup;
            }
            let copy =
                async |connection: &mut Connection| sql::copy_next(connection, &backed_up).await;
            while run_step(connection, copy).await?.is_some() {
                progress.tick();
            }
        }
        let layout = sql::reconcile(connection, &app.config).await?;
        repaired.losses_accepted = losses_in(connection, &layout, &self.tables).await?;
        sql::losses::forget(connection, &layout, &repaired.losses_accepted).await?;
        Ok(repaired)
    }
}
