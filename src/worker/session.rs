//! Runs the enqueuer, the worker and the archiver until the database fails, and then starts them
//! again. Every recovery takes the same path as the daemon's start.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::archiver::{self, Archiver};
use super::breaker::Breaker;
use super::crash_detector::CrashDetector;
use super::retries::Retries;
use super::{History, WorkError, Worker, source};
use crate::app::App;
use crate::db::nodes::{self, Node};
use crate::db::{Connection, DbError};
use crate::health::Part;
use crate::ingest::loader::{Jobs, Loader, MAX_OPENED, Purpose, Stage};
use crate::ingest::queue::{self, AppliedBatch, Enqueuer, Queue, QueueError};
use crate::ingest::recovery::{self, Checkpoint};
use crate::spool::Watch;
use crate::store::sweep::Sweep;
use crate::util::backoff::Backoff;
use crate::{changes, matches, statistics};

const FIRST_RETRY: Duration = Duration::from_millis(100);
/// Short, because every second of waiting after the database is back is a second of stale scores.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(4);
/// Far more often than any watchdog asks.
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);

/// Returns once `stop` is cancelled and the current job is done.
pub async fn run(app: &App, node: &Node, watch: Watch, stop: &CancellationToken) {
    let mut supervisor = Supervisor {
        app,
        node,
        watch,
        crash_detector: CrashDetector::at_start(app),
        history: History { retries: Retries::new(), interrupted: HashSet::new() },
        is_registered: false,
        has_connected: false,
        running_since: None,
    };
    // In the same task as the work, so it beats while that waits, and stops when that is stuck.
    let heartbeat = app.health.heartbeat();
    let beating = async {
        loop {
            tokio::time::sleep(HEARTBEAT_INTERVAL).await;
            heartbeat.beat();
        }
    };
    tokio::select! {
        () = supervisor.run(stop) => supervisor.crash_detector.stop_cleanly(),
        () = beating => {}
    }
}

/// Runs one session after another, and holds what must outlast each.
struct Supervisor<'a> {
    app: &'a App,
    node: &'a Node,
    watch: Watch,
    crash_detector: CrashDetector,
    history: History,
    is_registered: bool,
    /// Whether the current session got its first connection.
    has_connected: bool,
    /// When the current session finished starting.
    running_since: Option<Instant>,
}

/// What a session starts with.
struct Connected {
    loader: Loader,
    /// The enqueuer's.
    connection: Connection,
    queue: Arc<Queue>,
    /// Loaded before this session, but still in the inbox.
    left_over: Vec<AppliedBatch>,
    checkpoint: Arc<Checkpoint>,
}

impl Supervisor<'_> {
    async fn run(&mut self, stop: &CancellationToken) {
        let (app, mut failures, mut first_conflict) = (self.app, 0u32, None);
        while !stop.is_cancelled() {
            let (started, loaded) = (Instant::now(), app.metrics.files_parsed.get());
            let Err(error) = self.session(stop).await else { return };
            let has_loaded = app.metrics.files_parsed.get() > loaded;
            let ran_for = self.running_since.take().map_or(Duration::ZERO, |it| it.elapsed());
            if has_loaded || ran_for > app.config.database.timeout {
                first_conflict = None;
            }
            match &error {
                // Routine while another node of a cluster runs DDL, which aborts transactions here.
                _ if error.database().is_some_and(DbError::is_conflict)
                    && first_conflict.get_or_insert_with(Instant::now).elapsed()
                        < MAX_RETRY_DELAY =>
                {
                    tracing::debug!("starting again: {error}");
                }
                WorkError::Queue(QueueError::OutOfSync) => tracing::warn!("{error}"),
                _ if self.is_outage(&error) => app.health.lose_connection(error.to_string()),
                _ => app.health.fail(Part::Loading, error.to_string()),
            }
            // If a file ended the connection, the server is up and other files are waiting.
            let server_worked = has_loaded
                || matches!(&error, WorkError::Load(failure) if failure.stage == Stage::Write)
                || started.elapsed() > MAX_RETRY_DELAY;
            failures = if server_worked { 0 } else { failures.saturating_add(1) };
            stop.run_until_cancelled(tokio::time::sleep(pause_after(failures))).await;
        }
    }

    /// Whether the server is away. A server that takes the connection and then fails again is not.
    fn is_outage(&self, error: &WorkError) -> bool {
        let was_working = self.app.health.problem(Part::Loading).is_none();
        error.database().is_some_and(|error| match self.has_connected {
            true => was_working && error.ends_connection(),
            // A refusal may be this login's alone. The status can have a newer password, or get
            // the last connection, and so find nothing wrong.
            false => error.is_outage() || !matches!(error, DbError::Server { .. }),
        })
    }

    async fn connect(&mut self) -> Result<Connected, WorkError> {
        let (app, node, is_again) = (self.app, self.node, self.is_registered);
        self.has_connected = false;
        let mut connection = app.database.connect().await?;
        self.has_connected = true;
        recovery::wait_for_stable_tables(app, &mut connection).await?;
        let starting_node = (!is_again).then(|| node.id.clone());
        let mut loader = Loader::start(app, Purpose::Daemon { starting_node }, None).await?;
        matches::status_index::add_to_own_table(&mut loader.connection).await?;
        // First, so that a read-only server or a second daemon with this node's id stops us before
        // any change.
        let report_long_wait = |error: &DbError, waited| {
            if waited > app.config.database.timeout {
                app.health.fail(Part::Loading, error.to_string());
            }
            true
        };
        let register = async |it: &mut Connection| register(app, node, is_again, it).await;
        connection.retry_on_conflict_while(report_long_wait, register).await?;
        self.is_registered = true;
        let (queue, left_over) = queue::reconcile(&mut connection, &app.spool, &node.id).await?;
        let recorded = left_over.last().map_or(0, |batch| batch.number);
        let checkpoint = Checkpoint::verify(app, &mut connection, &node.id, recorded).await;
        let (queue, checkpoint) =
            (Arc::new(queue), Arc::new(checkpoint.map_err(QueueError::from)?));
        Ok(Connected { loader, connection, queue, left_over, checkpoint })
    }

    async fn session(&mut self, stop: &CancellationToken) -> Result<(), WorkError> {
        let Some(connected) = stop.run_until_cancelled(self.connect()).await else { return Ok(()) };
        let Connected { loader, connection, queue, left_over, checkpoint } = connected?;
        let Self { app, node, ref mut watch, ref mut crash_detector, ref mut history, .. } = *self;

        // If the enqueuer or the worker fails, the other finishes its current step.
        let (queue, checkpoint, stop) = (&queue, &checkpoint, &stop.child_token());
        let mut enqueuer = Enqueuer { app, node, queue, checkpoint, watch, connection, stop };
        enqueuer.rescan().await?;
        let head = || queue.after(0, MAX_OPENED, |position, file| source(app, position, file));
        stop.run_until_cancelled(crash_detector.probe_if_due(app, head)).await;
        if !app.health.is_blocked() {
            log_start(app, &loader, queue);
        }
        self.running_since = Some(Instant::now());
        let (archiver, moves) = archiver::channel();
        let worker = Worker {
            app,
            queue,
            checkpoint,
            crash_detector,
            history,
            breaker: Breaker::default(),
            loader,
            jobs: Jobs::default(),
            held_up_since: None,
            skips_lock_waits_until: Instant::now(),
            reported_at: None,
            review_at: Instant::now(),
            sweep: Sweep::default(),
            archiver,
            stop,
        };
        let archiver =
            Archiver { app: app.clone(), queue: queue.clone(), checkpoint: checkpoint.clone() };
        let (enqueued, worked, ()) = tokio::join!(
            then_cancel(enqueuer.run(), stop),
            then_cancel(worker.run(), stop),
            archiver.run(left_over, moves),
        );
        worked?;
        enqueued?;
        Ok(enqueuer.forget_archived_batches().await?)
    }
}

fn log_start(app: &App, loader: &Loader, queue: &Queue) {
    tracing::info!(database = %app.database, waiting = queue.waiting(), "connected");
    let tracked = app.config.statistics.iter().map(|it| ("statistics.track", &it.track));
    let logged = app.config.changes.iter().map(|it| ("changes.tables", &it.tables));
    for (key, names) in tracked.chain(logged) {
        for name in names.iter().filter(|name| loader.context.catalog.find(name).is_none()) {
            tracing::warn!("{key} names {name:?}, which is no feed table. Correct it");
        }
    }
}

/// Jittered, so that several nodes do not storm a server that has just come back.
fn pause_after(failures: u32) -> Duration {
    let longest =
        Backoff::new(FIRST_RETRY, MAX_RETRY_DELAY).pause_after(failures.saturating_add(1));
    longest.mul_f64(0.5 + fastrand::f64() / 2.0)
}

async fn register(
    app: &App,
    node: &Node,
    is_again: bool,
    connection: &mut Connection,
) -> Result<(), DbError> {
    nodes::report_alive(connection, node).await?;
    nodes::declare(connection, &node.id, &app.config).await?;
    changes::settings::declare(connection, &node.id, app.config.changes.as_ref()).await?;
    // Only at start, or a node that keeps reconnecting would run the script without a pause.
    let Some(settings) = app.config.statistics.as_ref().filter(|_| !is_again) else {
        return Ok(());
    };
    statistics::sql::shorten_cooldown(connection, settings.min_interval).await
}

async fn then_cancel<T>(work: impl Future<Output = T>, stop: &CancellationToken) -> T {
    let outcome = work.await;
    stop.cancel();
    outcome
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reconnecting_backs_off_with_jitter_and_never_waits_long() {
        fastrand::seed(1);
        let pauses = [0, 2, 4, 9, 9, u32::MAX].map(pause_after);
        assert!(pauses[..4].is_sorted() && pauses[0] <= FIRST_RETRY, "{pauses:?}");
        assert_ne!(pauses[3], pauses[4]);
        assert!((MAX_RETRY_DELAY / 2..=MAX_RETRY_DELAY).contains(&pauses[5]));
    }
}
