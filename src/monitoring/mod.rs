//! The rollup behind the charts, the alerts and their webhook, and the Prometheus metrics.
//!
//! Each job has a loop of its own, so a silent database holds up no alert, and a silent webhook
//! no count.

mod alerts;
mod announcer;
mod link;
mod notes;
mod prometheus;
mod rollup;
mod traffic;
mod webhook;
mod wording;

use std::fs::File;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

pub use alerts::{Alert, Kind, Severity, judge};
pub use link::{Link, briefly};
pub use notes::{Notes, is_running};
pub use prometheus::prometheus;
pub use rollup::{Point, Span, series};
pub use traffic::Rate;
pub use wording::{age, roughly};

use crate::app::App;
use crate::ops::status::{self, Daemon, Status};

/// How soon a count is booked to its minute, and the `status` command learns of a problem.
const SAMPLE_EVERY: Duration = Duration::from_secs(1);
/// Counts change with every push, and are not worth a synced write each second.
const STORE_EVERY: Duration = Duration::from_secs(5);

/// What monitoring remembers within one process.
#[derive(Default)]
pub struct Monitor {
    pub cache: status::Cache,
    pub rollup: rollup::Rollup,
    notes: Mutex<Notes>,
    /// The outbox has changed, which a kill must not undo.
    save_now: Notify,
    is_daemon: AtomicBool,
    /// Kept beyond [`run`], since the worker may then still have a batch in hand.
    sign_of_running: Mutex<Option<File>>,
}

impl Monitor {
    pub fn is_daemon(&self) -> bool {
        self.is_daemon.load(Ordering::Acquire)
    }

    pub fn node(&self) -> Option<String> {
        self.notes.lock().node.clone()
    }

    /// Keeps what the next judgement builds on.
    pub fn remember(&self, status: &Status) {
        let notes = &mut *self.notes.lock();
        notes.last_push_at = notes.last_push_at.max(status.feed.last_push_at);
        if status.database.set_up {
            notes.has_company = status.nodes.len() > 1;
        }
        // Ages in the causes change all the time, and would have the notes saved as often.
        let is_same = notes.raised.len() == status.alerts.len()
            && notes.raised.iter().zip(&status.alerts).all(|(old, new)| old.is_same(new));
        if !is_same && status.daemon.is_some() {
            notes.raised = status.alerts.clone();
        }
    }
}

/// Returns once `stop` is cancelled and what was counted is stored, if the database answers.
pub async fn run(app: &App, stop: &CancellationToken) {
    let version = env!("CARGO_PKG_VERSION").to_owned();
    let daemon = Daemon {
        pid: std::process::id(),
        version,
        started_at: Timestamp::now(),
        frozen_since: None,
    };
    *app.monitor.notes.lock() = Notes { daemon: Some(daemon), ..Notes::load(app) };
    app.monitor.is_daemon.store(true, Ordering::Release);
    let (mut link, mut saved) = (Link::default(), notes::Saved::default());
    saved.update(app, Duration::ZERO).await;
    match notes::show_running(app) {
        Ok(sign) => *app.monitor.sign_of_running.lock() = Some(sign),
        Err(error) => {
            tracing::warn!("`feedkeeper status` will not see that the daemon runs: {error}");
        }
    }

    tokio::join!(
        stop.run_until_cancelled(announcer::run(app)),
        webhook::run(app, stop),
        stop.run_until_cancelled(async {
            loop {
                let has_stored = store_minutes(app, &mut link).await;
                sleep(if has_stored { STORE_EVERY } else { SAMPLE_EVERY }).await;
            }
        }),
        async {
            while !stop.is_cancelled() {
                app.monitor.rollup.sample(&app.metrics);
                saved.update(app, STORE_EVERY).await;
                stop.run_until_cancelled(timeout(SAMPLE_EVERY, app.monitor.save_now.notified()))
                    .await;
            }
        },
    );
    saved.update(app, Duration::ZERO).await;
    store_minutes(app, &mut link).await;
}

/// Says whether there was anything to store. What fails stays in memory for the next time.
async fn store_minutes(app: &App, link: &mut Link) -> bool {
    let rollup = &app.monitor.rollup;
    rollup.sample(&app.metrics);
    if !rollup.has_unwritten() {
        return false;
    }
    let writing = async {
        let mut connection = link.take(&app.database).await?;
        rollup.write(&mut connection, app.metrics.last_push()).await?;
        link.keep(connection);
        Ok(())
    };
    if let Err(error) = briefly(writing).await {
        tracing::debug!("the last minutes' counts are not stored yet: {error}");
    }
    true
}
