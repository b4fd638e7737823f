//! Says when background work must leave the database and the disk to the feed.

use super::{Connection, DbError, nodes, writer_lock};

/// A worker that keeps up leaves fewer files than this waiting.
const BACKLOG: u64 = 20;

/// Why work should wait. Work that only reads waits for a backlog alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Throttle {
    #[error("the feed is paused. Run `feedkeeper resume`")]
    Paused,
    #[error("files are waiting to be loaded")]
    Backlog,
}

impl Throttle {
    /// `None` if work may go on. `waiting` leaves out the files that are set aside.
    pub fn verdict(waiting: u64, paused: bool) -> Option<Self> {
        if paused { Some(Self::Paused) } else { (waiting >= BACKLOG).then_some(Self::Backlog) }
    }

    /// The verdict for all live nodes.
    pub async fn read(connection: &mut Connection) -> Result<Option<Self>, DbError> {
        let paused = writer_lock::peek(connection).await?.paused;
        Ok(Self::verdict(nodes::waiting_elsewhere(connection, "", BACKLOG).await?, paused))
    }
}
