//! Loads `Parsed/` again, in arrival order.
//!
//! - A file has its first arrival, so a replay beside the live feed never undoes a correction.
//! - Bad records and drift were recorded on arrival, and are not counted again.
//! - Retention is locked out before the first listing, so every listed file can be read.
//! - Two days are listed at a time: an archive can hold more names than memory.

mod comparison;
mod differences;
mod overwrite;
mod survey;

use indicatif::ProgressBar;
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::catalog::{Catalog, Table};
use crate::config::{Config, OnBadRecord};
use crate::db::DbError;
use crate::ingest::import::{Days, Import, Tally};
use crate::ingest::loader::{LoadError, Purpose};
use crate::ingest::recovery;
use crate::spool::parsed_lock::ParsedLock;
use crate::spool::period::Period;
use crate::spool::{ArchivedFile, SpoolError};
use crate::util::text::printable;

pub use comparison::Goal;
pub use differences::{Difference, Kind};
pub use survey::{Rows, Survey};

pub struct Replay {
    pub period: Period,
    /// If empty, all of them.
    pub tables: Vec<String>,
    pub existing_only: bool,
    /// Counts the files' bytes.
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
        let _parsed_lock = ParsedLock::shared(&app.spool).await;
        // The first day is listed while the database is opened.
        let mut days = Days::start(&app.spool, self.period, &self.progress, &self.stop).await?;
        let purpose =
            Purpose::Replay { tables: self.tables.clone(), existing_only: self.existing_only };
        let mut import =
            Import::start(app, purpose, self.progress.clone(), self.stop.clone()).await?;
        self.check_tables(&import.loader.context.catalog)?;

        while let Some(files) = self.next_day(&mut days, &mut import.tally).await? {
            import.load(files, false).await?;
        }
        // If no file was found, the files were moved away and the gap is still open.
        let closes_gap = import.tally.files > 0 && is_complete(&import.tally, &app.config);
        if closes_gap && self.tables.is_empty() && !self.existing_only {
            recovery::replayed(app, self.period.from, self.period.to);
        }
        Ok(import.tally)
    }

    pub fn includes(&self, table: &Table) -> bool {
        self.tables.is_empty() || table.is_among(&self.tables)
    }

    /// A damaged pack and a stop go into the tally.
    async fn next_day(
        &self,
        days: &mut Days,
        tally: &mut Tally,
    ) -> Result<Option<Vec<ArchivedFile>>, LoadError> {
        let day =
            days.next(|pack, error| tally.record_failure(&pack.to_string_lossy(), error)).await?;
        tally.interrupted |= self.stop.is_cancelled();
        Ok(day.map(|(_, listing)| listing.files))
    }

    fn check_tables(&self, catalog: &Catalog) -> Result<(), ReplayError> {
        let unknown = self.tables.iter().find(|name| catalog.find(name).is_none());
        unknown.map_or(Ok(()), |name| Err(ReplayError::NoSuchTable(name.clone())))
    }
}
