//! Fills accepted columns and tables from the files that have been loaded.
//!
//! - Rows of a new table go through the version rule, as in a replay.
//! - A cell gets the value of the newest record that sent its attribute, and only while it is
//!   blank. Anything else in it was written by the live feed, which is newer, or by the customer.
//! - The live feed can also make a cell blank. So where it can, the files committed meanwhile are
//!   read while holding the turn, just before the cells are written.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::archive::{self, Archive};
use super::{Accept, TablePlan};
use crate::catalog::{COMMON_COLUMNS, Catalog, Kind, Limit, TableId, Value};
use crate::db::accept::{self, Newest};
use crate::db::live_schema::{self, LiveTable};
use crate::db::{DbError, Ties, Written, turn};
use crate::loader::{LoadError, Loader, Piece, Pieces, Reading, Staged};
use crate::ops::import::source;
use crate::spool::{Day, InboxFile};
use crate::text::printable;

/// Holds the turn for a fraction of a second.
const ROWS_PER_TURN: usize = 1000;
/// Well inside the shortest `database.timeout`, after which an idle connection is dropped.
const PING_EVERY: Duration = Duration::from_millis(500);
/// Enough to see what kind of trouble there is.
const MOST_NOTES: usize = 20;

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub files: u64,
    pub changed: u64,
    pub damaged_files: u64,
    pub unfit_records: u64,
    /// What was wrong with the first few of those files and records.
    pub notes: Vec<String>,
    /// A signal ended the work early.
    pub interrupted: bool,
}

struct Target {
    is_new: bool,
    columns: Vec<usize>,
}

struct Fill<'a> {
    accept: &'a Accept<'a>,
    loader: &'a mut Loader,
    catalog: Arc<Catalog>,
    reading: Reading,
    targets: BTreeMap<TableId, Target>,
    archive: Archive,
    newest: Newest,
    /// Until everything that was committed before the new tables existed has been read.
    loads_rows: bool,
    pinged: Instant,
    tally: Tally,
}

pub async fn run(
    accept: &Accept<'_>,
    loader: &mut Loader,
    plans: &[TablePlan],
) -> Result<Tally, LoadError> {
    let catalog = Arc::clone(&loader.reading.catalog);
    let live = live_schema::tables(&mut loader.connection).await?;
    let targets = plans.iter().filter_map(|plan| {
        let id = catalog.find(&plan.name)?;
        let columns = plan.columns.iter().filter_map(|it| catalog.table(id).position(&it.name));
        Some((id, Target { is_new: plan.is_new, columns: columns.collect() }))
    });
    let targets = targets.collect();
    loader.rules.ties = Ties::lose();
    let mut fill = Fill {
        reading: Reading { catalog: lenient(&catalog, &targets).into(), ..loader.reading.clone() },
        archive: loader.connection.keep_alive_during(Archive::open(&accept.app.spool)).await?,
        newest: Newest::open().await?,
        loads_rows: true,
        pinged: Instant::now(),
        tally: Tally::default(),
        accept,
        loader,
        catalog,
        targets,
    };
    fill.read_everything().await?;
    fill.write_cells(&live).await?;
    Ok(fill.tally)
}

/// The catalog with any text allowed in the columns that are not being filled. The kit loaded
/// records with values that we would refuse, and their new attributes are wanted too.
fn lenient(catalog: &Catalog, targets: &BTreeMap<TableId, Target>) -> Catalog {
    let mut tables = catalog.tables().to_vec();
    for (id, target) in targets.iter().filter(|(_, target)| !target.is_new) {
        for (at, column) in tables[*id].columns.iter_mut().enumerate().skip(COMMON_COLUMNS.len()) {
            if !target.columns.contains(&at) {
                (column.kind, column.limit) = (Kind::Text, Limit::None);
            }
        }
    }
    Catalog::new(tables)
}

impl Fill<'_> {
    fn is_interrupted(&mut self) -> bool {
        self.tally.interrupted |= self.accept.stop.is_cancelled();
        self.tally.interrupted
    }

    async fn read_everything(&mut self) -> Result<(), LoadError> {
        let accept = self.accept;
        let archived = self.loader.connection.keep_alive_during(self.archive.count()).await?;
        accept.progress.reset();
        accept.progress.set_message("Reading files");
        accept.progress.set_length(archived + accept.more_files.len() as u64);
        for path in &accept.more_files {
            self.read_file(path).await?;
            self.count_file();
        }
        for day in self.archive.days().await? {
            // Twice, because a listing can miss a file that is being compressed.
            self.read_day(day).await?;
            self.read_day(day).await?;
            self.archive.leave(day);
        }
        self.catch_up().await?;
        self.loads_rows = false;
        Ok(())
    }

    async fn read_day(&mut self, day: Day) -> Result<(), LoadError> {
        for path in self.loader.connection.keep_alive_during(self.archive.unseen(day)).await? {
            if self.read_file(&path).await? || self.read_file(&archive::compressed(&path)).await? {
                self.count_file();
            }
        }
        Ok(())
    }

    fn count_file(&mut self) {
        self.tally.files += 1;
        self.accept.progress.inc(self.loads_rows.into());
    }

    /// Reads all that was committed before this call and has not been read yet.
    async fn catch_up(&mut self) -> Result<(), LoadError> {
        let mut unmoved = self.archive.unmoved(&mut self.loader.connection).await?;
        loop {
            for day in self.archive.days().await? {
                if self.archive.is_open(day) {
                    self.read_day(day).await?;
                }
            }
            let mut read = 0;
            while read < unmoved.len() && self.read_file(&unmoved[read]).await? {
                read += 1;
            }
            if read == unmoved.len() {
                return Ok(());
            }
            // That file has just moved, perhaps behind the listing's back.
            unmoved.drain(..=read);
            unmoved.retain(|path| path.exists());
        }
    }

    /// False if the file is gone.
    async fn read_file(&mut self, path: &Path) -> Result<bool, LoadError> {
        if self.is_interrupted() {
            return Ok(false);
        }
        let mut pieces = match Pieces::open(path, &self.reading) {
            Err(LoadError::Unreadable { source, .. }) if source.kind() == ErrorKind::NotFound => {
                return Ok(false);
            }
            opened => opened?.0,
        };
        let file = InboxFile { name: source(0, path).name, arrived: Default::default() };
        loop {
            if self.pinged.elapsed() > PING_EVERY {
                turn::peek(&mut self.loader.connection).await?;
                self.pinged = Instant::now();
            }
            match pieces.next(&mut self.loader.connection).await {
                Ok(Some(piece)) if !self.is_interrupted() => self.take(&file, piece).await?,
                Ok(_) => return Ok(true),
                Err(LoadError::Fault(fault)) => {
                    self.tally.damaged_files += 1;
                    self.tally.note(&path.to_string_lossy(), &fault.cause);
                    return Ok(true);
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn take(&mut self, file: &InboxFile, piece: Piece) -> Result<(), LoadError> {
        for fault in piece.bad.iter().map(|bad| &bad.fault) {
            let table = fault.table.as_ref().and_then(|table| self.catalog.find(table));
            if table.is_some_and(|table| self.targets.contains_key(&table)) {
                self.tally.unfit_records += 1;
                let fault = fault.to_string();
                self.tally.note(&file.name, fault.rsplit_once(". ").map_or(&fault, |it| it.0));
            }
        }
        let mut rows = Piece::default();
        for record in piece.records {
            let Some(target) = self.targets.get(&record.table) else { continue };
            for &at in &target.columns {
                let value = match &record.values[at] {
                    Some(Value::Null) => &self.catalog.table(record.table).columns[at].fallback,
                    Some(value) => value,
                    None => continue,
                };
                self.newest.offer(&record, (at, value), !file.is_retry()).await?;
            }
            if target.is_new && self.loads_rows {
                rows.records.push(record);
            }
        }
        while !rows.records.is_empty() && self.begin().await?.is_some() {
            let mut staged = Staged::default();
            let written = self.loader.write_piece(&file.name, &rows, &mut staged).await;
            if self.commit(written.map(|()| staged.written)).await? {
                self.tally.unfit_records += staged.skipped.count();
                break;
            }
        }
        Ok(())
    }

    async fn write_cells(&mut self, live: &BTreeMap<String, LiveTable>) -> Result<(), LoadError> {
        let cells = self.loader.connection.keep_alive_during(self.newest.cells()).await?;
        self.accept.progress.reset();
        self.accept.progress.set_message("Writing values");
        self.accept.progress.set_length(cells);
        for id in self.targets.keys().copied().collect::<Vec<_>>() {
            let live = live.get(&self.catalog.table(id).name).ok_or(LoadError::CatalogChanged)?;
            let (mut next, mut own_turn) = (Some(i64::MIN), None);
            while let Some(first) = next {
                let Some(turn) = self.begin().await? else { return Ok(()) };
                let others_wrote = own_turn != Some(turn - 1);
                let page = self.write_page((id, live), first, others_wrote).await;
                let after = page.as_ref().ok().and_then(|(_, after)| *after);
                if self.commit(page.map(|(written, _)| written)).await? {
                    (next, own_turn) = (after, Some(turn));
                }
            }
        }
        Ok(())
    }

    /// Within the turn. Also gives the id at which the next page starts.
    async fn write_page(
        &mut self,
        (id, live): (TableId, &LiveTable),
        first: i64,
        others_wrote: bool,
    ) -> Result<(Written, Option<i64>), LoadError> {
        let catalog = Arc::clone(&self.catalog);
        let table = catalog.table(id);
        let can_be_blanked = |at: &usize| {
            let column = &table.columns[*at];
            let is_plain = live.column(&column.name).is_some_and(|it| it.default.is_none());
            !(column.kind == Kind::Text && column.fallback == Value::Null && is_plain)
        };
        if others_wrote && self.targets[&id].columns.iter().any(can_be_blanked) {
            self.catch_up().await?;
        }
        let cells = self.newest.page(id, first, ROWS_PER_TURN).await?;
        let cells = if self.is_interrupted() { Vec::new() } else { cells };
        let connection = &mut self.loader.connection;
        let filled = accept::fill(connection, (table, live), &cells).await?;
        let written = self.loader.rules.note_changed(connection, table, &filled.ids).await?;
        for (row, why) in &filled.refused {
            self.tally.unfit_records += 1;
            self.tally.note(&format!("table {}, id {row}", table.name), why);
        }
        self.accept.progress.inc(cells.len() as u64);
        Ok((written, cells.last().and_then(|cell| cell.id.checked_add(1))))
    }

    /// Waits for the turn, and gives its number. `None` after a signal.
    async fn begin(&mut self) -> Result<Option<i64>, LoadError> {
        while !self.is_interrupted() {
            match self.loader.begin(&self.catalog).await {
                Ok(turn) => return Ok(Some(turn.number)),
                Err(LoadError::Paused) => self.loader.wait_for_resume(&self.accept.stop).await?,
                Err(LoadError::Database(DbError::Contended(_))) => {}
                // An announcement that changed nothing for us does not call for starting over.
                Err(LoadError::CatalogChanged)
                    if Arc::ptr_eq(&self.catalog, &self.loader.reading.catalog) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    /// Ends the transaction. False if it lost to another, and is to be tried again.
    async fn commit(&mut self, written: Result<Written, LoadError>) -> Result<bool, LoadError> {
        let connection = &mut self.loader.connection;
        let committed = match connection.or_roll_back(written).await {
            Ok(written) => written.commit(connection).await.map(|()| written).map_err(Into::into),
            failed => failed,
        };
        self.loader.let_others_in().await;
        match committed {
            Ok(written) => self.tally.changed += written.rows,
            Err(LoadError::Database(DbError::Contended(_))) => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }
}

impl Tally {
    fn note(&mut self, place: &str, trouble: &str) {
        if self.notes.len() < MOST_NOTES {
            self.notes.push(printable(&format!("{place}: {trouble}")));
        }
    }
}
