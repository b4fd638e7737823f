//! One connection that concurrent requests take turns to read from.

use tokio::sync::Mutex;

use super::{Connection, Database, DbError};

pub struct SharedConnection {
    database: Database,
    /// Taken out while in use, so that a cancelled read closes it.
    idle: Mutex<Option<Connection>>,
}

impl SharedConnection {
    pub fn new(database: &Database) -> Self {
        Self { database: database.clone(), idle: Mutex::default() }
    }

    /// Like [`Connection::snapshot`]. Reconnects once if the server has closed the connection.
    pub async fn snapshot<T>(
        &self,
        read: impl AsyncFnOnce(&mut Connection) -> Result<T, DbError> + Clone,
    ) -> Result<T, DbError> {
        let mut idle = self.idle.lock().await;
        loop {
            let is_new = idle.is_none();
            let mut connection = match idle.take() {
                Some(connection) => connection,
                None => self.database.connect().await?,
            };
            match connection.snapshot(read.clone()).await {
                Ok(value) => {
                    *idle = Some(connection);
                    return Ok(value);
                }
                Err(error) if error.ends_connection() && !is_new => {}
                Err(error) => return Err(error),
            }
        }
    }
}
