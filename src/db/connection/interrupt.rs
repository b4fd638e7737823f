//! Stops a statement whose caller has left. Closing its connection would let it run to its end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Connection;
use crate::db::overdue_run::kill_by_id;
use crate::db::{Database, DbError, Engine};

/// The connection is of no use after it was interrupted.
pub enum Interrupter {
    MySql {
        server: String,
        id: u64,
    },
    /// It is read by the handler that `limit_statements` sets.
    Sqlite(Arc<AtomicBool>),
}

impl Connection {
    pub fn interrupter(&self) -> Interrupter {
        match self.engine() {
            Engine::MySql => {
                Interrupter::MySql { server: self.server().identity.clone(), id: self.id() }
            }
            Engine::Sqlite => Interrupter::Sqlite(Arc::clone(&self.is_interrupted)),
        }
    }
}

impl Interrupter {
    pub async fn interrupt(self, database: &Database) -> Result<(), DbError> {
        match self {
            Self::Sqlite(is_interrupted) => is_interrupted.store(true, Ordering::Relaxed),
            Self::MySql { server, id } => {
                let connection = &mut Box::pin(database.connect()).await?;
                // On another server of a cluster, the id is somebody else's.
                if connection.server().identity == server {
                    kill_by_id(connection, id).await?;
                }
            }
        }
        Ok(())
    }
}
