//! Loads `Parsed/` again, in arrival order.
//!
//! - A replayed record loses a tie, so a replay beside the live feed never undoes a correction.
//! - Bad records, drift and subscription gaps were filed on arrival, and are not counted again.
//! - Retention is held off from before the first listing, so every file that is listed can be read.
//! - One day is listed at a time: an archive can hold more names than memory.

mod forecast;
mod period;

use std::sync::Arc;

use indicatif::ProgressBar;
use tokio_util::sync::CancellationToken;

pub use forecast::{Forecast, Rows, forecast};
pub use period::{Moment, Period};

use super::import::{Import, Tally};
use crate::app::{App, blocking};
use crate::catalog::Catalog;
use crate::config::{Config, OnBadRecord};
use crate::db::{Connection, DbError, Ties};
use crate::loader::LoadError;
use crate::recovery;
use crate::spool::{ArchivedFile, Day, SpoolError};
use crate::text::printable;

pub struct Replay {
    pub period: Period,
    /// If empty, all of them.
    pub tables: Vec<String>,
    pub existing_only: bool,
    /// Counts bytes as they lie on disk.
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

/// Under `skip-record` a bad record was filed when it arrived. Otherwise it was good then, and is
/// missing now.
pub fn is_whole(tally: &Tally, config: &Config) -> bool {
    let may_skip = config.feed.on_bad_record == OnBadRecord::SkipRecord;
    tally.failed.is_empty() && !tally.interrupted && (may_skip || tally.skipped_records == 0)
}

impl Replay {
    pub async fn run(&self, app: &App) -> Result<Tally, ReplayError> {
        let mut import = Import::start(app, self.progress.clone(), self.stop.clone()).await?;
        let loader = &mut import.loader;
        self.check_tables(&loader.reading.catalog)?;
        loader.rules.ties = Ties::lose();
        loader.rules.existing_only = self.existing_only;
        loader.only_tables = self.tables.clone();
        (loader.counts_findings, loader.lists_unknown_drift) = (false, true);
        loader.on_bad_record = OnBadRecord::SkipRecord;

        for day in self.days(app, &mut loader.connection).await? {
            if import.is_interrupted() {
                break;
            }
            let files = self.files(app, day, &mut import.loader.connection).await?;
            import.load(&files.into_iter().map(|file| file.path).collect::<Vec<_>>()).await?;
        }
        // With no file at all, they were moved away, and the database lacks as much as before.
        let mends = import.tally.files > 0 && is_whole(&import.tally, &app.config);
        if mends && self.tables.is_empty() && !self.existing_only {
            recovery::replayed(app, self.period.from, self.period.to);
        }
        Ok(import.tally)
    }

    fn check_tables(&self, catalog: &Catalog) -> Result<(), ReplayError> {
        let unknown = self.tables.iter().find(|name| catalog.find(name).is_none());
        unknown.map_or(Ok(()), |name| Err(ReplayError::NoSuchTable(name.clone())))
    }

    /// The days that the period touches. Sets the length of the progress bar.
    async fn days(&self, app: &App, idle: &mut Connection) -> Result<Vec<Day>, SpoolError> {
        let mut days = app.spool.archived_days()?;
        days.retain(|day| self.period.touches(*day));
        if !self.progress.is_hidden() {
            for day in days.iter().take_while(|_| !self.stop.is_cancelled()) {
                let files = self.files(app, *day, idle).await?;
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
        idle: &mut Connection,
    ) -> Result<Vec<ArchivedFile>, SpoolError> {
        self.progress.set_message(match day {
            Day::Undated => String::new(),
            Day::On(date) => date.to_string(),
        });
        let spool = Arc::clone(&app.spool);
        let mut files = idle.keep_alive_during(blocking(move || spool.archived(day))).await?;
        files.retain(|file| self.period.holds(day, file.arrived));
        Ok(files)
    }
}
