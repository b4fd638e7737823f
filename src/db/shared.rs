//! One connection that is kept between uses. Concurrent users take turns.

use tokio::sync::Mutex;

use super::{Connection, Database, DbError};

pub struct SharedConnection {
    database: Database,
    /// Taken out while in use, so that work that fails or is cancelled closes it.
    idle: Mutex<Option<Box<Connection>>>,
}

impl SharedConnection {
    pub fn new(database: &Database) -> Self {
        Self { database: database.clone(), idle: Mutex::default() }
    }

    /// Like [`Connection::snapshot`].
    pub async fn snapshot<T>(
        &self,
        read: impl AsyncFnOnce(&mut Connection) -> Result<T, DbError> + Clone,
    ) -> Result<T, DbError> {
        self.run(async move |connection: &mut Connection| connection.snapshot(read).await).await
    }

    /// `work` must be safe to repeat: it runs again if the server had closed the connection.
    pub async fn run<T>(
        &self,
        work: impl AsyncFnOnce(&mut Connection) -> Result<T, DbError> + Clone,
    ) -> Result<T, DbError> {
        let mut idle = self.idle.lock().await;
        loop {
            let is_new = idle.is_none();
            let mut connection = match idle.take() {
                Some(connection) => connection,
                None => Box::new(Box::pin(self.database.connect()).await?),
            };
            // These futures are large. Unboxed, a caller with several would overflow its stack.
            match Box::pin(work.clone()(&mut connection)).await {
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
