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

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::db::DbError;
use crate::db::throttle::Throttle;
use crate::ingest::recovery::RecoveryError;
use crate::spool::SpoolError;
use crate::spool::clock::SteadyClock;
use crate::util::periodic::{Obstacle, Periodic};
use crate::util::task::blocking;
use index::ArchiveIndex;
use round::Round;

/// Even a match day adds little in this time, so `max_size` is not overshot by much.
const ROUND_INTERVAL: Duration = Duration::from_mins(15);
/// A clock that is set forward by mistake must not make the whole archive look old.
const FOLLOW_CLOCK_AFTER: Duration = Duration::from_hours(24);

/// Why a round ended early.
#[derive(Debug, thiserror::Error)]
enum Delay {
    #[error(transparent)]
    Throttle(#[from] Throttle),
    #[error("a command is reading Parsed/")]
    Reader,
    #[error("the database may have lost what the oldest files hold. See `feedkeeper status`")]
    Replay,
    #[error("nothing is deleted without the database: {0}")]
    Database(#[from] DbError),
    #[error(transparent)]
    Folders(#[from] SpoolError),
    #[error(transparent)]
    Recovery(#[from] RecoveryError),
}

impl Obstacle for Delay {
    fn is_stuck(&self) -> bool {
        matches!(self, Self::Folders(_) | Self::Recovery(RecoveryError::Spool(_)))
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
    let (mut index, clock) = (ArchiveIndex::default(), SteadyClock::new(FOLLOW_CLOCK_AFTER));
    let mut periodic = Periodic::new("retention", ROUND_INTERVAL);
    loop {
        let now = clock.now().min(Timestamp::now());
        let round = Round::new(app, &mut index, now).run().await;
        periodic.rest(round.map(|()| ROUND_INTERVAL)).await;
    }
}
