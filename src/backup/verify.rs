//! Compares the backup with the feed tables, changing nothing.

use indicatif::ProgressBar;
use serde::Serialize;

use super::BackupError;
use super::select::lost_and_existing;
use super::sql::{BackedUpTable, BackupLayout};
use crate::app::App;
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

/// A count of rows, and the ids of the first few.
#[derive(Debug, Default, Serialize)]
pub struct Ids {
    pub count: u64,
    pub ids: Vec<i64>,
}

impl Ids {
    fn add(&mut self, more: Vec<i64>, max_ids: usize) {
        self.count += more.len() as u64;
        self.ids.extend(more.into_iter().take(max_ids.saturating_sub(self.ids.len())));
    }
}

impl Finding {
    pub fn differs(&self) -> bool {
        let rows = [&self.only_in_feed, &self.only_in_backup, &self.different];
        self.backup_table_missing || rows.iter().any(|ids| ids.count > 0)
    }

    fn is_worth_reporting(&self) -> bool {
        self.differs()
            || self.triggers_out_of_date
            || self.copy_unfinished
            || !self.columns_only_in_backup.is_empty()
    }
}

/// Counts all differing rows, and lists at most `max_ids` of each kind for each table.
pub async fn verify(
    app: &App,
    tables: &[String],
    max_ids: usize,
    progress: &ProgressBar,
) -> Result<Verdict, BackupError> {
    let connection = &mut app.database.connect().await?;
    let layout = BackupLayout::read(connection, &app.config).await?;
    if !layout.is_on() && app.config.backup.is_none() {
        return Err(BackupError::Off);
    }
    if !layout.backed_up_tables.iter().any(BackedUpTable::has_backup) {
        return Err(BackupError::Empty);
    }
    let (lost, backed_up_tables) = lost_and_existing(&layout, tables)?;
    let mut verdict = compare(connection, &backed_up_tables, max_ids, progress).await?;
    verdict.equal &= lost.is_empty();
    let finding = |table| Finding { table, feed_table_missing: true, ..Finding::default() };
    verdict.findings.extend(lost.into_iter().map(finding));
    Ok(verdict)
}

pub(super) async fn compare(
    connection: &mut Connection,
    backed_up_tables: &[&BackedUpTable],
    max_ids: usize,
    progress: &ProgressBar,
) -> Result<Verdict, DbError> {
    let mut verdict = Verdict { equal: true, tables: backed_up_tables.len(), ..Verdict::default() };
    for backed_up in backed_up_tables {
        progress.set_message(format!("comparing {}", backed_up.table.name));
        let name = |column: &LiveColumn| column.name.clone();
        let mut finding = Finding {
            table: backed_up.table.name.clone(),
            backup_table_missing: !backed_up.has_backup(),
            triggers_out_of_date: !backed_up.has_current_triggers(),
            copy_unfinished: backed_up.is_copying(),
            columns_only_in_backup: backed_up
                .columns_only_in_backup()
                .into_iter()
                .map(name)
                .collect(),
            ..Finding::default()
        };
        let mut previous = None;
        while backed_up.has_backup()
            && let Some(range) = backed_up.next_range(connection, previous).await?
        {
            let found = backed_up.compare(connection, range).await?;
            progress.inc(found.rows);
            finding.rows += found.rows;
            finding.only_in_feed.add(found.only_in_feed, max_ids);
            finding.only_in_backup.add(found.only_in_backup, max_ids);
            finding.different.add(found.changed, max_ids);
            previous = Some(range);
        }
        verdict.rows += finding.rows;
        verdict.equal &= !finding.differs();
        verdict.findings.extend(finding.is_worth_reporting().then_some(finding));
    }
    Ok(verdict)
}
