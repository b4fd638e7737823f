//! A connection that is used now and then, and replaced when it has been lost in between.

use std::time::Duration;

use crate::db::{Connection, Database, DbError, monitoring};

/// How long monitoring waits for the database: long for a few small reads, short for a person.
pub const PATIENCE: Duration = Duration::from_secs(2);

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
