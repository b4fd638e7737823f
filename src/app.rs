//! What every part of a running program shares.

use std::sync::Arc;

use crate::config::{Config, ConfigError};
use crate::db::Database;
use crate::health::Health;
use crate::metrics::Metrics;
use crate::monitoring::Monitor;
use crate::spool::{Spool, SpoolError};

#[derive(Clone)]
pub struct App {
    pub config: Arc<Config>,
    pub database: Database,
    pub spool: Arc<Spool>,
    pub metrics: Arc<Metrics>,
    pub health: Arc<Health>,
    pub monitor: Arc<Monitor>,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Spool(#[from] SpoolError),
}

impl App {
    /// Creates the folders. The database is not contacted.
    pub fn open(config: Config) -> Result<Self, OpenError> {
        Ok(Self {
            database: Database::new(&config)?,
            spool: Arc::new(Spool::open(&config)?),
            config: Arc::new(config),
            metrics: Arc::default(),
            health: Arc::default(),
            monitor: Arc::default(),
        })
    }
}

/// Runs file work off the async threads. A panic in it carries on in the caller.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    joined(tokio::task::spawn_blocking(work)).await
}

pub async fn joined<T>(task: tokio::task::JoinHandle<T>) -> T {
    match task.await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // Only a runtime that is shutting down cancels a task, and it drops this one too.
        Err(Err(_)) => std::future::pending().await,
    }
}
