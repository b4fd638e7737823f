//! Why a backup command failed.

use std::io;
use std::path::PathBuf;

use super::sql::ForeignBackup;
use crate::db::DbError;
use crate::util::text::printable;

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error(transparent)]
    Database(#[from] DbError),
    #[error("the backup is off. Add a [backup] section to the settings, and restart the daemon")]
    Off,
    #[error(transparent)]
    Foreign(#[from] ForeignBackup),
    #[error("there is no backup in this database yet. Check backup.schema, or start the daemon")]
    Empty,
    #[error("`{}` is no feed table. Check the name", printable(.0))]
    UnknownTable(String),
    #[error(
        "the table {0} has no history. To keep it from now on, add the table to backup.history"
    )]
    NoHistory(String),
    #[error(
        "{0}, so there is nothing to undo from. Run `feedkeeper replay --tables TABLE` for deleted \
         rows, with --overwrite for wrong values"
    )]
    CannotUndo(String),
    #[error("cannot read the time {}: {problem}", printable(.text))]
    UnreadableTime { text: String, problem: String },
    #[error(
        "a restore is unfinished. Finish it with `feedkeeper backup restore`, or give it up with \
         `feedkeeper resume`"
    )]
    Restoring,
    #[error(
        "{table} does not take its rows back: {message}. Give its columns the types that they have \
         in the backup, and run the restore again. The feed stays paused until then"
    )]
    Refused { table: String, message: String },
    #[error(
        "cannot use the archive {}: {source}. Name a new file in a folder with room for it",
        path.display()
    )]
    Archive { path: PathBuf, source: io::Error },
}
