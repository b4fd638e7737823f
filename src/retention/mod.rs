//! Compresses and deletes old files in `Parsed/`, as far as the settings ask.
//!
//! Invariants:
//! - Nothing outside `Parsed/` is touched, and nothing that arrived today (UTC).
//! - A file is deleted only after it was read, and the database was found to have a place for all
//!   of it and to be owed no replay of it. What cannot be established keeps the file.
//! - Work is done in short slices, each of which first gives way to the feed and to readers.
//! - Every step can be cut off at any point, and the next round carries on.

mod compress;
mod delete;
mod hold;
mod judge;
mod round;
mod slice;
mod survey;

use std::io;
use std::path::Path;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

pub use hold::Hold;

use crate::app::App;
use crate::config::Retention;
use crate::db::DbError;
use crate::recovery::RecoveryError;
use crate::spool::SpoolError;
use round::Round;
use survey::Survey;

/// Even a match day adds little in this time, so `max_size` is not overshot by much.
const BETWEEN_ROUNDS: Duration = Duration::from_mins(15);
/// Doubled after each round that could not finish, up to the usual interval.
const FIRST_RETRY: Duration = Duration::from_secs(1);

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
    if app.config.retention != Retention::default() {
        stop.run_until_cancelled(keep_going(app)).await;
    }
}

async fn keep_going(app: &App) {
    let (mut survey, mut retry, mut last_delay) = (Survey::default(), FIRST_RETRY, String::new());
    loop {
        let Err(delay) = Round::new(app, &mut survey).run().await else {
            (retry, last_delay) = (FIRST_RETRY, String::new());
            tokio::time::sleep(BETWEEN_ROUNDS).await;
            continue;
        };
        let reason = delay.to_string();
        match delay {
            _ if reason == last_delay => {}
            Delay::Folders(_) => tracing::warn!("retention is stuck: {reason}"),
            _ => tracing::info!("retention waits: {reason}"),
        }
        tokio::time::sleep(retry).await;
        (retry, last_delay) = ((retry * 2).min(BETWEEN_ROUNDS), reason);
    }
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> SpoolError {
    move |source| SpoolError::Io { action, path: path.to_owned(), source }
}
