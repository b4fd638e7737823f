//! Keeps SQLite's write-ahead log small.
//!
//! SQLite starts the log again only at a moment when no reader uses it. While readers overlap and
//! writes go on, that moment never comes. So a writer that finds the log long waits for the readers.

use std::time::{Duration, Instant};

use super::Connection;
use crate::db::DbError;

/// Twice the length at which SQLite tries a checkpoint by itself.
const MAX_PAGES: i64 = 2000;
/// The file is cut to this size when the log starts again.
pub const MAX_WAL_BYTES: i64 = MAX_PAGES * 4096;
const MAX_WAIT: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(5);
/// Writers run for this many times as long as they have waited, before they wait again.
const RUN_PER_WAIT: u32 = 4;

/// What this process's writers remember of their last wait.
#[derive(Default)]
pub struct Wal {
    next_wait: Option<Instant>,
    /// The page at which a reader outlasted the wait. That reader is not waited for again.
    held_at: Option<i64>,
}

impl Connection {
    /// Call it before a write transaction, which then starts the log again.
    pub(super) async fn limit_wal(&mut self, wal: &mut Wal) -> Result<(), DbError> {
        let (_, pages, copied) = self.checkpoint("NOOP").await?;
        wal.held_at.take_if(|held_at| pages <= MAX_PAGES || *held_at != copied);
        let started = Instant::now();
        if pages <= MAX_PAGES || wal.held_at.is_some() || Some(started) < wal.next_wait {
            return Ok(());
        }
        while let (true, _, copied) = self.checkpoint("RESTART").await? {
            // The other writers of this process must not time out meanwhile.
            if started.elapsed() > MAX_WAIT.min(self.lock_wait() / 2) {
                tracing::debug!("a long read keeps SQLite's write-ahead log from starting again");
                wal.held_at = Some(copied);
                break;
            }
            tokio::time::sleep(POLL).await;
        }
        wal.next_wait = Some(Instant::now() + RUN_PER_WAIT * started.elapsed());
        Ok(())
    }

    /// Whether it was blocked, the pages in the log, and how many of them are in the database.
    async fn checkpoint(&mut self, mode: &str) -> Result<(bool, i64, i64), DbError> {
        self.one(&format!("PRAGMA wal_checkpoint({mode})")).await
    }
}
