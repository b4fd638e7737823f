//! Monitoring's database connections: kept between uses, and with a short timeout.

use std::time::Duration;

use crate::db::{Connection, Database, DbError};

/// Long enough for a few small reads, and short enough for a person who is waiting.
const QUERY_TIMEOUT: Duration = Duration::from_secs(2);

/// Gives up long before `database.timeout` would. The connection is then broken.
pub async fn with_timeout<T>(work: impl Future<Output = Result<T, DbError>>) -> Result<T, DbError> {
    tokio::time::timeout(QUERY_TIMEOUT, work)
        .await
        .map_err(|_| DbError::silent_for(QUERY_TIMEOUT))?
}

#[derive(Default)]
pub struct IdleConnection(Option<Connection>);

impl IdleConnection {
    /// Returns the kept connection, or a new one if that was lost.
    pub async fn take(&mut self, database: &Database) -> Result<Connection, DbError> {
        if let Some(mut connection) = self.0.take()
            && connection.execute("SELECT 1").await.is_ok()
        {
            return Ok(connection);
        }
        database.connect().await
    }

    /// Call this only after the work succeeded. After an error the connection may be broken.
    pub fn keep(&mut self, connection: Connection) {
        self.0 = Some(connection);
    }
}
