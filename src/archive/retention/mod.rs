//! Packs and deletes old files in `Parsed/`, as far as the settings ask.
//!
//! Invariants:
//! - Nothing outside `Parsed/` is touched, and nothing that arrived today (UTC).
//! - A file is deleted only after it was read, all of it has a table and a column, and no pending
//!   replay needs it. In doubt, the file is kept. A pack is deleted only if all of it may be.
//! - Work is done in short slices. Each slice first yields to the feed and to readers.
//! - Every step can be interrupted at any point, and the next round continues.

mod delete;
mod deletion_check;
mod index;
mod pack;
mod round;
mod slice;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::db::DbError;
use crate::ingest::recovery::RecoveryError;
use crate::spool::SpoolError;
use crate::spool::clock::SteadyClock;
use crate::util::task::blocking;
use index::ArchiveIndex;
use round::Round;

/// Even a match day adds little in this time, so `max_size` is not overshot by much.
const ROUND_INTERVAL: Duration = Duration::from_mins(15);
/// Doubled after each round that could not finish, up to the usual interval.
const FIRST_RETRY: Duration = Duration::from_secs(1);
/// A clock that is set forward by mistake must not make the whole archive look old.
const FOLLOW_CLOCK_AFTER: Duration = Duration::from_hours(24);

/// Why a round ended early.
#[derive(Debug, thiserror::Error)]
enum Delay {
    #[error("the inbox has a backlog")]
    Backlog,
    #[error("a command is reading Parsed/")]
    Reader,
    #[error("the database may have lost what the oldest files hold. See `feedkeeper status`")]
    Replay,
    #[error("nothing is deleted without the database: {0}")]
    Database(#[from] DbError),
    #[error(transparent)]
    Folders(#[from] SpoolError),
}

impl From<RecoveryError> for Delay {
    fn from(error: RecoveryError) -> Self {
        match error {
            RecoveryError::Database(error) => error.into(),
            RecoveryError::Spool(error) => error.into(),
        }
    }
}

pub async fn run(app: &App, stop: &CancellationToken) {
    // Even if packing has been turned off since a crash.
    remove_drafts(app).await;
    if app.config.retention.limits_files() {
        stop.run_until_cancelled(run_rounds(app)).await;
    }
    // The process does not wait for the thread that is packing.
    if app.config.retention.compress_after.is_some() {
        remove_drafts(app).await;
    }
}

async fn remove_drafts(app: &App) {
    let spool = Arc::clone(&app.spool);
    if let Err(error) = blocking(move || spool.remove_pack_drafts()).await {
        tracing::warn!("an unfinished pack may be left in Parsed/: {error}");
    }
}

async fn run_rounds(app: &App) {
    let (mut index, mut retry, mut last_delay) =
        (ArchiveIndex::default(), FIRST_RETRY, String::new());
    let clock = SteadyClock::new(FOLLOW_CLOCK_AFTER);
    loop {
        let now = clock.now().min(Timestamp::now());
        let Err(delay) = Round::new(app, &mut index, now).run().await else {
            (retry, last_delay) = (FIRST_RETRY, String::new());
            tokio::time::sleep(ROUND_INTERVAL).await;
            continue;
        };
        let reason = delay.to_string();
        match delay {
            _ if reason == last_delay => {}
            Delay::Folders(_) => tracing::warn!("retention is stuck: {reason}"),
            _ => tracing::info!("retention waits: {reason}"),
        }
        tokio::time::sleep(retry).await;
        (retry, last_delay) = ((retry * 2).min(ROUND_INTERVAL), reason);
    }
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> SpoolError {
    move |source| SpoolError::Io { action, path: path.to_owned(), source }
}
