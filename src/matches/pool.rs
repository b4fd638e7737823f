//! A few kept connections and a thread, so that a crowd of readers cannot use up the server's
//! connections, and a large reply does not hold up the admin listener.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_all;
use tokio::sync::{Mutex, oneshot};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::task::LocalPoolHandle;

use crate::db::{Connection, Database, DbError, SharedConnection};

/// Most reads end within this time, which costs less than stopping them and connecting again.
const GRACE: Duration = Duration::from_millis(50);

pub struct Pool {
    database: Database,
    connections: Vec<Arc<Mutex<SharedConnection>>>,
    thread: LocalPoolHandle,
}

impl Pool {
    /// Connections are opened when they are needed.
    pub fn new(database: &Database, size: usize) -> Self {
        let connections = (0..size).map(|_| Arc::new(SharedConnection::new(database).into()));
        let (connections, thread) = (connections.collect(), LocalPoolHandle::new(1));
        Self { database: database.clone(), connections, thread }
    }

    /// Runs `work` in a snapshot. It waits up to `limit` for a connection, the server stops a query
    /// after `limit`, and the call ends after twice that. Dropping the call stops its query.
    pub async fn read<T: Send + 'static>(
        &self,
        limit: Duration,
        work: impl AsyncFn(&mut Connection) -> Result<T, DbError> + Send + 'static,
    ) -> Result<T, DbError> {
        let deadline = Instant::now() + 2 * limit;
        let free = self.connections.iter().map(|it| Box::pin(Arc::clone(it).lock_owned()));
        let free = timeout(limit, select_all(free)).await.map(|(connection, ..)| connection);
        let connection = free.map_err(|_| {
            DbError::Unusable("too many requests of this kind are waiting. Ask again later".into())
        })?;
        let (database, (mut reply, outcome)) = (self.database.clone(), oneshot::channel());
        self.thread.spawn_pinned(move || async move {
            let interrupter = Cell::new(None);
            let limited = async |connection: &mut Connection| {
                let started = Instant::now();
                interrupter.set(Some(connection.interrupter()));
                connection.limit_statements(Some(limit)).await?;
                let outcome = work(connection).await;
                outcome.map_err(|it| if started.elapsed() < limit { it } else { too_slow() })
            };
            let outcome = tokio::select! {
                outcome = timeout_at(deadline, connection.snapshot(limited)) => Some(outcome),
                () = async { reply.closed().await; sleep(GRACE).await } => None,
            };
            if let Some(outcome) = outcome {
                // It fails only if the caller has just left.
                drop(reply.send(outcome.unwrap_or_else(|_| Err(too_slow()))));
            } else if let Some(interrupter) = interrupter.take()
                && let Ok(Err(error)) = timeout(limit, interrupter.interrupt(&database)).await
            {
                tracing::debug!("an abandoned query runs on until its time limit: {error}");
            }
        });
        let crashed = |_| DbError::Unusable("the read crashed. Please report it".into());
        outcome.await.map_err(crashed)?
    }
}

fn too_slow() -> DbError {
    let why = "reading the matches took too long. Ask for less, or check the server's load and run \
               `feedkeeper check`";
    DbError::Unusable(why.into())
}
