//! What the rounds and the preview need from each purge.

use std::time::Duration;

use jiff::Timestamp;

use crate::db::{Connection, DbError};

/// One pass over a purge's tables.
pub trait Scan {
    /// Reads the next range of rows, without locks. `None` after the last.
    async fn next(&mut self, connection: &mut Connection) -> Result<Option<Due>, DbError>;

    /// Within a transaction that holds the writer lock, deletes those of `ids` that are still due.
    /// They are from the last call of [`Self::next`]. Returns how many rows went.
    async fn remove(&self, connection: &mut Connection, ids: &[i64]) -> Result<u64, DbError>;
}

/// The rows of one range that are to be removed, in the order of their primary key.
pub struct Due {
    pub table: String,
    pub ids: Vec<i64>,
    /// How many of them have lost their match or outcome.
    pub orphans: usize,
}

/// The present time and the time before which rows are old.
#[derive(Clone, Copy)]
pub struct Times {
    pub now: Timestamp,
    pub cutoff: Timestamp,
}

impl Times {
    /// Goes by the earlier of `now` and the database's clock, since either may be wrong.
    pub async fn read(
        connection: &mut Connection,
        now: Timestamp,
        age: Duration,
    ) -> Result<Self, DbError> {
        let now = now.min(connection.one(&format!("SELECT {}", connection.engine().now())).await?);
        Ok(Self {
            now,
            cutoff: now.checked_sub(age).unwrap_or_default().max(Timestamp::UNIX_EPOCH),
        })
    }
}
