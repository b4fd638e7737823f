//! A connection that is used now and then, and replaced when it has been lost in between.

use std::time::Duration;

use crate::db::{Connection, Database, DbError, monitoring};

/// How long monitoring waits for the database: long for a few small reads, short for a person.
const PATIENCE: Duration = Duration::from_secs(2);

/// Gives up on `work` long before database.timeout would. Its connection is then spent.
pub async fn briefly<T>(work: impl Future<Output = Result<T, DbError>>) -> Result<T, DbError> {
    let silent = |_| DbError::Unreachable(format!("no answer within {}s", PATIENCE.as_secs()));
    tokio::time::timeout(PATIENCE, work).await.map_err(silent)?
}

#[derive(Default)]
pub struct Link(Option<Connection>);

impl Link {
    pub async fn take(&mut self, database: &Database) -> Result<Connection, DbError> {
        if let Some(mut connection) = self.0.take()
            && monitoring::ping(&mut connection).await.is_ok()
        {
            return Ok(connection);
        }
        database.connect().await
    }

    /// Only a connection whose work went well is worth keeping.
    pub fn keep(&mut self, connection: Connection) {
        self.0 = Some(connection);
    }
}
