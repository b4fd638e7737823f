//! Compares the backup with the feed tables, changing nothing.

use indicatif::ProgressBar;
use serde::Serialize;

use super::{BackupError, lost_and_standing};
use crate::app::App;
use crate::db::backup::{Mirror, Survey};
use crate::db::live_schema::LiveColumn;
use crate::db::{Connection, DbError};

#[derive(Debug, Default, Serialize)]
pub struct Verdict {
    pub equal: bool,
    pub tables: usize,
    pub rows: u64,
    /// The tables that differ, or that have something else worth knowing.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Default, Serialize)]
pub struct Finding {
    pub table: String,
    pub rows: u64,
    pub backup_table_missing: bool,
    pub feed_table_missing: bool,
    pub only_in_feed: Ids,
    pub only_in_backup: Ids,
    pub different: Ids,
    pub triggers_out_of_date: bool,
    pub copy_unfinished: bool,
    pub columns_only_in_backup: Vec<String>,
}

/// How many rows there are of some kind, and the first of them.
#[derive(Debug, Default, Serialize)]
pub struct Ids {
    pub count: u64,
    pub ids: Vec<i64>,
}

impl Ids {
    fn add(&mut self, more: Vec<i64>, most: usize) {
        self.count += more.len() as u64;
        self.ids.extend(more.into_iter().take(most.saturating_sub(self.ids.len())));
    }
}

impl Finding {
    pub fn differs(&self) -> bool {
        let rows = [&self.only_in_feed, &self.only_in_backup, &self.different];
        self.backup_table_missing || rows.iter().any(|ids| ids.count > 0)
    }

    fn is_remarkable(&self) -> bool {
        self.differs()
            || self.triggers_out_of_date
            || self.copy_unfinished
            || !self.columns_only_in_backup.is_empty()
    }
}

/// Names at most `most_ids` rows of each kind in a table, and counts them all.
pub async fn verify(
    app: &App,
    tables: &[String],
    most_ids: usize,
    progress: &ProgressBar,
) -> Result<Verdict, BackupError> {
    let connection = &mut app.database.connect().await?;
    let survey = Survey::read(connection, &app.config).await?;
    if !survey.is_on() && app.config.backup.is_none() {
        return Err(BackupError::Off);
    }
    if !survey.mirrors.iter().any(Mirror::has_backup) {
        return Err(BackupError::Empty);
    }
    let (lost, mirrors) = lost_and_standing(&survey, tables)?;
    let mut verdict = compare(connection, &mirrors, most_ids, progress).await?;
    verdict.equal &= lost.is_empty();
    let finding = |table| Finding { table, feed_table_missing: true, ..Finding::default() };
    verdict.findings.extend(lost.into_iter().map(finding));
    Ok(verdict)
}

pub(super) async fn compare(
    connection: &mut Connection,
    mirrors: &[&Mirror],
    most_ids: usize,
    progress: &ProgressBar,
) -> Result<Verdict, DbError> {
    let mut verdict = Verdict { equal: true, tables: mirrors.len(), ..Verdict::default() };
    for mirror in mirrors {
        progress.set_message(format!("comparing {}", mirror.table.name));
        let name = |column: &LiveColumn| column.name.clone();
        let mut finding = Finding {
            table: mirror.table.name.clone(),
            backup_table_missing: !mirror.has_backup(),
            triggers_out_of_date: !mirror.is_followed(),
            copy_unfinished: mirror.is_copying(),
            columns_only_in_backup: mirror.columns_only_in_backup().into_iter().map(name).collect(),
            ..Finding::default()
        };
        let mut previous = None;
        while mirror.has_backup()
            && let Some(span) = mirror.next_span(connection, previous).await?
        {
            let found = mirror.compare(connection, span).await?;
            progress.inc(found.rows);
            finding.rows += found.rows;
            finding.only_in_feed.add(found.only_in_feed, most_ids);
            finding.only_in_backup.add(found.only_in_backup, most_ids);
            finding.different.add(found.changed, most_ids);
            previous = Some(span);
        }
        verdict.rows += finding.rows;
        verdict.equal &= !finding.differs();
        verdict.findings.extend(finding.is_remarkable().then_some(finding));
    }
    Ok(verdict)
}
