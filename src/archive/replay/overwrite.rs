//! `replay --overwrite`: makes rows equal to the archive's last arrival of their version.
//!
//! It reads the whole period first, so that the operator can be asked. A live write always wins:
//!
//! - A row is left if a file that was not read with the archive has a record for it. Such a file is
//!   in the inbox, loaded or not, or has moved to `Parsed/` since.
//! - A row is left if the cells to correct have changed since they were read, whoever wrote them.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::Offset;

use super::days::Days;
use super::reader::Reader;
use super::{Forecast, Replay, ReplayError};
use crate::app::App;
use crate::catalog::Table;
use crate::db::{Connection, DbError};
use crate::feed::Record;
use crate::ingest::import::{Tally, sources_of};
use crate::ingest::loader::{LoadError, Loader, Piece, Purpose, Staged};
use crate::spool::parsed_lock::ParsedLock;
use crate::spool::{ArchivedFile, Day, InboxFile, SpoolError};
use crate::store::corrections::{self, Correction, Corrections};
use crate::util::task::blocking;

/// So many rows hold the writer lock for a fraction of a second.
const ROWS_PER_TRANSACTION: usize = 500;
const LOCK_POLL: Duration = Duration::from_secs(1);

pub struct Overwrite<'a> {
    replay: &'a Replay,
    app: &'a App,
    reader: Reader<'a>,
    corrections: Corrections,
    /// The oldest day to which a file can still be moved.
    first_open_day: Day,
    /// The files in the days' folders that were read, from that day on.
    seen: HashSet<PathBuf>,
    /// The rows that differ, but are left to a live write.
    pub left: u64,
    _parsed_lock: ParsedLock,
}

impl<'a> Overwrite<'a> {
    /// Finds the rows to write. It only reads.
    pub async fn prepare(replay: &'a Replay, app: &'a App) -> Result<Self, ReplayError> {
        let _parsed_lock = ParsedLock::shared(&app.spool).await;
        let now = Timestamp::now();
        let oldest = waiting(app).await?.iter().map(|file| file.arrived).fold(now, Ord::min);
        let mut reader = Reader::start(replay, app).await?;
        let zone = app.config.feed.time_zone.clone();
        let mut this = Self {
            corrections: Corrections::new(&mut reader.connection, zone).await?,
            first_open_day: Day::On(Offset::UTC.to_datetime(oldest).date()),
            seen: HashSet::new(),
            left: 0,
            replay,
            app,
            reader,
            _parsed_lock,
        };
        this.read_archive().await?;
        this.leave_live_writes().await?;
        Ok(this)
    }

    async fn read_archive(&mut self) -> Result<(), ReplayError> {
        let Self { replay, app, reader, corrections, first_open_day, seen, .. } = self;
        let preview = Arc::clone(&reader.preview);
        let mut offer = async |connection: &mut Connection,
                               table: &Table,
                               records: &[&Record],
                               bad: &[i64]| {
            if let Some(at) = preview.catalog.find(&table.name).filter(|_| preview.exists(table)) {
                corrections.offer(connection, table, records).await?;
                corrections.forget(at, bad);
            }
            Ok(())
        };
        // A file that was retried from Error/ lost its ties with pushes, so those files come first.
        let mut retried = Vec::new();
        let mut days = reader.connection.keep_alive_during(Days::start(replay, &app.spool)).await?;
        // The second pass counts what cannot be listed.
        let mut uncounted = Tally::default();
        while let Some((_, listing)) = days.next(&mut reader.connection, &mut uncounted).await? {
            let files = listing.files.into_iter();
            retried.extend(files.filter_map(|file| Some((first_arrival_of_retry(&file)?, file))));
        }
        retried.sort_by_cached_key(|(arrived, file)| (*arrived, file.name.clone()));
        seen.extend(retried.iter().map(|(_, file)| file.path.clone()));
        retried.retain(|(arrived, _)| replay.period.from.is_none_or(|from| from <= *arrived));
        reader.read(retried.into_iter().map(|(_, file)| file).collect(), &mut offer).await?;
        let mut days = reader.connection.keep_alive_during(Days::start(replay, &app.spool)).await?;
        while let Some((day, listing)) =
            days.next(&mut reader.connection, &mut reader.tally).await?
        {
            let mut files = listing.files;
            files.retain(|file| first_arrival_of_retry(file).is_none());
            if day >= *first_open_day {
                seen.extend(files.iter().chain(&listing.duplicates).map(|file| file.path.clone()));
            }
            reader.read(files, &mut offer).await?;
        }
        Ok(())
    }

    /// Reads the inbox before `Parsed/`, so that a file that moves meanwhile is not missed.
    async fn leave_live_writes(&mut self) -> Result<(), ReplayError> {
        let Self { replay, app, reader, corrections, first_open_day, seen, left, .. } = self;
        let counted = (std::mem::take(&mut reader.tally), std::mem::take(&mut reader.tables));
        let mut withdraw = async |_: &mut Connection, _: &Table, records: &[&Record], _: &[i64]| {
            *left += records.iter().filter(|record| corrections.withdraw(record)).count() as u64;
            Ok(())
        };
        let inbox = reader.connection.keep_alive_during(waiting(app)).await?;
        reader.skips_missing_files = true;
        let paths: Vec<_> = inbox.iter().map(|file| app.spool.inbox_path(&file.name)).collect();
        reader.read_sources(&sources_of(&paths), &mut withdraw).await?;
        for day in app.spool.archived_days()?.into_iter().filter(|day| day >= first_open_day) {
            // No pack changes while retention is locked out.
            let spool = Arc::clone(&app.spool);
            let listing = blocking(move || spool.loose_files(day));
            let mut files = reader.connection.keep_alive_during(listing).await?;
            files.retain(|it| replay.period.holds(day, it.arrived) && seen.insert(it.path.clone()));
            reader.read(files, &mut withdraw).await?;
        }
        (reader.tally, reader.tables) = counted;
        Ok(())
    }

    /// The rows to write in each table that has any.
    pub fn rows(&self) -> Vec<(&str, u64)> {
        let due = self.corrections.due().into_iter();
        let catalog = &self.reader.context.catalog;
        due.map(|(at, rows)| (catalog.table(at).name.as_str(), rows.len() as u64)).collect()
    }

    /// The archived files that could not be read. Any of them may hold a later correction.
    pub fn failed_files(&self) -> usize {
        self.reader.tally.failed.len()
    }

    /// More rows differ than one run holds in memory.
    pub fn has_overflowed(&self) -> bool {
        self.corrections.has_overflowed
    }

    pub fn forecast(&mut self) -> Forecast {
        let mut tally = std::mem::take(&mut self.reader.tally);
        let mut tables = std::mem::take(&mut self.reader.tables);
        for (table, rows) in self.rows() {
            tables.entry(table.to_owned()).or_default().updated = rows;
            tally.changed += rows;
        }
        Forecast { tally, tables }
    }

    pub async fn run(&mut self) -> Result<Tally, ReplayError> {
        let mut loader = Loader::start(self.app, Purpose::Overwrite, None).await?;
        // The operator may have taken longer to answer than the server keeps a connection.
        self.reader.connection = self.app.database.connect().await?;
        loader.connection.keep_alive_during(self.leave_live_writes()).await?;
        let mut tally = std::mem::take(&mut self.reader.tally);
        for (at, rows) in self.corrections.due() {
            let table = self.reader.context.catalog.table(at);
            for rows in rows.chunks(ROWS_PER_TRANSACTION) {
                let staged = self.write_with_retries(&mut loader, table, rows).await?;
                tally.changed += staged.written.rows;
                tally.skipped_records += staged.skipped.count();
                tally.list_skipped(&table.name, staged.skipped.faults());
                self.left += rows.len() as u64 - staged.written.rows - staged.skipped.count();
            }
        }
        Ok(tally)
    }

    async fn write_with_retries(
        &self,
        loader: &mut Loader,
        table: &Table,
        rows: &[&Correction],
    ) -> Result<Staged, LoadError> {
        loop {
            let catalog = Arc::clone(&loader.context.catalog);
            let at =
                catalog.find(&table.name).filter(|at| catalog.table(*at).columns == table.columns);
            let at = at.ok_or(LoadError::CatalogChanged)?;
            let written = async {
                loader.begin(&catalog).await?;
                let records = corrections::records_for(&mut loader.connection, (at, table), rows);
                let piece = Piece { records: records.await?, ..Piece::default() };
                let mut staged = Staged::default();
                loader.write_piece("", &piece, &mut staged).await?;
                staged.written.commit(&mut loader.connection).await?;
                Ok(staged)
            };
            let written = written.await;
            match loader.recover(written).await {
                Err(LoadError::Paused) => loader.wait_for_resume(&self.replay.stop).await?,
                Err(LoadError::Database(DbError::Conflict(_))) => {
                    tokio::time::sleep(LOCK_POLL).await
                }
                Err(LoadError::CatalogChanged) => {}
                outcome => {
                    loader.connection.yield_to_writers().await;
                    return outcome;
                }
            }
        }
    }
}

async fn waiting(app: &App) -> Result<Vec<InboxFile>, SpoolError> {
    let spool = Arc::clone(&app.spool);
    blocking(move || spool.waiting()).await
}

/// `None` unless the file came back from `Error/`.
fn first_arrival_of_retry(file: &ArchivedFile) -> Option<Timestamp> {
    let file = InboxFile { name: file.name.clone(), arrived: file.arrived };
    file.is_retry().then(|| file.first_arrival())
}
