//! Writes rows and cells in short transactions, between those of the daemon.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Fill, ROWS_PER_TURN};
use crate::catalog::{Kind, TableId, Value};
use crate::db::live_schema::LiveTable;
use crate::db::{DbError, Written, accept};
use crate::loader::{LoadError, Piece, Staged};

impl Fill<'_> {
    /// Writes the records of new tables that have been read so far.
    pub(super) async fn write_rows(&mut self) -> Result<(), LoadError> {
        let rows = Piece { records: std::mem::take(&mut self.pending), ..Piece::default() };
        self.pending_bytes = 0;
        while !rows.records.is_empty() && self.begin().await?.is_some() {
            let mut staged = Staged::default();
            let written = self.loader.write_piece("", &rows, &mut staged).await;
            if self.commit(written.map(|()| staged.written)).await? {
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
