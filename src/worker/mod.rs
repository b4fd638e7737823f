//! Takes the waiting files through the database in arrival order, and hands them to the filer.

mod filer;
mod session;

use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use filer::Filing;
pub use session::run;

use crate::app::App;
use crate::db::{DbError, Ties, batches, saved_xml};
use crate::feed::Fault;
use crate::health::Part;
use crate::loader::{Job, Jobs, LoadError, Loader, Source, Staged};
use crate::queue::{Applied, AppliedBatch, Entry, Queue, QueueError};
use crate::spool::{Fingerprint, InboxFile};
use crate::statistics;
use crate::text::printable;

#[derive(Debug, thiserror::Error)]
enum WorkError {
    #[error(transparent)]
    Queue(#[from] QueueError),
    #[error(transparent)]
    Load(#[from] LoadError),
}

impl From<DbError> for WorkError {
    fn from(error: DbError) -> Self {
        Self::Load(error.into())
    }
}

struct Worker<'a> {
    app: &'a App,
    queue: &'a Queue,
    loader: Loader,
    jobs: Jobs,
    filer: mpsc::Sender<Filing>,
    stop: &'a CancellationToken,
}

impl Worker<'_> {
    async fn run(mut self) -> Result<(), WorkError> {
        let (app, queue) = (self.app, self.queue);
        let source = |place, file: &InboxFile| Source {
            place,
            name: file.name.clone(),
            path: app.spool.inbox_path(&file.name),
            must_go_alone: file.is_retry(),
        };
        while !self.stop.is_cancelled() {
            let connection = &mut self.loader.connection;
            let ask_again_in =
                statistics::offer_turn(app, connection, &queue.node, queue.waiting()).await?;
            let line = |place, most| queue.behind(place, most, source);
            match self.jobs.next(line, &self.loader.reading).await {
                Some(job) => self.work_on(job).await?,
                None => self.idle(ask_again_in).await?,
            }
        }
        Ok(())
    }

    async fn idle(&mut self, at_most: Duration) -> Result<(), DbError> {
        self.app.health.recover(Part::Loading);
        tokio::select! {
            () = self.queue.arrival() => {}
            () = self.stop.cancelled() => {}
            () = tokio::time::sleep(at_most.min(self.app.config.database.timeout / 3)) => {
                self.loader.look_around().await?;
            }
        }
        Ok(())
    }

    async fn work_on(&mut self, job: Job) -> Result<(), WorkError> {
        let Some(entries) = self.queue.claim(job.sources().iter().map(|it| it.place).collect())
        else {
            self.jobs.put_back(&job);
            return Ok(());
        };
        let error = match self.load(&job, &entries).await {
            Err(WorkError::Load(error)) => error,
            outcome => return outcome,
        };
        if let (Job::Alone(_), [entry]) = (&job, &entries[..]) {
            let metadata = self.app.spool.inbox_path(&entry.file.name).metadata();
            match (metadata, error.fault()) {
                (Ok(metadata), Some(fault)) => {
                    return self.reject(entry, Fingerprint::of(&metadata), fault).await;
                }
                (Err(missing), _) if missing.kind() == std::io::ErrorKind::NotFound => {
                    return self.pass_over(entry).await;
                }
                _ => {}
            }
        }
        self.queue.unclaim();
        if matches!(error, LoadError::Paused) {
            self.jobs.put_back(&job);
            self.app.health.recover(Part::Loading);
            return Ok(self.loader.wait_for_resume(self.stop).await?);
        }
        if !self.jobs.try_again(&job, &error) {
            return Err(error.into());
        }
        tracing::debug!("trying a batch again: {error}");
        Ok(())
    }

    /// One transaction: the files' rows, the removal from `saved_xml`, and the record of both.
    async fn load(&mut self, job: &Job, entries: &[Entry]) -> Result<(), WorkError> {
        let started = Instant::now();
        let is_retry = entries.iter().any(|entry| entry.file.is_retry());
        self.loader.rules.ties = if is_retry { Ties::lose() } else { Ties::Win };
        let staged = self.loader.stage(job).await?;
        let dequeued = self.dequeue(entries, &staged).await;
        self.loader.connection.or_roll_back(dequeued).await?;
        self.loader.commit(job, &staged).await?;

        self.queue.finish_claimed();
        self.app.health.recover(Part::Loading);
        self.report(entries, &staged, started.elapsed());
        let files = entries.iter().map(|entry| entry.file.clone()).zip(staged.fingerprints);
        self.hand_over(Filing::Parsed(AppliedBatch { turn: staged.turn, files: files.collect() }))
            .await;
        Ok(())
    }

    async fn dequeue(&mut self, entries: &[Entry], staged: &Staged) -> Result<(), WorkError> {
        let (connection, node) = (&mut self.loader.connection, &self.queue.node);
        let rows: Vec<_> = entries.iter().map(|entry| entry.row).collect();
        // A missing row means that an earlier commit did land, or that the table was replaced.
        if !saved_xml::take(connection, node, &rows).await? {
            return Err(QueueError::OutOfStep.into());
        }
        let files = entries.iter().zip(&staged.fingerprints);
        let files: Vec<_> =
            files.map(|(it, print)| Applied(it.file.name.clone(), print.clone())).collect();
        Ok(batches::record(connection, node, staged.turn, &serde_json::json!(files).to_string())
            .await?)
    }

    async fn reject(
        &mut self,
        entry: &Entry,
        fingerprint: Fingerprint,
        fault: Fault,
    ) -> Result<(), WorkError> {
        self.unlist(entry).await?;
        tracing::warn!(file = %printable(&entry.file.name), "moving to Error/: {fault}");
        self.app.metrics.files_failed.inc();
        self.hand_over(Filing::Damaged {
            file: entry.file.clone(),
            fingerprint,
            reason: fault.reason(),
        })
        .await;
        Ok(())
    }

    async fn pass_over(&mut self, entry: &Entry) -> Result<(), WorkError> {
        self.unlist(entry).await?;
        tracing::warn!(file = %printable(&entry.file.name), "a queued file is no longer in the inbox");
        self.queue.forget(&entry.file.name);
        Ok(())
    }

    async fn unlist(&mut self, entry: &Entry) -> Result<(), DbError> {
        saved_xml::remove(&mut self.loader.connection, &self.queue.node, &[entry.row]).await?;
        self.queue.finish_claimed();
        Ok(())
    }

    async fn hand_over(&self, filing: Filing) {
        // The filer outlives the worker, and what it never got the next reconciliation finds.
        let _ = self.filer.send(filing).await;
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
