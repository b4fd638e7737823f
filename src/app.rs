//! What every part of a running program shares.

use std::sync::Arc;

use tokio::sync::Notify;

use crate::config::{Config, ConfigError};
use crate::db::Database;
use crate::health::Health;
use crate::metrics::Metrics;
use crate::spool::{Spool, SpoolError};

#[derive(Clone)]
pub struct App {
    pub config: Arc<Config>,
    pub database: Database,
    pub spool: Arc<Spool>,
    pub metrics: Arc<Metrics>,
    pub health: Arc<Health>,
    /// Signalled after each batch that the worker commits.
    pub committed: Arc<Notify>,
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
            committed: Arc::default(),
        })
    }
}
