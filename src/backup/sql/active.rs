//! The backup as a feed transaction sees it.

use std::collections::HashMap;

use super::{BackedUpTable, BackupLayout, history, losses, restore, source};
use crate::catalog::Table;
use crate::db::{Connection, DbError};
use crate::feed::Record;
use crate::store::Backup;

/// By feed table. Empty while the backup is off.
#[derive(Default)]
pub struct ActiveBackup(HashMap<String, BackedUpTable>);

impl ActiveBackup {
    pub fn of(layout: &BackupLayout) -> Self {
        let tables = layout.backed_up_tables.iter().filter(|_| layout.is_on());
        Self(tables.map(|backed_up| (backed_up.table.name.clone(), backed_up.clone())).collect())
    }
}

impl Backup for ActiveBackup {
    async fn restore_lost(
        &self,
        connection: &mut Connection,
        table: &Table,
        missing: &[i64],
    ) -> Result<Vec<i64>, DbError> {
        let Some(backed_up) = self.0.get(&table.name).filter(|_| !missing.is_empty()) else {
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
        if !self.0.values().any(|backed_up| backed_up.keeps_history) {
            return Ok(());
        }
        source::mark_as_feed(connection, is_feed).await
    }

    async fn record_late(
        &self,
        connection: &mut Connection,
        table: &Table,
        outdated: &[&Record],
    ) -> Result<(), DbError> {
        let Some(backed_up) = self.0.get(&table.name).filter(|it| it.keeps_history) else {
            return Ok(());
        };
        history::record_late(connection, backed_up, table, outdated).await
    }
}
