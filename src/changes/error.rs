//! Why a reader gets no page.

use serde::Serialize;
use utoipa::ToSchema;

use super::Cursor;
use crate::db::DbError;
use crate::util::text::printable;

#[derive(Debug, Clone, thiserror::Error)]
pub enum ReadError {
    #[error("the change log is off. Add a [changes] section to the daemon's settings, and restart")]
    Off,
    #[error("the change log is not ready yet. Try again once the daemon has reached the database")]
    NotReady,
    #[error("{0} readers are connected already. Come back later, or raise admin.max_readers")]
    Busy(usize),
    #[error("{:?} is no feed table. Correct the filter", printable(.0))]
    UnknownTable(String),
    #[error(transparent)]
    Missed(#[from] Missed),
    #[error(transparent)]
    Database(#[from] DbError),
}

/// The entries after a cursor do not lead to the tables' contents.
#[derive(Debug, Clone, Copy, thiserror::Error)]
#[error("{reason}. Reload what you show, and follow from {next}")]
pub struct Missed {
    pub reason: Reason,
    /// The end of the log.
    pub next: Cursor,
    /// The oldest place after the gap.
    pub gap_end: Cursor,
}

/// The reader has missed something, and must reload what it shows.
#[derive(Serialize, ToSchema)]
pub struct Reset {
    /// The cause and the next step, in words.
    error: String,
    reason: Reason,
    /// The cursor to follow from.
    #[schema(value_type = String)]
    next: Cursor,
}

/// Entries have expired, the database is another or an older one, or rows changed without entries.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, ToSchema, thiserror::Error)]
#[serde(rename_all = "lowercase")]
#[schema(as = ResetReason)]
pub enum Reason {
    #[error("entries after the cursor were older than changes.keep, and are gone")]
    Purged,
    #[error("the cursor is from another database, or from before this one was restored")]
    Restored,
    #[error("rows have changed without entries, in a restore or while they were not logged")]
    Bulk,
}

impl Missed {
    pub fn to_json(self) -> serde_json::Value {
        serde_json::json!(Reset { error: self.to_string(), reason: self.reason, next: self.next })
    }
}
