//! Loads the waiting files in arrival order, and hands them to the archiver.

mod archiver;
mod attempt;
mod breaker;
mod crash_detector;
mod error;
mod load;
pub mod probe;
mod retries;
mod session;
mod upkeep;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use breaker::Breaker;
use crash_detector::CrashDetector;
use error::WorkError;
use retries::Retries;
pub use session::run;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::db::DbError;
use crate::feed::Arrival;
use crate::health::Part;
use crate::ingest::loader::{Jobs, Loader, Source};
use crate::ingest::queue::Queue;
use crate::ingest::recovery::Checkpoint;
use crate::spool::InboxFile;
use crate::statistics;
use crate::store::sweep::Sweep;

struct Worker<'a> {
    app: &'a App,
    queue: &'a Queue,
    checkpoint: &'a Checkpoint,
    crash_detector: &'a CrashDetector,
    history: &'a mut History,
    breaker: Breaker,
    loader: Loader,
    jobs: Jobs,
    /// Since when every attempt has run into somebody's lock.
    held_up_since: Option<Instant>,
    skips_lock_waits_until: Instant,
    reported_at: Option<Instant>,
    review_at: Instant,
    sweep: Sweep,
    archiver: archiver::Sender,
    stop: &'a CancellationToken,
}

/// What must outlast a connection, because a file may be what ends it.
struct History {
    retries: Retries,
    /// The files that were being written when a connection was lost. Each then goes alone.
    interrupted: HashSet<String>,
}

fn source(app: &App, position: u64, file: &InboxFile) -> Source {
    Source::file(position, &app.spool.inbox_path(&file.name), file.arrival())
}

/// A file that was set aside has lost its turn.
fn source_set_aside(app: &App, position: u64, file: &InboxFile) -> Source {
    let arrival = Arrival { is_new: false, ..file.arrival() };
    Source::file(position, &app.spool.inbox_path(&file.name), arrival)
}

impl Worker<'_> {
    async fn run(mut self) -> Result<(), WorkError> {
        let (app, queue, crash_detector) = (self.app, self.queue, self.crash_detector);
        // It only grows when a session ends.
        let interrupted = self.history.interrupted.clone();
        let queued = |position, limit| {
            queue.after(position, limit, |position, file| {
                let mut source = source(app, position, file);
                // A file that goes alone is not opened ahead of time.
                source.must_stream |= crash_detector.fault_of(app, &file.name).is_some()
                    || interrupted.contains(&file.name);
                source
            })
        };
        while !self.stop.is_cancelled() {
            let Loader { connection, context, .. } = &mut self.loader;
            let ask_again_in =
                statistics::run_if_due(app, connection, &queue.node, queue.waiting()).await?;
            let next = async {
                let _watched = app.health.heartbeat();
                self.jobs.next(queued, context).await
            };
            match next.await {
                Some(job) => self.work_on(job).await?,
                None => self.idle(ask_again_in).await?,
            }
            self.retry_set_aside().await?;
            self.upkeep().await?;
        }
        Ok(())
    }

    async fn idle(&mut self, at_most: Duration) -> Result<(), DbError> {
        // Reported from here, because while the worker is busy the lock may well be its own.
        match self.queue.blocked_by() {
            Some(error) => self.app.health.fail(Part::Loading, error.to_string()),
            None => self.clear_stall(),
        }
        let mut at_most =
            at_most.min(self.history.retries.next_attempt_in(&self.app.spool.set_aside));
        at_most = at_most.min(self.next_upkeep_in());
        if at_most.is_zero() {
            return Ok(());
        }
        tokio::select! {
            () = self.queue.arrival() => {}
            () = self.stop.cancelled() => {}
            () = tokio::time::sleep(at_most) => {
                self.loader.refresh_if_stale().await?;
            }
        }
        Ok(())
    }
}
