//! The backup as a feed transaction sees it.

use std::collections::HashMap;

use jiff::tz::TimeZone;

use super::{BackedUpTable, BackupLayout, history, losses, restore, source};
use crate::catalog::Table;
use crate::db::{Connection, DbError};
use crate::feed::Record;
use crate::store::Backup;

pub struct ActiveBackup {
    /// By feed table. Empty while the backup is off.
    tables: HashMap<String, BackedUpTable>,
    zone: TimeZone,
}

impl ActiveBackup {
    pub fn of(layout: &BackupLayout, zone: &TimeZone) -> Self {
        let tables = layout.backed_up_tables.iter().filter(|_| layout.is_on());
        let tables = tables.map(|backed_up| (backed_up.table.name.clone(), backed_up.clone()));
        Self { tables: tables.collect(), zone: zone.clone() }
    }
}

impl Backup for ActiveBackup {
    async fn restore_lost(
        &self,
        connection: &mut Connection,
        table: &Table,
        missing: &[i64],
    ) -> Result<Vec<i64>, DbError> {
        let Some(backed_up) = self.tables.get(&table.name).filter(|_| !missing.is_empty()) else {
            return Ok(Vec::new());
        };
        losses::record_if_emptied(connection, backed_up).await?;
        restore::lost_rows(connection, backed_up, missing).await
    }

    async fn mark_as_feed(
        &self,
        connection: &mut Connection,
        is_feed: bool,
    ) -> Result<(), DbError> {
        if !self.tables.values().any(|backed_up| backed_up.keeps_history) {
            return Ok(());
        }
        source::mark_as_feed(connection, is_feed).await
    }

    async fn record_late(
        &self,
        connection: &mut Connection,
        table: &Table,
        outdated: &[&Record],
        is_from_inbox: bool,
    ) -> Result<(), DbError> {
        let Some(backed_up) = self.tables.get(&table.name).filter(|it| it.keeps_history) else {
            return Ok(());
        };
        if is_from_inbox || outdated.is_empty() {
            return history::record_late(connection, backed_up, table, outdated).await;
        }
        let covered = history::covered(connection, backed_up, outdated, &self.zone).await?;
        history::record_late(connection, backed_up, table, &covered).await
    }
}
