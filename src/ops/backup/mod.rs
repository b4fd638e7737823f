//! What an operator can do with the backup and with history.

mod copier;
mod history;
pub mod prune;
pub mod repair;
pub mod restore;
pub mod verify;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

pub use copier::run;
pub use history::{History, history, instant};

use crate::db::backup::{Mirror, Survey};
use crate::db::{Connection, DbError, Engine};
use crate::text::printable;

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error(transparent)]
    Database(#[from] DbError),
    #[error("the backup is off. Add a [backup] section to the settings, and restart the daemon")]
    Off,
    #[error("there is no backup in this database yet. Check backup.schema, or start the daemon")]
    Empty,
    #[error("{} is no feed table. Check the name", printable(.0))]
    UnknownTable(String),
    #[error("{0} has no history. To keep it from now on, add the table to backup.history")]
    NoHistory(String),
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

/// The tables that the operator named, or all of them.
fn chosen<'a>(survey: &'a Survey, tables: &[String]) -> Result<Vec<&'a Mirror>, BackupError> {
    if let Some(unknown) = tables.iter().find(|table| survey.catalog.find(table).is_none()) {
        return Err(BackupError::UnknownTable(unknown.clone()));
    }
    let mirrors = survey.mirrors.iter();
    Ok(mirrors.filter(|it| tables.is_empty() || it.table.is_among(tables)).collect())
}

/// The same, after the names of those that only the backup still has.
fn lost_and_standing<'a>(
    survey: &'a Survey,
    tables: &[String],
) -> Result<(Vec<String>, Vec<&'a Mirror>), BackupError> {
    let mut lost = crate::db::backup::restore::lost_tables(survey);
    lost.retain(|table| tables.is_empty() || tables.contains(table));
    let standing: Vec<_> = tables.iter().filter(|it| !lost.contains(it)).cloned().collect();
    let mut mirrors = chosen(survey, &standing)?;
    mirrors.retain(|it| tables.is_empty() || it.table.is_among(tables));
    Ok((lost, mirrors))
}

/// The same among those that have history. One that was named must have it.
fn with_history<'a>(survey: &'a Survey, tables: &[String]) -> Result<Vec<&'a Mirror>, BackupError> {
    let mut mirrors = chosen(survey, tables)?;
    mirrors.retain(|mirror| mirror.has_history());
    let is_without = |table: &&String| !survey.mirror(table).is_some_and(Mirror::has_history);
    match tables.iter().find(is_without) {
        Some(table) => Err(BackupError::NoHistory(table.clone())),
        None if mirrors.is_empty() => Err(BackupError::Empty),
        None => Ok(mirrors),
    }
}

/// Runs one transaction of a long command, again for as long as others are in its way.
async fn patiently<T>(
    connection: &mut Connection,
    mut step: impl AsyncFnMut(&mut Connection) -> Result<T, DbError>,
) -> Result<T, DbError> {
    loop {
        let outcome = step(connection).await;
        let_others_in(connection).await;
        if !outcome.as_ref().is_err_and(DbError::is_contended) {
            return outcome;
        }
    }
}

/// A server queues those who wait for the turn, but on SQLite they poll, and need a gap.
async fn let_others_in(connection: &mut Connection) {
    if connection.engine() == Engine::Sqlite {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
