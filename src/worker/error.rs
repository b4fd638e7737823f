//! Why the worker could not go on with its files.

use crate::db::DbError;
use crate::ingest::loader::LoadError;
use crate::ingest::queue::QueueError;
use crate::ingest::recovery::RecoveryError;

#[derive(Debug, thiserror::Error)]
pub(super) enum WorkError {
    #[error(transparent)]
    Queue(#[from] QueueError),
    #[error(transparent)]
    Load(#[from] LoadError),
    /// It came after the writer lock was taken, so the files being written may have caused it.
    #[error(transparent)]
    Write(LoadError),
}

impl From<DbError> for WorkError {
    fn from(error: DbError) -> Self {
        Self::Load(error.into())
    }
}

impl WorkError {
    pub fn is_conflict(&self) -> bool {
        self.database().is_some_and(DbError::is_conflict)
    }

    pub fn database(&self) -> Option<&DbError> {
        match self {
            Self::Queue(
                QueueError::Database(error) | QueueError::Recovery(RecoveryError::Database(error)),
            )
            | Self::Load(LoadError::Database(error))
            | Self::Write(LoadError::Database(error)) => Some(error),
            _ => None,
        }
    }
}
