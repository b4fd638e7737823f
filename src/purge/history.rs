//! `retention.history_after`: scans the history tables in the order of recording.
//!
//! That is also the order of age, so most rounds read only what has come of age since the last one.
//! A clock that was wrong breaks the order, so one round a day reads everything.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::Purge;
use super::hold::{self, Hold};
use super::scan::{Due, Scan, Times};
use crate::backup::{self, BackedUpTable, BackupLayout, Expiry};
use crate::config::Config;
use crate::db::{Connection, DbError};

const FULL_SCAN_INTERVAL: Duration = Duration::from_hours(24);

/// What one round leaves for the next.
#[derive(Clone, Default)]
pub struct Progress {
    full_scan_at: Option<Instant>,
    /// By table, the `history_id` before the last range that had old versions.
    resume_after: HashMap<String, Option<i64>>,
}

pub struct HistoryScan {
    pub progress: Progress,
    expiry: Expiry,
    is_full: bool,
    /// The tables that are left, the current one last.
    tables: Vec<BackedUpTable>,
    /// Where the current table's next range begins, or `None` at its end.
    next: Option<Option<i64>>,
}

impl HistoryScan {
    pub async fn start(
        connection: &mut Connection,
        config: &Config,
        Times { now, cutoff }: Times,
        progress: &Progress,
    ) -> Result<Self, Hold> {
        if backup::foreign(connection, config).await?.is_some() {
            return Err(Hold::ForeignBackup);
        }
        let mut tables = BackupLayout::read(connection, config).await?.backed_up_tables;
        tables.retain(BackedUpTable::has_own_history);
        let is_full = progress.full_scan_at.is_none_or(|at| at.elapsed() > FULL_SCAN_INTERVAL);
        let progress = match is_full {
            true => Progress { full_scan_at: Some(Instant::now()), ..Progress::default() },
            false => progress.clone(),
        };
        let expiry = Expiry::new(config, now, cutoff);
        let mut scan = Self { progress, expiry, is_full, tables, next: None };
        scan.begin_table();
        Ok(scan)
    }

    /// The conditions that are checked once in a round.
    pub async fn check(&self, connection: &mut Connection) -> Result<(), Hold> {
        let tables = Vec::from_iter(self.tables.iter().map(BackedUpTable::history_name));
        hold::check_foreign_keys(connection, Purge::History, &tables).await
    }

    pub fn advice(&self) -> Vec<String> {
        let advice = "no table has history, so retention.history_after has no effect";
        self.tables.is_empty().then(|| advice.to_owned()).into_iter().collect()
    }

    fn begin_table(&mut self) {
        let resume_after = |it: &BackedUpTable| self.progress.resume_after.get(&it.table.name);
        self.next = self.tables.last().map(|it| resume_after(it).copied().flatten());
    }
}

impl Scan for HistoryScan {
    async fn next(&mut self, connection: &mut Connection) -> Result<Option<Due>, DbError> {
        if self.next.is_none() {
            self.tables.pop();
            self.begin_table();
        }
        let (Some(backed_up), Some(after)) = (self.tables.last(), self.next) else {
            return Ok(None);
        };
        let found = self.expiry.find(connection, backed_up, after).await?;
        if found.has_old_versions {
            self.progress.resume_after.insert(backed_up.table.name.clone(), after);
        }
        self.next = found.last.filter(|_| self.is_full || found.has_old_versions).map(Some);
        let table = format!("{}_history", backed_up.table.name);
        Ok(Some(Due { table, ids: found.expired, orphans: 0 }))
    }

    async fn remove(&self, connection: &mut Connection, ids: &[i64]) -> Result<u64, DbError> {
        let Some(backed_up) = self.tables.last() else { return Ok(0) };
        self.expiry.remove(connection, backed_up, ids).await
    }
}
