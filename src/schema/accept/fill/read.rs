//! Reads the loaded files, and keeps what they say about the accepted tables and columns.

use std::path::Path;
use std::time::{Duration, Instant};

use super::{Fill, ROWS_PER_TRANSACTION};
use crate::catalog::{ID, Value};
use crate::db::writer_lock;
use crate::ingest::import::source;
use crate::ingest::loader::{LoadError, Piece, Pieces};
use crate::schema::accept::archive;
use crate::spool::{Day, InboxFile};

/// Well inside the shortest `database.timeout`, after which an idle connection is dropped.
const PING_INTERVAL: Duration = Duration::from_millis(500);
/// Bounds the rows that wait for a transaction when they hold long text, such as images.
const PENDING_BYTES: usize = 4 << 20;

impl Fill<'_> {
    pub(super) async fn read_everything(&mut self) -> Result<(), LoadError> {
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
            self.archive.finish_day(day);
        }
        self.catch_up().await?;
        self.loads_rows = false;
        self.write_rows().await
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
    pub(super) async fn catch_up(&mut self) -> Result<(), LoadError> {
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
            // That file has just moved, and the listing may have missed it.
            unmoved.drain(..=read);
            unmoved.retain(|path| path.exists());
        }
    }

    /// False if the file is gone.
    async fn read_file(&mut self, path: &Path) -> Result<bool, LoadError> {
        if self.is_interrupted() {
            return Ok(false);
        }
        let mut pieces = match Pieces::open(path, &self.context) {
            Err(error) if error.is_missing_file() => return Ok(false),
            opened => opened?.0,
        };
        let file = InboxFile { name: source(0, path).name, arrived: Default::default() };
        loop {
            if self.pinged.elapsed() > PING_INTERVAL {
                writer_lock::peek(&mut self.loader.connection).await?;
                self.pinged = Instant::now();
            }
            match pieces.next(&mut self.loader.connection).await {
                Ok(Some(piece)) if !self.is_interrupted() => self.add_piece(&file, piece).await?,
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

    async fn add_piece(&mut self, file: &InboxFile, piece: Piece) -> Result<(), LoadError> {
        for fault in piece.bad.iter().map(|bad| &bad.fault) {
            let table = fault.table.as_ref().and_then(|table| self.catalog.find(table));
            if let Some(table) = table.filter(|table| self.targets.contains_key(table)) {
                self.tally.tables_with_unfit.insert(table);
                self.tally.unfit_records += 1;
                let fault = fault.to_string();
                self.tally.note(&file.name, fault.rsplit_once(". ").map_or(&fault, |it| it.0));
            }
        }
        for record in piece.records {
            let Some(target) = self.targets.get(&record.table) else { continue };
            for &at in target.columns.iter().chain([&ID]).filter(|at| record.values[**at].is_some())
            {
                *self.tally.values_read.entry((record.table, at)).or_default() += 1;
            }
            for &at in &target.columns {
                let value = match &record.values[at] {
                    Some(Value::Null) => &self.catalog.table(record.table).columns[at].fallback,
                    Some(value) => value,
                    None => continue,
                };
                self.newest.offer(&record, (at, value), !file.is_retry()).await?;
            }
            if target.is_new && self.loads_rows {
                let texts = record.values.iter().flatten().filter_map(Value::as_text);
                self.pending_bytes += texts.map(str::len).sum::<usize>();
                self.pending.push(record);
            }
        }
        if self.pending_bytes > PENDING_BYTES || self.pending.len() >= ROWS_PER_TRANSACTION {
            self.write_rows().await?;
        }
        Ok(())
    }
}
