//! Runs a table's write statements so that none takes long, whatever its triggers and locks.

use std::time::{Duration, Instant};

use super::fold::RowWrite;
use super::{LockWait, upsert};
use crate::catalog::Table;
use crate::db::{Connection, DbError};

/// Some 4,000 offers. Both servers take much smaller statements more slowly, and a larger one costs
/// several times its size in buffers.
const MAX_STATEMENT_BYTES: usize = 512 << 10;
/// A few rows. A customer's trigger can make each row so slow that a full statement would always
/// time out. So statements grow only as they prove quick.
const FIRST_STATEMENT_BYTES: usize = 1024;
const MAX_GROWTH: f64 = 16.0;
/// A statement should take no more than this part of the timeout.
const TIMEOUT_SHARE: u32 = 10;
/// A lock error that took this long was waited for.
const SLOW_LOCK_ERROR: Duration = Duration::from_millis(900);
/// Longer than the pause between two retries of a file that is set aside.
const INSERTS_BLOCKED_FOR: Duration = Duration::from_secs(20);

/// What one table's earlier statements have shown.
#[derive(Debug)]
pub(super) struct Pacing {
    statement_bytes: usize,
    /// When an insert last waited in vain for a lock, and the server's message. MySQL waits at
    /// least a second for a locked gap, which is too long to repeat for every file.
    blocked_insert: Option<(Instant, String)>,
}

impl Default for Pacing {
    fn default() -> Self {
        Self { statement_bytes: FIRST_STATEMENT_BYTES, blocked_insert: None }
    }
}

impl Pacing {
    /// `entries` are the statements for `feedkeeper_versions`.
    pub async fn execute(
        &mut self,
        connection: &mut Connection,
        table: &Table,
        writes: &[RowWrite<'_>],
        entries: impl Iterator<Item = String>,
        lock_wait: LockWait,
    ) -> Result<(), DbError> {
        if lock_wait == LockWait::Usual || writes.iter().all(|write| write.exists) {
            return self.execute_all(connection, table, writes, entries).await;
        }
        // Only the retries of files that are set aside find out whether the lock is still there.
        if let Some((at, message)) = &self.blocked_insert
            && lock_wait == LockWait::Avoid
            && at.elapsed() < INSERTS_BLOCKED_FOR
        {
            return Err(DbError::Conflict(message.clone()));
        }
        let started = Instant::now();
        let outcome = self.execute_all(connection, table, writes, entries).await;
        self.blocked_insert = match &outcome {
            Err(DbError::Conflict(message)) if started.elapsed() > SLOW_LOCK_ERROR => {
                Some((Instant::now(), message.clone()))
            }
            _ => None,
        };
        outcome
    }

    /// Builds each statement while the server executes the one before.
    async fn execute_all(
        &mut self,
        connection: &mut Connection,
        table: &Table,
        writes: &[RowWrite<'_>],
        mut entries: impl Iterator<Item = String>,
    ) -> Result<(), DbError> {
        let (limit, budget) = (connection.max_statement(), connection.timeout() / TIMEOUT_SHARE);
        let (engine, mut runs) = (connection.engine(), None);
        let mut build = |size: usize| {
            entries.next().map(|sql| (sql, false)).or_else(|| {
                let runs = runs.get_or_insert_with(|| upsert::runs(engine, table, writes));
                Some((runs.iter_mut().find_map(|run| run.next_sql(size.min(limit / 2)))?, true))
            })
        };
        let mut next = build(self.statement_bytes);
        while let Some((sql, is_paced)) = next {
            // The server would answer by closing the connection, which looks like an outage.
            if sql.len() + 16 > limit {
                return Err(DbError::Refused(format!(
                    "the record is larger than max_allowed_packet ({limit} bytes)"
                )));
            }
            let (started, size, executed) =
                (Instant::now(), self.statement_bytes, connection.execute(&sql));
            let (executed, built) = tokio::join!(biased; executed, async { build(size) });
            executed?;
            if is_paced {
                self.resize(sql.len(), started.elapsed(), budget);
            }
            next = built;
        }
        Ok(())
    }

    /// Sizes the next statement to take about `budget`, given that `bytes` took `took`.
    fn resize(&mut self, bytes: usize, took: Duration, budget: Duration) {
        let fitting = bytes as f64 * budget.div_duration_f64(took.max(Duration::from_micros(1)));
        let fitting = fitting.min(self.statement_bytes as f64 * MAX_GROWTH);
        self.statement_bytes = (fitting as usize).clamp(FIRST_STATEMENT_BYTES, MAX_STATEMENT_BYTES);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statements_grow_step_by_step_and_shrink_at_once() {
        let mut pacing = Pacing::default();
        let sizes = [1, 1, 1, 8000].map(|milliseconds| {
            let took = Duration::from_millis(milliseconds);
            pacing.resize(pacing.statement_bytes, took, Duration::from_secs(1));
            pacing.statement_bytes >> 10
        });
        assert_eq!(sizes, [16, 256, 512, 64]);
    }
}
