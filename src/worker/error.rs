//! Why the worker could not go on with its files.

use crate::db::DbError;
use crate::ingest::loader::{Failure, LoadError};
use crate::ingest::queue::QueueError;
use crate::ingest::recovery::RecoveryError;

#[derive(Debug, thiserror::Error)]
pub(super) enum WorkError {
    #[error(transparent)]
    Queue(#[from] QueueError),
    #[error(transparent)]
    Load(#[from] Failure),
}

impl From<DbError> for WorkError {
    fn from(error: DbError) -> Self {
        Self::Queue(error.into())
    }
}

impl WorkError {
    pub fn database(&self) -> Option<&DbError> {
        match self {
            Self::Queue(
                QueueError::Database(error) | QueueError::Recovery(RecoveryError::Database(error)),
            )
            | Self::Load(Failure { error: LoadError::Database(error), .. }) => Some(error),
            _ => None,
        }
    }
}
