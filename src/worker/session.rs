//! Runs the lister, the worker and the filer for as long as the database answers, and then
//! starts them afresh. There is one way to recover from anything: the way the daemon starts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::filer::Filer;
use super::suspects::Suspects;
use super::{WorkError, Worker};
use crate::app::App;
use crate::db::nodes::{self, Node};
use crate::db::{self, Connection, DbError};
use crate::health::Part;
use crate::loader::{Jobs, Loader, MOST_OPENED};
use crate::queue::{self, Lister, QueueError};
use crate::recovery::{self, Checkpoint};
use crate::spool::Watch;

const FIRST_RETRY: Duration = Duration::from_millis(100);
/// Short, because every second of waiting after the database is back is a second of stale scores.
const LONGEST_RETRY: Duration = Duration::from_secs(4);
/// Far more often than any watchdog asks.
const BEAT: Duration = Duration::from_millis(500);

/// Returns once `stop` is cancelled and the work in hand is done.
pub async fn run(app: &App, node: &Node, watch: Watch, stop: &CancellationToken) {
    let (mut suspects, pulse) = (Suspects::at_start(app), app.health.pulse());
    // In the same task as the work, so it beats while that waits, and stops when that is stuck.
    let beating = async {
        loop {
            tokio::time::sleep(BEAT).await;
            pulse.beat();
        }
    };
    tokio::select! {
        () = run_sessions(app, node, watch, &mut suspects, stop) => suspects.stop_in_order(),
        () = beating => {}
    }
}

/// How far the sessions have come.
#[derive(Default)]
struct Progress {
    is_introduced: bool,
    /// When the present one had started up.
    running_since: Option<Instant>,
}

async fn run_sessions(
    app: &App,
    node: &Node,
    mut watch: Watch,
    suspects: &mut Suspects,
    stop: &CancellationToken,
) {
    let (mut failures, mut progress, mut first_conflict) = (0u32, Progress::default(), None);
    while !stop.is_cancelled() {
        let (started, loaded) = (Instant::now(), app.metrics.files_parsed.get());
        let outcome = session(app, (node, &mut progress), &mut watch, suspects, stop).await;
        let has_loaded = app.metrics.files_parsed.get() > loaded;
        let ran_for = progress.running_since.take().map_or(Duration::ZERO, |it| it.elapsed());
        if has_loaded || ran_for > app.config.database.timeout {
            first_conflict = None;
        }
        match outcome {
            Ok(()) => return,
            // Routine while another node of a cluster runs DDL, which aborts transactions here.
            Err(error)
                if error.is_contended()
                    && first_conflict.get_or_insert_with(Instant::now).elapsed()
                        < LONGEST_RETRY =>
            {
                tracing::debug!("starting again: {error}");
            }
            Err(error @ WorkError::Queue(QueueError::OutOfStep)) => tracing::warn!("{error}"),
            Err(error) => app.health.fail(Part::Loading, error.to_string()),
        }
        let had_worked = has_loaded || started.elapsed() > LONGEST_RETRY;
        failures = if had_worked { 0 } else { failures.saturating_add(1) };
        stop.run_until_cancelled(tokio::time::sleep(pause_after(failures))).await;
    }
}

/// Jittered, so that several nodes do not storm a server that has just come back.
fn pause_after(failures: u32) -> Duration {
    let longest = FIRST_RETRY.saturating_mul(2u32.saturating_pow(failures)).min(LONGEST_RETRY);
    longest.mul_f64(0.5 + fastrand::f64() / 2.0)
}

async fn session(
    app: &App,
    (node, progress): (&Node, &mut Progress),
    watch: &mut Watch,
    suspects: &mut Suspects,
    stop: &CancellationToken,
) -> Result<(), WorkError> {
    let connecting = async {
        let mut connection = app.database.connect().await?;
        recovery::wait_for_still_tables(app, &mut connection).await?;
        let starting = Loader::start(app, Some(app.config.push.max_size.as_u64()));
        let mut loader = connection.keep_alive_during(starting).await?;
        let resuming = async {
            // First, so that a read-only server or a twin of this node stops us before any change.
            introduce_patiently(app, node, progress.is_introduced, &mut connection).await?;
            progress.is_introduced = true;
            let (queue, left_over) =
                queue::reconcile(&mut connection, &app.spool, &node.id).await?;
            let recorded = left_over.last().map_or(0, |batch| batch.number);
            let checkpoint = Checkpoint::verify(app, &mut connection, &node.id, recorded).await?;
            Ok::<_, QueueError>((Arc::new(queue), left_over, Arc::new(checkpoint)))
        };
        let resumed = loader.connection.keep_alive_during(resuming).await?;
        Ok::<_, WorkError>((loader, connection, resumed))
    };
    let Some(connected) = stop.run_until_cancelled(connecting).await else { return Ok(()) };
    let (mut loader, connection, (queue, left_over, checkpoint)) = connected?;

    // Whichever of the two fails, the other finishes what it has in hand.
    let (queue, checkpoint, stop) = (&queue, &checkpoint, &stop.child_token());
    let mut lister = Lister { app, node, queue, checkpoint, watch, connection, stop };
    let first_round = async {
        lister.rescan().await?;
        let head = || queue.behind(0, MOST_OPENED, |place, file| super::source(app, place, file));
        let trial = stop.run_until_cancelled(suspects.try_if_due(app, head));
        lister.connection.keep_alive_during(trial).await;
        Ok::<_, QueueError>(())
    };
    loader.connection.keep_alive_during(first_round).await?;
    if app.health.problems().is_empty() {
        tracing::info!(database = %app.database, waiting = queue.waiting(), "connected");
        let tracked = app.config.statistics.iter().flat_map(|statistics| &statistics.track);
        for name in tracked.filter(|name| loader.reading.catalog.find(name).is_none()) {
            tracing::warn!("statistics.track names {name:?}, which is no feed table. Correct it");
        }
    }
    progress.running_since = Some(Instant::now());
    let (filer, filings) = mpsc::channel(2);
    let (jobs, held_up_since) = (Jobs::default(), None);
    let worker =
        Worker { app, queue, checkpoint, suspects, loader, jobs, held_up_since, filer, stop };
    let filer = Filer { app: app.clone(), queue: queue.clone(), checkpoint: checkpoint.clone() };
    let (listed, worked, ()) = tokio::join!(
        then_cancel(lister.run(), stop),
        then_cancel(worker.run(), stop),
        filer.run(left_over, filings),
    );
    worked?;
    listed?;
    Ok(lister.forget_filed_batches().await?)
}

async fn introduce_patiently(
    app: &App,
    node: &Node,
    is_again: bool,
    connection: &mut Connection,
) -> Result<(), DbError> {
    let started = Instant::now();
    loop {
        match introduce(app, node, is_again, connection).await {
            Err(error) if error.is_contended() => {
                if started.elapsed() > app.config.database.timeout {
                    app.health.fail(Part::Loading, error.to_string());
                }
            }
            outcome => return outcome,
        }
    }
}

async fn introduce(
    app: &App,
    node: &Node,
    is_again: bool,
    connection: &mut Connection,
) -> Result<(), DbError> {
    nodes::report_alive(connection, node).await?;
    nodes::declare(connection, &node.id, &app.config).await?;
    // Only at start, or a node that keeps reconnecting would give the script every turn.
    let Some(settings) = app.config.statistics.as_ref().filter(|_| !is_again) else {
        return Ok(());
    };
    db::statistics::shorten_rest(connection, settings.min_interval).await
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
        assert!((LONGEST_RETRY / 2..=LONGEST_RETRY).contains(&pauses[5]));
    }
}
