//! Loads the claimed files in one transaction, and sends each on to `Parsed/` or `Error/`.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::archiver::Move;
use super::{WorkError, Worker, upkeep};
use crate::db::{DbError, saved_xml};
use crate::feed::Fault;
use crate::ingest::loader::{Job, LoadError, Source, Staged};
use crate::ingest::queue::{Applied, AppliedBatch, Entry, QueueError, batches};
use crate::ingest::recovery::sql::DbCheckpoint;
use crate::spool::Fingerprint;
use crate::store::WriteOptions;
use crate::util::task::blocking;
use crate::util::text::printable;

impl Worker<'_> {
    /// Loads the claimed files, or rejects one that goes alone and is at fault.
    pub(super) async fn attempt(
        &mut self,
        job: &Job,
        entries: &[Entry],
        options: WriteOptions,
    ) -> Result<(), WorkError> {
        match (job, entries) {
            (Job::Streamed(source), [entry]) => {
                self.load_or_reject(job, source, entry, options).await?
            }
            _ => self.load(job, entries, options).await?,
        }
        entries.iter().for_each(|entry| self.set_aside.finished(entry, &self.app.health));
        Ok(())
    }

    async fn load_or_reject(
        &mut self,
        job: &Job,
        source: &Source,
        entry: &Entry,
        options: WriteOptions,
    ) -> Result<(), WorkError> {
        // Taken first, so that a file which replaces a damaged one meanwhile is not blamed for it.
        let fingerprint = match source.path.metadata() {
            Ok(metadata) => Fingerprint::of(&metadata),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return self.skip_missing(entry).await;
            }
            Err(error) => return Err(WorkError::Write(LoadError::unreadable(&source.path, error))),
        };
        if let Some(fault) = self.crash_detector.fault_of(self.app, &source.name) {
            return self.reject(entry, fingerprint, fault).await;
        }
        let outcome = self.load(job, std::slice::from_ref(entry), options).await;
        let (Err(WorkError::Load(error)) | Err(WorkError::Write(error))) = &outcome else {
            return outcome;
        };
        match error.fault() {
            _ if matches!(error, LoadError::Blocked(_)) => outcome,
            _ if error.is_missing_file() => self.skip_missing(entry).await,
            Some(_) if self.may_still_change(source, &fingerprint).await => {
                self.leave_to_its_writer(entry).await
            }
            Some(fault) => self.reject(entry, fingerprint, fault).await,
            None => outcome,
        }
    }

    /// Whether a file that failed has changed since it was `read`, or is an unfinished upload.
    async fn may_still_change(&mut self, source: &Source, read: &Fingerprint) -> bool {
        let (spool, source, read) = (self.app.spool.clone(), source.clone(), read.clone());
        let checking = blocking(move || {
            spool.is_being_written(&source.name)
                || source.path.metadata().is_ok_and(|now| Fingerprint::of(&now) != read)
        });
        self.loader.connection.keep_alive_during(checking).await
    }

    /// One transaction: the files' rows, the removal from `saved_xml`, and the record of both.
    async fn load(
        &mut self,
        job: &Job,
        entries: &[Entry],
        options: WriteOptions,
    ) -> Result<(), WorkError> {
        let started = Instant::now();
        let latest = entries.iter().map(|entry| entry.file.arrived).max().unwrap_or_default();
        let checkpoint = self.checkpoint.next(latest);
        self.loader.begin_job(job).await?;
        let staged = self.loader.write_job(job, options).await.map_err(WorkError::Write)?;
        let dequeued = self.dequeue(entries, &staged, checkpoint).await;
        self.loader.connection.or_roll_back(dequeued).await?;
        self.loader.commit(job, &staged).await.map_err(|error| match error {
            LoadError::Database(_) => WorkError::Load(error),
            _ => WorkError::Write(error),
        })?;
        self.app.committed.notify_one();
        self.unmarked.clear();

        self.checkpoint.committed(checkpoint, latest);
        self.queue.finish_claimed();
        self.clear_stall();
        self.report(entries, &staged, started.elapsed());
        let files = entries.iter().map(|entry| entry.file.clone()).zip(staged.fingerprints);
        self.send_to_archiver(Move::Parsed(AppliedBatch {
            number: checkpoint.batch,
            files: files.collect(),
        }))
        .await;
        Ok(())
    }

    async fn dequeue(
        &mut self,
        entries: &[Entry],
        staged: &Staged,
        checkpoint: DbCheckpoint,
    ) -> Result<(), WorkError> {
        let (connection, node) = (&mut self.loader.connection, &self.queue.node);
        upkeep::mark_set_aside(connection, node, &self.unmarked).await?;
        let rows: Vec<_> = entries.iter().map(|entry| entry.row).collect();
        let files = entries.iter().zip(&staged.fingerprints);
        let files: Vec<_> = files.map(|(it, read)| Applied::new(&it.file, read)).collect();
        let files = serde_json::json!(files).to_string();
        let was_in_sync = batches::record(connection, node, &rows, checkpoint, &files).await?;
        if was_in_sync { Ok(()) } else { Err(QueueError::OutOfSync.into()) }
    }

    async fn reject(
        &mut self,
        entry: &Entry,
        fingerprint: Fingerprint,
        fault: Fault,
    ) -> Result<(), WorkError> {
        self.dequeue_one(entry).await?;
        tracing::warn!(file = %printable(&entry.file.name), "moving to Error/: {fault}");
        self.app.metrics.files_failed.inc();
        self.send_to_archiver(Move::Damaged {
            file: entry.file.clone(),
            fingerprint,
            reason: fault.reason(),
        })
        .await;
        Ok(())
    }

    async fn skip_missing(&mut self, entry: &Entry) -> Result<(), WorkError> {
        self.dequeue_one(entry).await?;
        tracing::warn!(file = %printable(&entry.file.name), "a queued file is no longer in the inbox");
        self.queue.forget(&entry.file.name);
        Ok(())
    }

    /// For a file that was whole when it was queued, and is being written anew.
    async fn leave_to_its_writer(&mut self, entry: &Entry) -> Result<(), WorkError> {
        self.dequeue_one(entry).await?;
        self.queue.forget(&entry.file.name);
        // It may have been closed while the queue still knew it.
        self.queue.request_rescan();
        Ok(())
    }

    async fn dequeue_one(&mut self, entry: &Entry) -> Result<(), DbError> {
        saved_xml::remove(&mut self.loader.connection, &self.queue.node, &[entry.row]).await?;
        self.queue.finish_claimed();
        Ok(())
    }

    async fn send_to_archiver(&mut self, next_move: Move) {
        // The archiver outlives the worker. Should it miss a file, the next reconciliation finds it.
        let _ = self.loader.connection.keep_alive_during(self.archiver.send(next_move)).await;
    }

    fn report(&self, entries: &[Entry], staged: &Staged, took: Duration) {
        let (metrics, now) = (&self.app.metrics, Timestamp::now());
        metrics.files_parsed.inc_by(entries.len() as u64);
        metrics.records_read.inc_by(staged.records);
        metrics.records_written.inc_by(staged.written.rows);
        metrics.records_skipped.inc_by(staged.skipped.count());
        for entry in entries {
            metrics.lag.observe(now.duration_since(entry.file.arrived).as_secs_f64().max(0.0));
        }
        tracing::info!(
            files = entries.len(),
            records = staged.records,
            changed = staged.written.rows,
            waiting = self.queue.waiting(),
            ms = took.as_millis() as u64,
            "loaded {}",
            printable(entries.last().map_or("", |entry| &entry.file.name)),
        );
    }
}
