//! One round of a purge: removes what its scan finds, in slices between the feed's batches.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::time::sleep;

use super::hold::{self, Hold};
use super::scan::Scan;
use super::{Purge, summary};
use crate::app::App;
use crate::db::throttle::Throttle;
use crate::db::{Connection, DbError, writer_lock};
use crate::store::shorten_lock_waits;
use crate::util::periodic::Periodic;

/// How long a slice should delete for. A goal may have to wait that long, and for the commit.
const SLICE_TIME: Duration = Duration::from_millis(50);
const MIN_SLICE_ROWS: usize = 25;
/// From 1,000 on, MariaDB turns an IN list into a slower subquery.
const MAX_SLICE_ROWS: usize = 999;

pub struct Round<'a> {
    pub app: &'a App,
    pub purge: Purge,
    pub connection: Connection,
    periodic: &'a mut Periodic,
    /// The scan knows the tables as they were at this count.
    schema_changes: i64,
    slice_rows: usize,
    /// Lowered if the server limits the size of a transaction.
    max_slice_rows: usize,
    removed: u64,
}

impl<'a> Round<'a> {
    pub fn new(
        app: &'a App,
        purge: Purge,
        connection: Connection,
        periodic: &'a mut Periodic,
    ) -> Self {
        Self {
            app,
            purge,
            connection,
            periodic,
            schema_changes: 0,
            slice_rows: 4 * MIN_SLICE_ROWS,
            max_slice_rows: MAX_SLICE_ROWS,
            removed: 0,
        }
    }

    /// Waits until the files that have arrived by now are loaded. Call it before starting the scan.
    pub async fn begin(&mut self) -> Result<(), Hold> {
        let began = Timestamp::now();
        loop {
            self.check().await?;
            match hold::check_inbox(self.app, began).await {
                Ok(()) => break,
                Err(hold) => self.wait_out(hold).await?,
            }
        }
        self.schema_changes = writer_lock::peek(&mut self.connection).await?.schema_changes;
        Ok(())
    }

    /// Returns how long the search for rows took.
    pub async fn run(&mut self, scan: &mut impl Scan) -> Result<Duration, Hold> {
        summary::set_waiting(&mut self.connection, self.purge, None).await?;
        let mut reading = Duration::ZERO;
        loop {
            let started = Instant::now();
            let Some(due) = scan.next(&mut self.connection).await? else { break };
            reading += started.elapsed();
            sleep(started.elapsed()).await;
            self.remove(scan, &due.ids).await?;
        }
        summary::set_finished(&mut self.connection, self.purge).await?;
        if self.removed > 0 {
            tracing::info!(rows = self.removed, "retention purged old {}", self.purge.as_str());
        }
        Ok(reading)
    }

    /// Shows `hold` in the status.
    pub async fn report(&mut self, hold: &Hold) {
        if let Err(error) = summary::set_waiting(&mut self.connection, self.purge, Some(hold)).await
        {
            tracing::debug!("the status cannot say why the purge waits: {error}");
        }
    }

    async fn remove(&mut self, scan: &impl Scan, mut ids: &[i64]) -> Result<(), Hold> {
        while !ids.is_empty() {
            let (slice, rest) = ids.split_at(self.slice_rows.min(ids.len()));
            let started = Instant::now();
            match self.commit_slice(scan, slice).await {
                Ok(rows) => {
                    (ids, self.removed) = (rest, self.removed + rows);
                    self.periodic.made_progress();
                    sleep(started.elapsed()).await;
                    self.connection.yield_to_writers().await;
                }
                Err(Hold::Database(DbError::TooLarge { .. })) if slice.len() > 1 => {
                    (self.slice_rows, self.max_slice_rows) = (slice.len() / 2, slice.len() / 2);
                }
                Err(hold) => self.wait_out(hold).await?,
            }
        }
        Ok(())
    }

    async fn commit_slice(&mut self, scan: &impl Scan, ids: &[i64]) -> Result<u64, Hold> {
        let lock = writer_lock::take(&mut self.connection).await?;
        let removed = match lock.schema_changes == self.schema_changes {
            true => self.delete(scan, ids).await,
            false => Err(DbError::SchemaChanged.into()),
        };
        let committed = match self.connection.or_roll_back(removed).await {
            Ok(rows) => self.connection.commit().await.map(|()| rows).map_err(Hold::from),
            held => held,
        };
        let restored = shorten_lock_waits(&mut self.connection, false).await;
        committed.and_then(|rows| Ok(restored.map(|()| rows)?))
    }

    async fn delete(&mut self, scan: &impl Scan, ids: &[i64]) -> Result<u64, Hold> {
        // The feed waits for this transaction, so it must not wait for a site's locks.
        shorten_lock_waits(&mut self.connection, true).await?;
        self.check().await?;
        let started = Instant::now();
        let rows = scan.remove(&mut self.connection, ids).await?;
        self.slice_rows =
            next_slice_rows(self.slice_rows, ids.len(), started.elapsed()).min(self.max_slice_rows);
        summary::add_removed(&mut self.connection, self.purge, rows).await?;
        Ok(rows)
    }

    async fn check(&mut self) -> Result<(), Hold> {
        hold::check_node(self.app, &mut self.connection, self.purge).await?;
        hold::check_database(&mut self.connection, self.purge).await
    }

    /// Waits after a hold that is routine under load, so that the round keeps its place. Any other
    /// hold ends the round.
    async fn wait_out(&mut self, hold: Hold) -> Result<(), Hold> {
        if !matches!(hold, Hold::Throttle(Throttle::Backlog) | Hold::Database(DbError::Conflict(_)))
        {
            return Err(hold);
        }
        self.report(&hold).await;
        self.periodic.rest(Err(hold)).await;
        Ok(())
    }
}

/// The rows that fit into [`SLICE_TIME`], if `rows` took `took`. The `limit` at most doubles.
fn next_slice_rows(limit: usize, rows: usize, took: Duration) -> usize {
    let fitting = (rows as f64 * SLICE_TIME.div_duration_f64(took)) as usize;
    // A slice that was not full and was quick says nothing against the limit.
    let least = if took < SLICE_TIME { limit } else { MIN_SLICE_ROWS };
    fitting.min(2 * limit).max(least)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_shrinks_at_once_and_grows_by_steps() {
        let next = |rows, ms| next_slice_rows(400, rows, Duration::from_millis(ms));
        assert_eq!([next(400, 200), next(400, 9000)], [100, MIN_SLICE_ROWS]);
        assert_eq!([next(400, 0), next(400, 40), next(3, 10)], [800, 500, 400]);
    }
}
