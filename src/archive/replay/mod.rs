//! Loads `Parsed/` again, in arrival order.
//!
//! - A replayed record loses a tie, so a replay beside the live feed never undoes a correction.
//! - Bad records, drift and subscription gaps were recorded on arrival, and are not counted again.
//! - Retention is locked out before the first listing, so every listed file can be read.
//! - One day is listed at a time: an archive can hold more names than memory.

mod forecast;
mod overwrite;
mod reader;
mod sql;

use std::sync::Arc;

use indicatif::ProgressBar;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::catalog::Catalog;
use crate::config::{Config, OnBadRecord};
use crate::db::{Connection, DbError};
use crate::ingest::import::{Import, Tally};
use crate::ingest::loader::{LoadError, Purpose};
use crate::ingest::recovery;
use crate::spool::period::Period;
use crate::spool::{ArchivedFile, Day, SpoolError};
use crate::util::task::blocking;
use crate::util::text::printable;

pub use forecast::{Forecast, forecast};
pub use overwrite::Overwrite;
pub use reader::Rows;

pub struct Replay {
    pub period: Period,
    /// If empty, all of them.
    pub tables: Vec<String>,
    pub existing_only: bool,
    /// Counts bytes on disk, before decompression.
    pub progress: ProgressBar,
    pub stop: CancellationToken,
}

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error(
        "there is no feed table named \"{}\". Take a name from `feedkeeper schema print`",
        printable(.0)
    )]
    NoSuchTable(String),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Database(#[from] DbError),
    #[error(transparent)]
    Spool(#[from] SpoolError),
}

/// Whether the replay loaded everything. Under `skip-record`, a bad record already went to `Error/`
/// on arrival. Otherwise the record was good then, so skipping it now loses data.
pub fn is_complete(tally: &Tally, config: &Config) -> bool {
    let may_skip = config.feed.on_bad_record == OnBadRecord::SkipRecord;
    tally.failed.is_empty() && !tally.interrupted && (may_skip || tally.skipped_records == 0)
}

impl Replay {
    pub async fn run(&self, app: &App) -> Result<Tally, ReplayError> {
        let purpose =
            Purpose::Replay { tables: self.tables.clone(), existing_only: self.existing_only };
        let mut import =
            Import::start(app, purpose, self.progress.clone(), self.stop.clone()).await?;
        self.check_tables(&import.loader.context.catalog)?;

        for day in self.days(app, &mut import.loader.connection).await? {
            if import.is_interrupted() {
                break;
            }
            let files = self.files(app, day, &mut import.loader.connection).await?;
            import.load(&files.into_iter().map(|file| file.path).collect::<Vec<_>>()).await?;
        }
        // If no file was found, the files were moved away and the gap is still open.
        let closes_gap = import.tally.files > 0 && is_complete(&import.tally, &app.config);
        if closes_gap && self.tables.is_empty() && !self.existing_only {
            recovery::replayed(app, self.period.from, self.period.to);
        }
        Ok(import.tally)
    }

    fn check_tables(&self, catalog: &Catalog) -> Result<(), ReplayError> {
        let unknown = self.tables.iter().find(|name| catalog.find(name).is_none());
        unknown.map_or(Ok(()), |name| Err(ReplayError::NoSuchTable(name.clone())))
    }

    /// The days that the period touches. Sets the length of the progress bar.
    async fn days(&self, app: &App, connection: &mut Connection) -> Result<Vec<Day>, SpoolError> {
        let mut days = app.spool.archived_days()?;
        days.retain(|day| self.period.touches(*day));
        if !self.progress.is_hidden() {
            for day in days.iter().take_while(|_| !self.stop.is_cancelled()) {
                let files = self.files(app, *day, connection).await?;
                self.progress.inc_length(files.iter().map(|file| file.size).sum());
            }
            self.progress.reset_eta();
        }
        Ok(days)
    }

    async fn files(
        &self,
        app: &App,
        day: Day,
        connection: &mut Connection,
    ) -> Result<Vec<ArchivedFile>, SpoolError> {
        self.progress.set_message(match day {
            Day::Undated => String::new(),
            Day::On(date) => date.to_string(),
        });
        let spool = Arc::clone(&app.spool);
        let mut files = connection.keep_alive_during(blocking(move || spool.archived(day))).await?;
        files.retain(|file| self.period.holds(day, file.arrived));
        Ok(files)
    }
}
