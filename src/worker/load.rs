//! Loads the claimed files in one transaction, and sends each on to `Parsed/` or `Error/`.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::archiver::Move;
use super::{WorkError, Worker};
use crate::db::{DbError, saved_xml};
use crate::ingest::loader::{Failure, Job, LoadError, Stage, Staged};
use crate::ingest::queue::{Applied, AppliedBatch, Entry, QueueError, batches};
use crate::spool::Fingerprint;
use crate::store::LockWait;
use crate::util::task::blocking;
use crate::util::text::printable;

impl Worker<'_> {
    /// One transaction: the files' rows, the removal from `saved_xml`, and the record of both.
    pub(super) async fn load(
        &mut self,
        job: &Job,
        entries: &[Entry],
        lock_wait: LockWait,
    ) -> Result<(), WorkError> {
        let started = Instant::now();
        let latest = entries.iter().map(|entry| entry.file.arrived).max().unwrap_or_default();
        let checkpoint = self.checkpoint.next(latest);
        let mut transaction = self.loader.begin_job(job, lock_wait).await?;
        let mut written = transaction.write_job(job).await;
        if written.is_ok() {
            let rows: Vec<_> = entries.iter().map(|entry| entry.row).collect();
            let files = entries.iter().zip(&transaction.staged.fingerprints);
            let files: Vec<_> = files.map(|(it, read)| Applied::new(&it.file, read)).collect();
            let (node, files) = (&self.queue.node, serde_json::json!(files).to_string());
            match batches::record(transaction.connection(), node, &rows, checkpoint, &files).await {
                Ok(true) => {}
                Ok(false) => {
                    transaction.roll_back(Ok(())).await?;
                    return Err(QueueError::OutOfSync.into());
                }
                Err(error) => written = Err(Failure::new(Stage::Commit, error)),
            }
        }
        let staged = transaction.commit(written).await?;
        self.app.committed.notify_one();

        self.checkpoint.committed(checkpoint, latest);
        self.queue.finish_claimed();
        self.clear_stall();
        self.breaker.succeeded(&self.loader.context.catalog, &staged.tables);
        self.history.interrupted.retain(|name| entries.iter().all(|it| it.file.name != *name));
        self.report(entries, &staged, started.elapsed());
        let files = entries.iter().map(|entry| entry.file.clone()).zip(staged.fingerprints);
        let batch = AppliedBatch { number: checkpoint.batch, files: files.collect() };
        self.archiver.send(Move::Parsed(batch)).await;
        Ok(())
    }

    /// Sends the file to `Error/`, unless it has changed since it was `read` or is an unfinished
    /// upload. That is left to its writer.
    pub(super) async fn reject(
        &mut self,
        entry: &Entry,
        read: Option<Fingerprint>,
        error: &LoadError,
    ) -> Result<(), DbError> {
        let (spool, name) = (self.app.spool.clone(), entry.file.name.clone());
        let unchanged = blocking(move || {
            let now = spool.inbox_path(&name).metadata().ok().map(|it| Fingerprint::of(&it));
            read.filter(|read| Some(read) == now.as_ref() && !spool.is_being_written(&name))
        });
        let unchanged = unchanged.await;
        self.dequeue_one(entry).await?;
        let Some((fingerprint, fault)) = unchanged.zip(error.fault()) else {
            self.queue.forget(&entry.file.name);
            // It may have been closed while the queue still knew it.
            self.queue.request_rescan();
            return Ok(());
        };
        tracing::warn!(file = %printable(&entry.file.name), "moving to Error/: {fault}");
        self.app.metrics.files_failed.inc();
        let (file, reason) = (entry.file.clone(), fault.reason());
        self.archiver.send(Move::Damaged { file, fingerprint, reason }).await;
        Ok(())
    }

    pub(super) async fn forget(&mut self, entry: &Entry) -> Result<(), DbError> {
        self.dequeue_one(entry).await?;
        tracing::warn!(file = %printable(&entry.file.name), "a queued file is no longer in the inbox");
        self.queue.forget(&entry.file.name);
        Ok(())
    }

    async fn dequeue_one(&mut self, entry: &Entry) -> Result<(), DbError> {
        saved_xml::remove(&mut self.loader.connection, &self.queue.node, &[entry.row]).await?;
        self.queue.finish_claimed();
        self.history.interrupted.remove(&entry.file.name);
        Ok(())
    }

    fn report(&self, entries: &[Entry], staged: &Staged, took: Duration) {
        let (metrics, now) = (&self.app.metrics, Timestamp::now());
        metrics.files_parsed.inc_by(entries.len() as u64);
        metrics.records_read.inc_by(staged.records);
        metrics.records_written.inc_by(staged.written.rows);
        for (table, rows) in &staged.written.by_table {
            metrics.table_records_written.get_or_create(&[("table", table.clone())]).inc_by(*rows);
        }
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
