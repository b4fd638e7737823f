//! Decides what follows when a job fails: try it again, split it, or set its file aside.

use std::time::{Duration, Instant};

use super::{WorkError, Worker};
use crate::db::DbError;
use crate::health::Part;
use crate::ingest::loader::{Job, LoadError};
use crate::ingest::queue::Entry;
use crate::store::WriteOptions;

/// Applies after a lock has outlasted the usual wait. It is longer than the pause between retries,
/// so that no other file waits for the same lock.
const SKIP_LOCK_WAITS_FOR: Duration = Duration::from_secs(30);

impl Worker<'_> {
    pub(super) async fn work_on(&mut self, job: Job) -> Result<(), WorkError> {
        let Some(entries) = self.queue.claim(job.sources().iter().map(|it| it.position).collect())
        else {
            self.jobs.put_back(&job);
            return Ok(());
        };
        if let [entry] = &entries[..]
            && let Some(cause) = self.set_aside.take_repeated_loss(&entry.file.name)
        {
            self.put_aside(entry, cause);
            self.set_aside.searched(entry.row, None);
            // Now, because the next file may end the connection too.
            return Ok(self.commit_set_aside().await?);
        }
        let (started, options) = (Instant::now(), self.options_for(false));
        match self.attempt(&job, &entries, options).await {
            Ok(()) => Ok(()),
            Err(WorkError::Write(error)) if error.ends_connection() => {
                self.set_aside.connection_lost(&entries, error.cause());
                Err(WorkError::Write(error))
            }
            Err(WorkError::Write(error)) if self.is_lasting(&error, options, started) => {
                // A lock that was not waited for may have been a brief one.
                if !options.skips_lock_waits {
                    self.note_lock(&error);
                }
                if self.jobs.split(&job) {
                    self.queue.unclaim();
                } else {
                    self.put_aside(&entries[0], error.cause());
                }
                Ok(())
            }
            Err(WorkError::Write(error) | WorkError::Load(error)) => {
                self.queue.unclaim();
                self.try_again(&job, error, started).await
            }
            Err(error) => Err(error),
        }
    }

    /// Whether trying the same files again at once would be of no use.
    fn is_lasting(&self, error: &LoadError, options: WriteOptions, started: Instant) -> bool {
        match error {
            LoadError::CatalogChanged => false,
            LoadError::Database(DbError::Conflict(_)) => {
                let waited = self.held_up_since.unwrap_or(started).elapsed();
                options.skips_lock_waits || waited >= self.loader.connection.lock_wait()
            }
            _ => true,
        }
    }

    pub(super) fn note_lock(&mut self, error: &LoadError) {
        if matches!(error, LoadError::Database(DbError::Conflict(_))) {
            self.skips_lock_waits_until = Instant::now() + SKIP_LOCK_WAITS_FOR;
        }
    }

    fn put_aside(&mut self, entry: &Entry, cause: String) {
        self.queue.set_claimed_aside();
        self.unmarked.push(entry.row);
        self.set_aside.failed(entry, cause, &self.app.health);
        self.clear_stall();
    }

    async fn try_again(
        &mut self,
        job: &Job,
        error: LoadError,
        started: Instant,
    ) -> Result<(), WorkError> {
        if matches!(error, LoadError::Paused) {
            self.jobs.put_back(job);
            return self.wait_for_resume().await;
        }
        if !self.jobs.try_again(job, &error) {
            return Err(error.into());
        }
        tracing::debug!("trying a batch again: {error}");
        // A short wait for a lock is routine, but a long one explains stale scores.
        if matches!(error, LoadError::Database(DbError::Conflict(_)))
            && self.held_up_since.get_or_insert(started).elapsed()
                > self.app.config.database.timeout
        {
            self.app.health.fail(Part::Loading, error.to_string());
        }
        Ok(())
    }

    pub(super) async fn wait_for_resume(&mut self) -> Result<(), WorkError> {
        self.clear_stall();
        Ok(self.loader.wait_for_resume(self.stop).await?)
    }

    pub(super) fn options_for(&self, is_set_aside: bool) -> WriteOptions {
        WriteOptions {
            is_from_inbox: true,
            skips_lock_waits: is_set_aside || Instant::now() < self.skips_lock_waits_until,
            trusts_known_locks: !is_set_aside,
            ..WriteOptions::default()
        }
    }

    pub(super) fn clear_stall(&mut self) {
        self.held_up_since = None;
        self.app.health.recover(Part::Loading);
    }
}
