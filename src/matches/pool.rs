//! A few kept connections, so that a crowd of readers cannot use up the server's.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use crate::db::{Connection, Database, DbError, SharedConnection};

pub struct Pool {
    connections: Vec<SharedConnection>,
    turn: AtomicUsize,
}

impl Pool {
    /// Connections are opened when they are needed.
    pub fn new(database: &Database, size: usize) -> Self {
        let connections = (0..size).map(|_| SharedConnection::new(database)).collect();
        Self { connections, turn: AtomicUsize::new(0) }
    }

    /// Runs `work` in a snapshot. The server stops a query after `limit`. The call ends after
    /// twice that, even if it still waits for its connection.
    pub async fn read<T>(
        &self,
        limit: Duration,
        work: impl AsyncFn(&mut Connection) -> Result<T, DbError>,
    ) -> Result<T, DbError> {
        let too_slow = || {
            let why = "reading the matches took too long. Ask for less, or check the server's \
                       load and run `feedkeeper check`";
            DbError::Unusable(why.into())
        };
        let limited = async |connection: &mut Connection| {
            let started = Instant::now();
            connection.limit_statements(Some(limit)).await?;
            work(connection)
                .await
                .map_err(|it| if started.elapsed() < limit { it } else { too_slow() })
        };
        let turn = self.turn.fetch_add(1, Ordering::Relaxed) % self.connections.len();
        let read = tokio::time::timeout(2 * limit, self.connections[turn].snapshot(limited));
        read.await.unwrap_or_else(|_| Err(too_slow()))
    }
}
