//! Makes the backup equal to the feed tables, in two steps so that the operator can be asked.

use indicatif::ProgressBar;
use serde::Serialize;

use super::verify::{self, Finding};
use super::{BackupError, chosen, patiently};
use crate::app::App;
use crate::db::backup::{self, Mirror};
use crate::db::{Connection, DbError, setup};

pub struct Repair {
    mirrors: Vec<Mirror>,
    findings: Vec<Finding>,
}

#[derive(Debug, Default, Serialize)]
pub struct Repaired {
    pub added: u64,
    pub corrected: u64,
    pub deleted: u64,
}

impl Repair {
    /// Puts back missing tables and triggers, and finds the rows that differ.
    pub async fn prepare(
        app: &App,
        tables: &[String],
        progress: &ProgressBar,
    ) -> Result<Self, BackupError> {
        let connection = &mut app.database.connect().await?;
        setup::create_missing(connection).await?;
        if backup::restore::is_under_way(connection).await? {
            return Err(BackupError::Restoring);
        }
        let survey = backup::follow_and_survey(connection, &app.config).await?;
        if !survey.is_on() {
            return Err(BackupError::Off);
        }
        let mirrors = chosen(&survey, tables)?;
        let findings = verify::compare(connection, &mirrors, 0, progress).await?.findings;
        Ok(Self { mirrors: mirrors.into_iter().cloned().collect(), findings })
    }

    /// The tables from whose backup rows would be deleted, and how many.
    pub fn deletions(&self) -> Vec<(&str, u64)> {
        let counts = self.findings.iter().map(|it| (it.table.as_str(), it.only_in_backup.count));
        counts.filter(|(_, count)| *count > 0).collect()
    }

    pub async fn run(self, app: &App, progress: &ProgressBar) -> Result<Repaired, BackupError> {
        let connection = &mut app.database.connect().await?;
        let mut repaired = Repaired::default();
        for mut mirror in self.mirrors {
            let finding = self.findings.iter().find(|it| it.table == mirror.table.name);
            progress.set_message(format!("repairing {}", mirror.table.name));
            if let Some(finding) = finding.filter(|finding| finding.differs()) {
                let may_delete = finding.only_in_backup.count > 0;
                mend(connection, &mirror, may_delete, &mut repaired, progress).await?;
            }
            while patiently(connection, async |it| backup::copy_next(it, &mut mirror).await)
                .await?
                .is_some()
            {
                progress.tick();
            }
        }
        backup::follow(connection, &app.config).await?;
        Ok(repaired)
    }
}

async fn mend(
    connection: &mut Connection,
    mirror: &Mirror,
    may_delete: bool,
    repaired: &mut Repaired,
    progress: &ProgressBar,
) -> Result<(), DbError> {
    let mut previous = None;
    while let Some(span) = mirror.next_span(connection, previous).await? {
        let step = async |it: &mut Connection| backup::mend(it, mirror, span, may_delete).await;
        let mended = patiently(connection, step).await?;
        repaired.added += mended.only_in_feed.len() as u64;
        repaired.corrected += mended.changed.len() as u64;
        repaired.deleted += mended.only_in_backup.len() as u64;
        progress.inc(mended.rows);
        previous = Some(span);
    }
    Ok(())
}
