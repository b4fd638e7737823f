//! Loads the waiting files in arrival order, and hands them to the archiver.

mod archiver;
mod crash_detector;
mod error;
mod failures;
mod load;
pub mod probe;
mod session;
mod set_aside;
mod upkeep;

use std::time::{Duration, Instant};

use archiver::Move;
use crash_detector::CrashDetector;
use error::WorkError;
pub use session::run;
use set_aside::SetAside;
use tokio::sync::mpsc;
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
    set_aside: &'a mut SetAside,
    /// The ids in `saved_xml` of the files that were set aside since the last commit.
    unmarked: Vec<i64>,
    loader: Loader,
    jobs: Jobs,
    /// Since when every attempt has run into somebody's lock.
    held_up_since: Option<Instant>,
    skips_lock_waits_until: Instant,
    reported_at: Instant,
    review_at: Instant,
    sweep: Sweep,
    archiver: mpsc::Sender<Move>,
    stop: &'a CancellationToken,
}

fn source(app: &App, position: u64, file: &InboxFile) -> Source {
    Source::file(position, &app.spool.inbox_path(&file.name), file.arrival())
}

/// A file that was set aside has lost its turn.
fn source_set_aside(app: &App, file: &InboxFile) -> Source {
    let arrival = Arrival { is_new: false, ..file.arrival() };
    Source::file(0, &app.spool.inbox_path(&file.name), arrival)
}

impl Worker<'_> {
    async fn run(mut self) -> Result<(), WorkError> {
        let (app, queue, crash_detector) = (self.app, self.queue, self.crash_detector);
        // It only grows when a session ends.
        let interrupted = self.set_aside.interrupted().clone();
        let queued = |position, limit| {
            queue.behind(position, limit, |position, file| {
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
            match connection.keep_alive_during(next).await {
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
        match self.queue.obstacle() {
            Some(error) => self.app.health.fail(Part::Loading, error.to_string()),
            None => self.clear_stall(),
        }
        let mut at_most = at_most.min(self.set_aside.next_attempt_in());
        at_most = at_most.min(self.next_upkeep_in()).min(self.app.config.database.timeout / 3);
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
