//! Takes the waiting files through the database in arrival order, and hands them to the filer.

mod filer;
mod session;
mod suspects;

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use filer::Filing;
pub use session::run;
use suspects::Suspects;

use crate::app::App;
use crate::db::checkpoint::Mark;
use crate::db::{DbError, Ties, batches, saved_xml};
use crate::feed::Fault;
use crate::health::Part;
use crate::loader::{Job, Jobs, LoadError, Loader, Source, Staged};
use crate::queue::{Applied, AppliedBatch, Entry, Queue, QueueError};
use crate::recovery::{Checkpoint, RecoveryError};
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

impl WorkError {
    fn is_contended(&self) -> bool {
        match self {
            Self::Queue(
                QueueError::Database(error) | QueueError::Recovery(RecoveryError::Database(error)),
            )
            | Self::Load(LoadError::Database(error)) => error.is_contended(),
            _ => false,
        }
    }
}

struct Worker<'a> {
    app: &'a App,
    queue: &'a Queue,
    checkpoint: &'a Checkpoint,
    suspects: &'a Suspects,
    loader: Loader,
    jobs: Jobs,
    /// Since when every attempt has run into somebody's lock.
    held_up_since: Option<Instant>,
    filer: mpsc::Sender<Filing>,
    stop: &'a CancellationToken,
}

fn source(app: &App, place: u64, file: &InboxFile) -> Source {
    let (name, path) = (file.name.clone(), app.spool.inbox_path(&file.name));
    Source { place, name, path, must_go_alone: file.is_retry() }
}

impl Worker<'_> {
    async fn run(mut self) -> Result<(), WorkError> {
        let (app, queue, suspects) = (self.app, self.queue, self.suspects);
        let line = |place, most| {
            queue.behind(place, most, |place, file| {
                let mut source = source(app, place, file);
                // A file that goes alone is not opened before its turn.
                source.must_go_alone |= suspects.fault_of(app, &file.name).is_some();
                source
            })
        };
        while !self.stop.is_cancelled() {
            let Loader { connection, reading, .. } = &mut self.loader;
            let ask_again_in =
                statistics::offer_turn(app, connection, &queue.node, queue.waiting()).await?;
            let next = async {
                let _watched = app.health.pulse();
                self.jobs.next(line, reading).await
            };
            match connection.keep_alive_during(next).await {
                Some(job) => self.work_on(job).await?,
                None => self.idle(ask_again_in).await?,
            }
        }
        Ok(())
    }

    async fn idle(&mut self, at_most: Duration) -> Result<(), DbError> {
        // Reported from here, because while the worker is busy the lock may well be its own.
        match self.queue.obstacle() {
            Some(error) => self.app.health.fail(Part::Loading, error.to_string()),
            None => self.is_under_way(),
        }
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
        let outcome = match (&job, &entries[..]) {
            (Job::Alone(source), [entry]) => self.load_or_reject(&job, source, entry).await,
            _ => self.load(&job, &entries).await,
        };
        let Err(WorkError::Load(error)) = outcome else { return outcome };
        self.queue.unclaim();
        if matches!(error, LoadError::Paused) {
            self.jobs.put_back(&job);
            self.is_under_way();
            return Ok(self.loader.wait_for_resume(self.stop).await?);
        }
        if !self.jobs.try_again(&job, &error) {
            return Err(error.into());
        }
        tracing::debug!("trying a batch again: {error}");
        // A short wait for a lock is routine, but a long one explains stale scores.
        if matches!(error, LoadError::Database(DbError::Contended(_)))
            && self.held_up_since.get_or_insert_with(Instant::now).elapsed()
                > self.app.config.database.timeout
        {
            self.app.health.fail(Part::Loading, error.to_string());
        }
        Ok(())
    }

    fn is_under_way(&mut self) {
        self.held_up_since = None;
        self.app.health.recover(Part::Loading);
    }

    async fn load_or_reject(
        &mut self,
        job: &Job,
        source: &Source,
        entry: &Entry,
    ) -> Result<(), WorkError> {
        // Taken first, so that a file which replaces a damaged one meanwhile is not blamed for it.
        let fingerprint = match source.path.metadata() {
            Ok(metadata) => Fingerprint::of(&metadata),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return self.pass_over(entry).await;
            }
            Err(error) => return Err(LoadError::unreadable(&source.path, error).into()),
        };
        if let Some(fault) = self.suspects.fault_of(self.app, &source.name) {
            return self.reject(entry, fingerprint, fault).await;
        }
        let outcome = self.load(job, std::slice::from_ref(entry)).await;
        let Err(WorkError::Load(error)) = outcome else { return outcome };
        match error.fault() {
            _ if error.is_missing_file() => self.pass_over(entry).await,
            Some(_) if self.app.spool.is_being_written(&source.name) => {
                self.leave_to_its_writer(entry).await
            }
            Some(fault) => self.reject(entry, fingerprint, fault).await,
            None => Err(error.into()),
        }
    }

    /// One transaction: the files' rows, the removal from `saved_xml`, and the record of both.
    async fn load(&mut self, job: &Job, entries: &[Entry]) -> Result<(), WorkError> {
        let started = Instant::now();
        let is_retry = entries.iter().any(|entry| entry.file.is_retry());
        self.loader.rules.ties = if is_retry { Ties::lose() } else { Ties::Win };
        let latest = entries.iter().map(|entry| entry.file.arrived).max().unwrap_or_default();
        let mark = self.checkpoint.next(latest);
        let staged = self.loader.stage(job).await?;
        let dequeued = self.dequeue(entries, &staged, mark).await;
        self.loader.connection.or_roll_back(dequeued).await?;
        self.loader.commit(job, &staged).await?;

        self.checkpoint.committed(mark, latest);
        self.queue.finish_claimed();
        self.is_under_way();
        self.report(entries, &staged, started.elapsed());
        let files = entries.iter().map(|entry| entry.file.clone()).zip(staged.fingerprints);
        self.hand_over(Filing::Parsed(AppliedBatch { number: mark.batch, files: files.collect() }))
            .await;
        Ok(())
    }

    async fn dequeue(
        &mut self,
        entries: &[Entry],
        staged: &Staged,
        mark: Mark,
    ) -> Result<(), WorkError> {
        let (connection, node) = (&mut self.loader.connection, &self.queue.node);
        let rows: Vec<_> = entries.iter().map(|entry| entry.row).collect();
        let files = entries.iter().zip(&staged.fingerprints);
        let files: Vec<_> =
            files.map(|(it, print)| Applied(it.file.name.clone(), print.clone())).collect();
        let files = serde_json::json!(files).to_string();
        let was_in_step = batches::record(connection, node, &rows, mark, &files).await?;
        if was_in_step { Ok(()) } else { Err(QueueError::OutOfStep.into()) }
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

    /// For a file that was whole when it was queued, and is being written anew.
    async fn leave_to_its_writer(&mut self, entry: &Entry) -> Result<(), WorkError> {
        self.unlist(entry).await?;
        self.queue.forget(&entry.file.name);
        // It may have been closed while the queue still knew it.
        self.queue.ask_for_rescan();
        Ok(())
    }

    async fn unlist(&mut self, entry: &Entry) -> Result<(), DbError> {
        saved_xml::remove(&mut self.loader.connection, &self.queue.node, &[entry.row]).await?;
        self.queue.finish_claimed();
        Ok(())
    }

    async fn hand_over(&mut self, filing: Filing) {
        // The filer outlives the worker, and what it never got the next reconciliation finds.
        let _ = self.loader.connection.keep_alive_during(self.filer.send(filing)).await;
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
