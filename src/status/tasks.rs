//! The daemon's monitoring loops.
//!
//! Each job has its own loop, so that a slow database delays no alert, and a slow webhook delays
//! no count.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::failure_log::FailureLog;
use super::model::Daemon;
use super::monitor::Monitor;
use super::notify::{announcer, webhook};
use super::persisted;
use super::sql::rewind_last_push;
use super::timeout::with_timeout;
use crate::db::{Connection, SharedConnection};

/// How soon a count is added to its minute, and the `status` command learns of a problem.
const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
/// Counts change with every push, and are not worth a synced write each second.
const STORE_INTERVAL: Duration = Duration::from_secs(5);

/// Returns once `stop` is cancelled and what was counted is stored, or saved for the next start.
pub async fn run(monitor: &Arc<Monitor>, stop: &CancellationToken) {
    let version = env!("CARGO_PKG_VERSION").to_owned();
    let daemon = Daemon {
        pid: std::process::id(),
        version,
        started_at: Timestamp::now(),
        frozen_since: None,
    };
    monitor.become_daemon(daemon);
    let app = &monitor.app;
    let connection = SharedConnection::new(&app.database);
    let (mut state_file, mut failures) = (persisted::StateFile::default(), FailureLog::default());
    state_file.update(app, monitor.daemon_state(), Duration::ZERO).await;
    match persisted::lock_as_running(app) {
        Ok(lock) => *monitor.running_lock.lock() = Some(lock),
        Err(error) => {
            tracing::warn!("`feedkeeper status` will not see that the daemon runs: {error}");
        }
    }

    tokio::join!(
        stop.run_until_cancelled(announcer::run(monitor)),
        webhook::run(monitor, stop),
        stop.run_until_cancelled(async {
            loop {
                let has_stored = store_minutes(monitor, &connection, &mut failures).await;
                sleep(if has_stored { STORE_INTERVAL } else { SAMPLE_INTERVAL }).await;
            }
        }),
        async {
            while !stop.is_cancelled() {
                monitor.rollup.sample(&app.metrics);
                // During an outage, the file has the only copy of the counts.
                let cooldown =
                    if app.health.is_blocked() { Duration::ZERO } else { STORE_INTERVAL };
                state_file.update(app, monitor.daemon_state(), cooldown).await;
                stop.run_until_cancelled(timeout(SAMPLE_INTERVAL, monitor.save_now.notified()))
                    .await;
            }
        },
    );
    store_minutes(monitor, &connection, &mut failures).await;
    state_file.update(app, monitor.daemon_state(), Duration::ZERO).await;
}

/// Returns whether there was anything to store. After a failure the counts stay in memory.
async fn store_minutes(
    monitor: &Monitor,
    connection: &SharedConnection,
    failures: &mut FailureLog,
) -> bool {
    let Monitor { app, rollup, .. } = monitor;
    rollup.sample(&app.metrics);
    // The next status sets it again, if this fails.
    let must_rewind = monitor.last_push_is_ahead.swap(false, Ordering::Relaxed);
    if !rollup.has_unwritten() && !must_rewind {
        return false;
    }
    let writing = connection.run(async |connection: &mut Connection| {
        if must_rewind {
            rewind_last_push(connection, Timestamp::now()).await?;
        }
        rollup.write(connection, monitor.daemon_state().last_push_at).await
    });
    failures
        .check(with_timeout(writing).await, "the counts of the last minutes are not stored yet");
    true
}
