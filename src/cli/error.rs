//! How a command's error is shown, and its exit status.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use crate::app::OpenError;
use crate::config::ConfigError;

#[derive(Debug, thiserror::Error)]
pub enum CliError {
    #[error(transparent)]
    Settings(#[from] ConfigError),
    #[error("{0}")]
    Usage(String),
    #[error("cannot read {}: {source}. Check its path and permissions", path.display())]
    Unreadable { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Failed(Box<dyn std::error::Error + Send + Sync>),
}

/// An error that is printed as it is, and ends the command with status 1.
pub trait Failure: std::error::Error + Send + Sync + 'static {}

impl Failure for crate::daemon::DaemonError {}
impl Failure for crate::db::DbError {}
impl Failure for crate::ingest::loader::LoadError {}
impl Failure for crate::simulator::SimulateError {}
impl Failure for crate::spool::SpoolError {}

impl<E: Failure> From<E> for CliError {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl From<OpenError> for CliError {
    fn from(error: OpenError) -> Self {
        match error {
            OpenError::Config(error) => error.into(),
            OpenError::Spool(error) => error.into(),
        }
    }
}

impl CliError {
    pub(super) fn report(self) -> ExitCode {
        let status = match &self {
            // The reader, such as `head`, has all that it wanted.
            Self::Io(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                return ExitCode::SUCCESS;
            }
            Self::Settings(_) | Self::Usage(_) => 2,
            _ => 1,
        };
        let _ = writeln!(io::stderr(), "error: {self}");
        ExitCode::from(status)
    }
}
