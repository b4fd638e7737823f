//! Runs the lister, the worker and the filer for as long as the database answers, and then
//! starts them afresh. There is one way to recover from anything: the way the daemon starts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{WorkError, Worker, filer};
use crate::app::App;
use crate::db::nodes::Node;
use crate::health::Part;
use crate::loader::{Jobs, Loader};
use crate::queue::{self, Lister, QueueError};
use crate::spool::Watch;

const FIRST_RETRY: Duration = Duration::from_millis(100);
/// Short, because every second of waiting after the database is back is a second of stale scores.
const LONGEST_RETRY: Duration = Duration::from_secs(4);

/// Returns once `stop` is cancelled and the work in hand is done.
pub async fn run(app: &App, node: &Node, mut watch: Watch, stop: &CancellationToken) {
    let mut retry_in = FIRST_RETRY;
    while !stop.is_cancelled() {
        let (started, loaded) = (Instant::now(), app.metrics.files_parsed.get());
        match session(app, node, &mut watch, stop).await {
            Ok(()) => return,
            Err(error @ WorkError::Queue(QueueError::OutOfStep)) => tracing::warn!("{error}"),
            Err(error) => app.health.fail(Part::Loading, error.to_string()),
        }
        let had_worked =
            app.metrics.files_parsed.get() > loaded || started.elapsed() > LONGEST_RETRY;
        retry_in = if had_worked { FIRST_RETRY } else { (retry_in * 2).min(LONGEST_RETRY) };
        // Jittered, so that several nodes do not storm a server that has just come back.
        let pause = retry_in.mul_f64(0.5 + fastrand::f64() / 2.0);
        stop.run_until_cancelled(tokio::time::sleep(pause)).await;
    }
}

async fn session(
    app: &App,
    node: &Node,
    watch: &mut Watch,
    stop: &CancellationToken,
) -> Result<(), WorkError> {
    let connecting = async {
        let loader = Loader::start(app, Some(app.config.push.max_size.as_u64())).await?;
        let mut connection = app.database.connect().await?;
        let reconciled = queue::reconcile(&mut connection, &app.spool, &node.id).await?;
        Ok::<_, WorkError>((loader, connection, reconciled))
    };
    let Some(connected) = stop.run_until_cancelled(connecting).await else { return Ok(()) };
    let (loader, connection, (queue, left_over)) = connected?;

    // Whichever of the two fails, the other finishes what it has in hand.
    let (queue, stop) = (Arc::new(queue), &stop.child_token());
    let mut lister = Lister { app, node, queue: &queue, watch, connection, stop };
    lister.rescan().await?;
    if app.health.problems().is_empty() {
        tracing::info!(database = %app.database, waiting = queue.waiting(), "connected");
    }
    let (filer, filings) = mpsc::channel(2);
    let worker = Worker { app, queue: &queue, loader, jobs: Jobs::default(), filer, stop };
    let (listed, worked, ()) = tokio::join!(
        then_cancel(lister.run(), stop),
        then_cancel(worker.run(), stop),
        filer::run(app, &queue, left_over, filings),
    );
    worked?;
    listed?;
    Ok(lister.forget_filed_batches().await?)
}

async fn then_cancel<T>(work: impl Future<Output = T>, stop: &CancellationToken) -> T {
    let outcome = work.await;
    stop.cancel();
    outcome
}
