//! Removes the entries of `feedkeeper_versions` whose rows a site has deleted.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{arrivals, shorten_lock_waits};
use crate::catalog::{Catalog, Table};
use crate::db::dialect::{list, name};
use crate::db::{Connection, DbError, losses};

/// A recent entry stays, so that undoing a wrong DELETE finds it.
const KEPT_FOR: Duration = Duration::from_hours(7 * 24);
const ROUND_INTERVAL: Duration = Duration::from_hours(24);
/// A step takes a few milliseconds, for which a push may have to wait.
const ENTRIES_PER_STEP: usize = super::IDS_PER_SELECT;
const STEP_INTERVAL: Duration = Duration::from_millis(50);
const RETRY_INTERVAL: Duration = Duration::from_mins(1);

/// Walks the entries in the order of their key, at the start and then once a day.
pub struct Sweep {
    /// The key of the last entry that was looked at.
    after: (String, i64),
    due: Instant,
}

impl Default for Sweep {
    fn default() -> Self {
        Self { after: (String::new(), i64::MAX), due: Instant::now() }
    }
}

impl Sweep {
    pub fn due(&self) -> Instant {
        self.due
    }

    /// Call it outside a transaction.
    pub async fn step_if_due(
        &mut self,
        connection: &mut Connection,
        catalog: &Catalog,
    ) -> Result<(), DbError> {
        if Instant::now() < self.due {
            return Ok(());
        }
        self.due = Instant::now() + RETRY_INTERVAL;
        // The feed waits for this, so it must not wait for a site's locks.
        shorten_lock_waits(connection, true).await?;
        let has_more = self.step(connection, catalog).await;
        shorten_lock_waits(connection, false).await?;
        self.due = Instant::now() + if has_more? { STEP_INTERVAL } else { ROUND_INTERVAL };
        Ok(())
    }

    async fn step(
        &mut self,
        connection: &mut Connection,
        catalog: &Catalog,
    ) -> Result<bool, DbError> {
        let (table, id) = (connection.text(&self.after.0), self.after.1);
        let sql = format!(
            "SELECT table_name, record_id, arrival FROM feedkeeper_versions \
             WHERE (table_name = {table} AND record_id > {id}) OR table_name > {table} \
             ORDER BY table_name, record_id LIMIT {ENTRIES_PER_STEP}"
        );
        let entries: Vec<(String, i64, Option<i64>)> = connection.all(&sql).await?;
        // The backup still has the rows of such a table.
        let lost = losses::active(connection).await?;
        let cutoff = (Timestamp::now() - KEPT_FOR).as_microsecond();
        for entries in entries.chunk_by(|one, next| one.0 == next.0) {
            let old = entries.iter().filter(|(.., arrival)| *arrival < Some(cutoff));
            let old: Vec<_> = old.map(|(_, id, _)| *id).collect();
            if let Some(table) = catalog.named(&entries[0].0)
                && lost.iter().all(|loss| loss.table != table.name)
                && !without_row(connection, table, &old).await?.is_empty()
            {
                let remove = async |connection: &mut Connection| {
                    let gone = without_row(connection, table, &old).await?;
                    arrivals::forget(connection, &table.name, &gone).await
                };
                connection.with_writer_lock(remove).await?;
            }
        }
        let last = entries.last().filter(|_| entries.len() == ENTRIES_PER_STEP);
        self.after = last.map_or(Self::default().after, |(table, id, _)| (table.clone(), *id));
        Ok(last.is_some())
    }
}

async fn without_row(
    connection: &mut Connection,
    table: &Table,
    ids: &[i64],
) -> Result<Vec<i64>, DbError> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let sql = format!("SELECT id FROM {} WHERE id IN ({})", name(&table.name), list(ids));
    let stored: HashSet<_> = connection.all::<i64>(&sql).await?.into_iter().collect();
    Ok(ids.iter().copied().filter(|id| !stored.contains(id)).collect())
}
