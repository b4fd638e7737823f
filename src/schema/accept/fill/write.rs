//! Writes rows and cells in short transactions, between those of the daemon.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Fill, ROWS_PER_TRANSACTION};
use crate::catalog::{Kind, TableId, Value};
use crate::db::DbError;
use crate::db::live_schema::LiveTable;
use crate::ingest::loader::{LoadError, Piece, Staged};
use crate::schema::accept::sql;
use crate::store::Written;

impl Fill<'_> {
    /// Writes the records of new tables that have been read so far.
    pub(super) async fn write_rows(&mut self) -> Result<(), LoadError> {
        let rows = Piece { records: std::mem::take(&mut self.pending), ..Piece::default() };
        self.pending_bytes = 0;
        while !rows.records.is_empty() && self.begin().await?.is_some() {
            let mut staged = Staged::default();
            let written = self.loader.write_piece("", &rows, &mut staged).await;
            if self.finish(written.map(|()| staged.written)).await? {
                self.tally.unfit_records += staged.skipped.count();
                break;
            }
        }
        Ok(())
    }

    pub(super) async fn write_cells(
        &mut self,
        live: &BTreeMap<String, LiveTable>,
    ) -> Result<(), LoadError> {
        let cells = self.loader.connection.keep_alive_during(self.newest.cells()).await?;
        self.accept.progress.reset();
        self.accept.progress.set_message("Writing values");
        self.accept.progress.set_length(cells);
        for id in self.targets.keys().copied().collect::<Vec<_>>() {
            let live = live.get(&self.catalog.table(id).name).ok_or(LoadError::CatalogChanged)?;
            let (mut next, mut last_own) = (Some(i64::MIN), None);
            while let Some(first) = next {
                let Some(lock_number) = self.begin().await? else { return Ok(()) };
                let others_wrote = last_own != Some(lock_number - 1);
                let page = self.write_page((id, live), first, others_wrote).await;
                let after = page.as_ref().ok().and_then(|(_, after)| *after);
                if self.finish(page.map(|(written, _)| written)).await? {
                    (next, last_own) = (after, Some(lock_number));
                }
            }
        }
        Ok(())
    }

    /// Call it under the writer lock. Also returns the id at which the next page starts.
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
        let cells = self.newest.page(id, first, ROWS_PER_TRANSACTION).await?;
        let cells = if self.is_interrupted() { Vec::new() } else { cells };
        let connection = &mut self.loader.connection;
        crate::backup::mark_as_feed(connection, true).await?;
        let filled = sql::fill(connection, (table, live), &cells).await?;
        crate::backup::mark_as_feed(connection, false).await?;
        let written = self.loader.rules.note_changed(connection, table, &filled.ids).await?;
        for (row, why) in &filled.refused {
            self.tally.unfit_records += 1;
            self.tally.note(&format!("table {}, id {row}", table.name), why);
        }
        self.accept.progress.inc(cells.len() as u64);
        Ok((written, cells.last().and_then(|cell| cell.id.checked_add(1))))
    }

    /// Takes the writer lock, and returns its number. `None` after a signal.
    ///
    /// It uses the loader and not `Connection::with_writer_lock`, because the loader also checks
    /// for a pause and for a changed catalog.
    async fn begin(&mut self) -> Result<Option<i64>, LoadError> {
        while !self.is_interrupted() {
            match self.loader.begin(&self.catalog).await {
                Ok(lock) => return Ok(Some(lock.number)),
                Err(LoadError::Paused) => self.loader.wait_for_resume(&self.accept.stop).await?,
                Err(LoadError::Database(DbError::Conflict(_))) => {}
                // A schema change that left our catalog as it was needs no restart.
                Err(LoadError::CatalogChanged)
                    if Arc::ptr_eq(&self.catalog, &self.loader.context.catalog) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    /// Commits, or rolls back after an error. Returns false after a conflict, which should be
    /// retried.
    async fn finish(&mut self, written: Result<Written, LoadError>) -> Result<bool, LoadError> {
        let connection = &mut self.loader.connection;
        let committed = match connection.or_roll_back(written).await {
            Ok(written) => written.commit(connection).await.map(|()| written).map_err(Into::into),
            failed => failed,
        };
        self.loader.connection.yield_to_writers().await;
        match committed {
            Ok(written) => self.tally.changed += written.rows,
            Err(LoadError::Database(DbError::Conflict(_))) => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }
}
