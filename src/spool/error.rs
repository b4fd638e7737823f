//! What can go wrong with the folders, and what the operator does about it.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::feed::ReadError;
use crate::util::text::printable;

#[derive(Debug, thiserror::Error)]
pub enum SpoolError {
    #[error("cannot {action} {}: {source}. {}", shown(path), next_step(source))]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error(
        "another feedkeeper is running on {}. Stop it, or give this one its own data_dir",
        shown(path)
    )]
    Locked { path: PathBuf },
    #[error(
        "{} is named for two of inbox, parsed and error. Give each its own path in [folders]",
        shown(path)
    )]
    SharedFolder { path: PathBuf },
    #[error(
        "{} does not hold an id of 1 to 32 ASCII characters. Restore it, or delete it to get a new one",
        shown(path)
    )]
    NodeId { path: PathBuf },
    #[error(
        "there is no file named \"{}\" in {}. Take a name from `feedkeeper errors list`",
        printable(name),
        shown(folder)
    )]
    NoSuchFile { name: String, folder: PathBuf },
    #[error(
        "cannot read {}: {cause}. Replace it with a whole copy, or move it elsewhere and unpack what is left with tar",
        shown(path)
    )]
    DamagedArchive { path: PathBuf, cause: String },
    #[error(
        "{} does not match the files that it was made from, so they are kept. If nothing else writes there, check the disk",
        shown(path)
    )]
    PackDiffers { path: PathBuf },
}

impl SpoolError {
    pub fn io(action: &'static str, path: &Path, source: io::Error) -> Self {
        Self::Io { action, path: path.to_owned(), source }
    }

    pub fn from_archive(path: &Path, error: ReadError) -> Self {
        match error {
            ReadError::Io(source) => Self::io("read", path, source),
            ReadError::Fault(fault) => {
                Self::DamagedArchive { path: path.into(), cause: fault.cause }
            }
        }
    }

    pub(super) fn is_not_found(&self) -> bool {
        matches!(self, Self::Io { source, .. } if source.kind() == ErrorKind::NotFound)
    }
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

fn next_step(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::PermissionDenied => "Give the user that runs feedkeeper access to it",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "Free some space on that disk",
        ErrorKind::ReadOnlyFilesystem => {
            "Mount it writable; under systemd, list it in ReadWritePaths="
        }
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::AlreadyExists => {
            "Check the path"
        }
        _ => "Check that path and its disk",
    }
}

/// Adds the action and the path to a system error.
pub trait IoContext<T> {
    fn context(self, action: &'static str, path: &Path) -> Result<T, SpoolError>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn context(self, action: &'static str, path: &Path) -> Result<T, SpoolError> {
        self.map_err(|source| SpoolError::io(action, path, source.into()))
    }
}

/// Turns "no such file" into `None`.
pub(super) fn ignore_not_found<T>(result: Result<T, SpoolError>) -> Result<Option<T>, SpoolError> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}
