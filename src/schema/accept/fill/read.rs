//! Reads the loaded files, and keeps what they say about the accepted tables and columns.

use std::path::Path;

use jiff::Timestamp;

use super::{Fill, ROWS_PER_TRANSACTION};
use crate::catalog::{ID, Value};
use crate::ingest::import::{Days, Groups, Input, list_archive};
use crate::ingest::loader::{LoadError, Piece, Pieces, Source};
use crate::spool::period::Period;
use crate::spool::{ArchivedFile, arrival};

/// Bounds the rows that wait for a transaction when they hold long text, such as images.
const PENDING_BYTES: usize = 4 << 20;

impl Fill<'_> {
    pub(super) async fn read_everything(&mut self) -> Result<(), LoadError> {
        let accept = self.accept;
        let mut days =
            Days::start(&accept.app.spool, Period::default(), &accept.progress, &accept.stop)
                .await?;
        accept.progress.set_message("Reading files");
        let mut next_arrival = arrival::long_before(Timestamp::now());
        for input in accept.more_files.iter().cloned() {
            let mut files = match input {
                Input::Files(files) => files,
                Input::Archive(path) => match list_archive(&path, &accept.stop).await {
                    Ok(archive) => archive.files,
                    Err(error) => self.note_damaged_archive(&path, error).map(|()| vec![])?,
                },
            };
            accept.progress.inc_length(files.iter().map(|file| file.size).sum());
            arrival::set_for_imported(&mut files, &mut next_arrival);
            self.read_archived(files).await?;
        }
        while let Some((day, listing)) =
            days.next(|pack, error| self.note_damaged_archive(pack, error)).await?
        {
            self.archive.mark_seen(day, &listing);
            self.read_archived(listing.files).await?;
        }
        self.is_interrupted();
        if let Some(loader) = &mut self.row_loader {
            let unmoved = self.archive.unmoved(&mut loader.connection).await?;
            self.catch_up(unmoved).await?;
        }
        self.write_rows().await
    }

    /// Returns any error that is neither the archive's fault nor due to a stop.
    fn note_damaged_archive(&mut self, path: &Path, error: LoadError) -> Result<(), LoadError> {
        match error {
            _ if self.is_interrupted() => {}
            LoadError::Fault(fault) => {
                self.tally.damaged_files += 1;
                self.tally.note(&path.to_string_lossy(), &fault.cause);
            }
            error => return Err(error),
        }
        Ok(())
    }

    async fn read_archived(&mut self, files: Vec<ArchivedFile>) -> Result<(), LoadError> {
        let mut groups = Groups::new(files, &self.accept.stop);
        while let Some(sources) = groups.next().await? {
            for source in &sources {
                if self.read_file(source).await? {
                    self.tally.files += 1;
                    // While catching up, the bar counts the values that are written.
                    self.accept.progress.inc(self.row_loader.as_ref().map_or(0, |_| source.size()));
                }
            }
        }
        self.is_interrupted();
        Ok(())
    }

    /// Reads all that was committed before `unmoved` was listed, and has not been read yet.
    pub(super) async fn catch_up(&mut self, mut unmoved: Vec<Source>) -> Result<(), LoadError> {
        loop {
            for day in self.archive.open_days().await? {
                let unseen = self.archive.unseen(day).await?;
                self.read_archived(unseen).await?;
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
            unmoved.retain(|source| source.path.exists());
        }
    }

    /// False if the file is gone.
    async fn read_file(&mut self, source: &Source) -> Result<bool, LoadError> {
        if self.is_interrupted() {
            return Ok(false);
        }
        let mut pieces = match Pieces::open(source, &self.context) {
            Err(error) if error.is_missing_file() => return Ok(false),
            opened => opened?.0,
        };
        loop {
            match pieces.next().await {
                Ok(Some(piece)) if !self.is_interrupted() => self.add_piece(source, piece).await?,
                Ok(_) => return Ok(true),
                Err(LoadError::Fault(fault)) => {
                    self.tally.damaged_files += 1;
                    self.tally.note(&source.label(), &fault.cause);
                    return Ok(true);
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn add_piece(&mut self, file: &Source, piece: Piece) -> Result<(), LoadError> {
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
                self.newest.offer(&record, (at, value)).await?;
            }
            if target.is_new && self.row_loader.is_some() {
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
