//! Transactions that cannot be left open, and retrying those that lose a conflict.

use std::time::{Duration, Instant};

use super::{Connection, DbError, Engine, writer_lock};

/// SQLite's waiting writers poll, and need a gap this long to get in.
const SQLITE_YIELD: Duration = Duration::from_millis(10);

impl Connection {
    /// Runs `work` in a transaction. Commits if it succeeds, and rolls back if it fails.
    pub async fn transaction<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Self) -> Result<T, DbError>,
    ) -> Result<T, DbError> {
        let begun = self.begin_with("SELECT 1").await;
        self.or_roll_back(begun).await?;
        let outcome = work(self).await;
        self.finish(outcome).await
    }

    /// Like [`Self::transaction`], while holding the writer lock. Fails with a conflict if another
    /// writer holds the lock for too long.
    pub async fn with_writer_lock<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Self) -> Result<T, DbError>,
    ) -> Result<T, DbError> {
        writer_lock::take(self).await?;
        let outcome = work(self).await;
        self.finish(outcome).await
    }

    /// Runs `work` in a transaction that is always rolled back.
    pub async fn dry_run<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Self) -> Result<T, DbError>,
    ) -> Result<T, DbError> {
        let outcome = match self.begin_with("SELECT 1").await {
            Ok(_) => work(self).await,
            Err(error) => Err(error),
        };
        self.roll_back().await;
        outcome
    }

    /// Runs `read` on the database as it is at one moment. It holds up no writer.
    pub async fn snapshot<T>(
        &mut self,
        read: impl AsyncFnOnce(&mut Self) -> Result<T, DbError>,
    ) -> Result<T, DbError> {
        let outcome = match self.begin_snapshot().await {
            Ok(()) => read(self).await,
            Err(error) => Err(error),
        };
        self.roll_back().await;
        outcome
    }

    async fn finish<T>(&mut self, outcome: Result<T, DbError>) -> Result<T, DbError> {
        let value = self.or_roll_back(outcome).await?;
        self.commit().await.map(|()| value)
    }

    /// Runs `work` again after each deadlock or lock wait timeout.
    ///
    /// It is cloned for each attempt because the compiler cannot show that `AsyncFnMut` is `Send`.
    pub async fn retry_on_conflict<T>(
        &mut self,
        work: impl AsyncFnOnce(&mut Self) -> Result<T, DbError> + Clone,
    ) -> Result<T, DbError> {
        self.retry_on_conflict_while(|_, _| true, work).await
    }

    /// Like [`Self::retry_on_conflict`], but first passes each conflict and the elapsed time to
    /// `should_retry`, which can report a long wait or give up.
    pub async fn retry_on_conflict_while<T>(
        &mut self,
        mut should_retry: impl FnMut(&DbError, Duration) -> bool,
        work: impl AsyncFnOnce(&mut Self) -> Result<T, DbError> + Clone,
    ) -> Result<T, DbError> {
        let started = Instant::now();
        loop {
            match work.clone()(self).await {
                Err(error) if error.is_conflict() && should_retry(&error, started.elapsed()) => {}
                outcome => return outcome,
            }
        }
    }

    /// Call it between the transactions of a long command, so that the live feed gets the lock.
    pub async fn yield_to_writers(&mut self) {
        if self.engine() == Engine::Sqlite {
            tokio::time::sleep(SQLITE_YIELD).await;
        }
    }
}
