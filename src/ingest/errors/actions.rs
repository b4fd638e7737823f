//! Retries and discards files, and finds out what became of a retry.

use jiff::Timestamp;
use serde::Serialize;

use crate::spool::{Spool, SpoolError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Retry,
    Discard,
}

#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    pub done: Vec<String>,
    pub failed: Vec<Failed>,
    /// Files that someone else retried or discarded first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gone: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Failed {
    pub name: String,
    pub error: String,
}

/// Where the files of recent retries are, unless they have loaded.
#[derive(Debug, Default)]
pub struct Retried {
    pub waiting: usize,
    pub failed_again: usize,
}

/// Retries or discards each file. One failure does not stop the others.
pub fn act(spool: &Spool, action: Action, names: impl IntoIterator<Item = String>) -> Outcome {
    let mut outcome = Outcome::default();
    for name in names {
        let result = match action {
            Action::Retry => spool.retry(&name).map(drop),
            Action::Discard => spool.discard(&name),
        };
        match result {
            Ok(()) => outcome.done.push(name),
            Err(SpoolError::NoSuchFile { .. }) => outcome.gone.push(name),
            Err(error) => outcome.failed.push(Failed { name, error: error.to_string() }),
        }
    }
    outcome
}

/// Counts the retried files in the inbox, and those that came back to `Error/` after `since`.
pub fn retried(spool: &Spool, since: Option<Timestamp>) -> Result<Retried, SpoolError> {
    let mut retried = Retried::default();
    // The inbox first, so that a file on its way back is not missed in both.
    spool.for_each_waiting(|file| retried.waiting += usize::from(file.is_retry()))?;
    if let Some(since) = since {
        let files = spool.errors()?.into_iter();
        retried.failed_again =
            files.filter(|it| it.was_retried() && it.rejected_at >= since).count();
    }
    Ok(retried)
}
