//! Retries and discards files.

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
    /// The names that the retried files got in the inbox.
    #[serde(skip)]
    pub waiting: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Failed {
    pub name: String,
    pub error: String,
}

/// Retries or discards each file. One failure does not stop the others.
pub fn act(spool: &Spool, action: Action, names: impl IntoIterator<Item = String>) -> Outcome {
    let mut outcome = Outcome::default();
    for name in names {
        let result = match action {
            Action::Retry => spool.retry(&name).map(|name| outcome.waiting.push(name)),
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
