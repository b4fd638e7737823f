//! Tries a job, from the queue or of files that are set aside, and does what its outcome calls for.

use std::time::{Duration, Instant};

use super::{WorkError, Worker, source_set_aside};
use crate::health::Part;
use crate::ingest::import::queue_of;
use crate::ingest::loader::{Attempt, Failure, Job, Jobs, LoadError, Next, Stage};
use crate::ingest::queue::Entry;
use crate::spool::{FailingRecord, Fingerprint};
use crate::store::LockWait;

/// Applies after a lock has outlasted the usual wait. It is longer than the pause between retries,
/// so that no other file waits for the same lock.
const SKIP_LOCK_WAITS_FOR: Duration = Duration::from_secs(30);

impl Worker<'_> {
    pub(super) async fn work_on(&mut self, mut job: Job) -> Result<(), WorkError> {
        self.set_aside_untried(&mut job);
        let Some(entries) = self.queue.claim(job.sources().iter().map(|it| it.position)) else {
            self.jobs.put_back(&job);
            return Ok(());
        };
        if entries.is_empty() {
            return Ok(());
        }
        let skips_waits = Instant::now() < self.skips_lock_waits_until;
        let lock_wait = if skips_waits { LockWait::Avoid } else { LockWait::Usual };
        match self.attempt(&job, &entries, lock_wait).await? {
            Some(Next::Split) => self.jobs.split(&job),
            Some(Next::Retry | Next::WaitForResume) => self.jobs.put_back(&job),
            _ => {}
        }
        Ok(())
    }

    /// Tries the next files that are set aside, if any are due.
    pub(super) async fn retry_set_aside(&mut self) -> Result<(), WorkError> {
        let (app, files) = (self.app, &self.app.spool.set_aside);
        let mut entries = self.history.retries.due(files);
        if !entries.is_empty() && self.history.retries.begins_round() {
            self.loader.reconnect().await;
        }
        let sources = (1..).zip(&entries).map(|(at, entry)| source_set_aside(app, at, &entry.file));
        let mut sources: Vec<_> = sources.collect();
        if let [only] = &mut sources[..] {
            only.must_stream = true;
        }
        let Some(job) = Jobs::default().next(queue_of(&sources), &self.loader.context).await else {
            return Ok(());
        };
        entries.truncate(job.sources().len());
        if !self.queue.claim_set_aside(&entries) {
            return Ok(());
        }
        let started = Instant::now();
        let outcome = self.attempt(&job, &entries, LockWait::Skip).await;
        if !matches!(outcome, Ok(Some(Next::WaitForResume))) {
            self.history.retries.attempted(&entries, files, started.elapsed());
        }
        outcome.map(drop)
    }

    fn set_aside_untried(&mut self, job: &mut Job) {
        let Job::Batch { files, catalog } = job else { return };
        files.retain(|file| {
            let Some(cause) = self.breaker.cause_for(catalog, file) else { return true };
            if self.queue.claim([file.source.position].into_iter()).is_some() {
                self.queue.set_claimed_aside(cause, &FailingRecord::NotSearched);
            }
            false
        });
    }

    /// Loads the claimed files. If that fails, says what followed. No file is claimed afterwards.
    async fn attempt(
        &mut self,
        job: &Job,
        entries: &[Entry],
        lock_wait: LockWait,
    ) -> Result<Option<Next>, WorkError> {
        let (started, is_set_aside) =
            (Instant::now(), self.app.spool.set_aside.contains(&entries[0].file.name));
        let before = match job {
            // Taken first, so that a file which replaces a damaged one meanwhile is not blamed.
            Job::Streamed(source) => source.path.metadata().ok().map(|it| Fingerprint::of(&it)),
            Job::Batch { .. } => None,
        };
        let outcome = match self.crash_detector.fault_of(self.app, &entries[0].file.name) {
            Some(fault) => Err(Failure::new(Stage::Write, LoadError::Fault(fault.into())).into()),
            None => self.load(job, entries, lock_wait).await,
        };
        let failure = match outcome {
            Ok(()) => return Ok(None),
            Err(WorkError::Load(failure)) => failure,
            Err(error) => return Err(error),
        };
        let (name, held_up) = (&entries[0].file.name, self.held_up_since.unwrap_or(started));
        let next = failure.next(Attempt {
            can_split: job.can_split(),
            is_out_of_patience: failure.is_lasting_lock
                || held_up.elapsed() >= self.loader.connection.lock_wait(),
            has_lost_connection_before: is_set_aside || self.history.interrupted.contains(name),
        });
        // A lock that was avoided may have been a brief one.
        let is_given_up = matches!(next, Next::Split | Next::SetAside);
        if is_given_up && failure.error.is_conflict() && lock_wait != LockWait::Avoid {
            self.skips_lock_waits_until = Instant::now() + SKIP_LOCK_WAITS_FOR;
        }
        match next {
            Next::Retry if !is_set_aside => self.note_delay(&failure.error, started),
            Next::Retry | Next::Split => {}
            Next::WaitForResume => {
                self.queue.unclaim();
                self.clear_stall();
                self.loader.wait_for_resume(self.stop).await?;
            }
            Next::SetAside => self.set_aside(&entries[0], &failure),
            Next::Reject => self.reject(&entries[0], before, &failure.error).await?,
            Next::Forget => self.forget(&entries[0]).await?,
            Next::Reconnect if failure.stage == Stage::Write => {
                self.history.interrupted.extend(entries.iter().map(|it| it.file.name.clone()));
            }
            Next::Reconnect => {}
        }
        self.queue.unclaim();
        if next == Next::Reconnect || failure.error.ends_connection() {
            return Err(failure.into());
        }
        Ok(Some(next))
    }

    fn set_aside(&mut self, entry: &Entry, failure: &Failure) {
        let (files, cause) = (&self.app.spool.set_aside, failure.error.cause());
        if !files.contains(&entry.file.name) {
            self.history.retries.expect_file(files);
            self.history.interrupted.remove(&entry.file.name);
            failure.table.iter().for_each(|table| self.breaker.failed(table, &cause));
        }
        // The search for the record would end the connection too.
        let is_searchable = !failure.error.ends_connection();
        let record =
            if is_searchable { FailingRecord::NotSearched } else { FailingRecord::Unknown };
        self.queue.set_claimed_aside(&cause, &record);
        self.clear_stall();
    }

    /// A short wait for a lock is routine, but a long one explains stale scores.
    fn note_delay(&mut self, error: &LoadError, started: Instant) {
        tracing::debug!("trying a batch again: {error}");
        let timeout = self.app.config.database.timeout;
        if error.is_conflict() && self.held_up_since.get_or_insert(started).elapsed() > timeout {
            self.app.health.fail(Part::Loading, error.to_string());
        }
    }

    pub(super) fn clear_stall(&mut self) {
        self.held_up_since = None;
        self.app.health.recover(Part::Loading);
    }
}
