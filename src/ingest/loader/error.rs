//! Why a file was not loaded, and what that means for the file.

use std::io;
use std::path::{Path, PathBuf};

use crate::db::DbError;
use crate::feed::{Fault, ReadError};
use crate::spool::SpoolError;
use crate::util::text::printable;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("the feed is paused. Run `feedkeeper resume`")]
    Paused,
    #[error("the tables changed while the file was being read. Try again")]
    CatalogChanged,
    #[error(transparent)]
    Fault(Box<Fault>),
    #[error("cannot read {}: {source}. Check the file and its disk", printable(&path.to_string_lossy()))]
    Unreadable { path: PathBuf, source: io::Error },
    /// The server works but does not take a file's rows, and they are not clearly at fault.
    #[error(transparent)]
    Blocked(DbError),
    #[error(transparent)]
    Database(DbError),
    #[error(transparent)]
    Spool(#[from] SpoolError),
}

impl From<DbError> for LoadError {
    fn from(error: DbError) -> Self {
        match error {
            DbError::SchemaChanged => Self::CatalogChanged,
            other => Self::Database(other),
        }
    }
}

impl LoadError {
    /// For an error that came while a file's rows were being written.
    pub(super) fn into_blocked(self) -> Self {
        match self {
            Self::Database(DbError::Conflict(_) | DbError::TooLarge { .. }) => self,
            Self::Database(error) if !error.ends_connection() => Self::Blocked(error),
            other => other,
        }
    }

    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Database(error) if error.is_conflict())
    }

    pub fn ends_connection(&self) -> bool {
        matches!(self, Self::Database(error) if error.ends_connection())
    }

    /// What went wrong, in the same words for every file that it happens to.
    pub fn cause(&self) -> String {
        match self {
            Self::Blocked(error) => error.server_message(),
            Self::Database(DbError::Conflict(words)) => format!("the database is busy: {words}"),
            Self::Unreadable { source, .. } => format!("the file cannot be read: {source}"),
            other => other.to_string(),
        }
    }

    pub fn unreadable(path: &Path, source: io::Error) -> Self {
        Self::Unreadable { path: path.to_owned(), source }
    }

    pub fn from_reading(path: &Path, error: ReadError) -> Self {
        match error {
            ReadError::Fault(fault) => Self::Fault(fault.into()),
            ReadError::Io(source) => Self::unreadable(path, source),
        }
    }

    pub fn is_missing_file(&self) -> bool {
        matches!(self, Self::Unreadable { source, .. } if source.kind() == io::ErrorKind::NotFound)
    }

    /// What to tell the operator if a file that was loaded alone failed, and others need not.
    pub fn fault(&self) -> Option<Fault> {
        match self {
            Self::Fault(fault) => Some((**fault).clone()),
            Self::Blocked(error) => Some(Fault::new(
                format!("the database does not take the file: {}", error.server_message()),
                "Run `feedkeeper check`, remove the cause, and load the file again.",
            )),
            Self::Database(DbError::TooLarge { setting }) => Some(Fault::new(
                format!("the file is too large for one transaction under the server's {setting}"),
                format!(
                    "Load it with `feedkeeper import --chunked`, or raise {setting} and retry it."
                ),
            )),
            Self::Unreadable { source, .. } if source.kind() == io::ErrorKind::PermissionDenied => {
                let advice = "Make it readable for the user that feedkeeper runs as, and retry it.";
                Some(Fault::new("permission to read the file was denied", advice))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_error_that_a_file_may_have_caused_blocks_it() {
        let blocks = |error| matches!(LoadError::from(error).into_blocked(), LoadError::Blocked(_));
        assert!(blocks(DbError::Server { code: 1242, message: String::new() }));
        assert!(!blocks(DbError::Conflict(String::new())));
        assert!(!blocks(DbError::Timeout(std::time::Duration::ZERO)));
        assert!(!blocks(DbError::SchemaChanged));
    }

    #[test]
    fn a_disk_error_is_not_the_fault_of_the_file() {
        let error = |kind: io::ErrorKind| LoadError::unreadable(Path::new("1.xml"), kind.into());
        assert!(error(io::ErrorKind::PermissionDenied).fault().is_some());
        assert!(error(io::ErrorKind::Other).fault().is_none());
    }
}
