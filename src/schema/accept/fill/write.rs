//! Writes rows and cells in short transactions, between those of the daemon.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Fill, ROWS_PER_TRANSACTION};
use crate::catalog::{Kind, TableId, Value};
use crate::db::live_schema::LiveTable;
use crate::ingest::loader::{Failure, LoadError, Loader, Piece, Stage, Transaction};
use crate::schema::accept::sql;

impl Fill<'_> {
    /// Writes the records of new tables that have been read so far.
    pub(super) async fn write_rows(&mut self) -> Result<(), LoadError> {
        let rows = Piece { records: std::mem::take(&mut self.pending), ..Piece::default() };
        self.pending_bytes = 0;
        if let Some(loader) = self.row_loader.as_mut().filter(|_| !rows.records.is_empty())
            && let Some(staged) =
                loader.commit_piece(&self.catalog, &rows, &self.accept.stop).await?
        {
            self.tally.changed += staged.written.rows;
            self.tally.unfit_records += staged.skipped.count();
        }
        Ok(())
    }

    pub(super) async fn write_cells(
        &mut self,
        loader: &mut Loader,
        live: &BTreeMap<String, LiveTable>,
    ) -> Result<(), LoadError> {
        self.accept.progress.reset();
        self.accept.progress.set_message("Writing values");
        self.accept.progress.set_length(self.newest.cells().await?);
        for id in self.targets.keys().copied().collect::<Vec<_>>() {
            let live = live.get(&self.catalog.table(id).name).ok_or(LoadError::CatalogChanged)?;
            let (mut next, mut last_own) = (Some(i64::MIN), None);
            while let Some(first) = next.filter(|_| !self.is_interrupted()) {
                let committed = async {
                    let mut transaction = loader.begin(&self.catalog, loader.lock_wait()).await?;
                    let number = transaction.lock.number;
                    let others_wrote = last_own != Some(number - 1);
                    let page =
                        self.write_page(&mut transaction, (id, live), first, others_wrote).await;
                    let after = page.as_ref().ok().copied().flatten();
                    let written = page.map(drop).map_err(|error| Failure::new(Stage::Write, error));
                    self.tally.changed += transaction.commit(written).await?.written.rows;
                    Ok((after, Some(number)))
                };
                match committed.await {
                    Ok(done) => (next, last_own) = done,
                    Err(failure) => drop(loader.wait_out(failure, false, &self.accept.stop).await?),
                }
                // A schema change that left our catalog as it was needs no restart.
                if !Arc::ptr_eq(&self.catalog, &loader.context.catalog) {
                    return Err(LoadError::CatalogChanged);
                }
                loader.connection.yield_to_writers().await;
            }
        }
        Ok(())
    }

    /// Returns the id at which the next page starts.
    async fn write_page(
        &mut self,
        transaction: &mut Transaction<'_>,
        (id, live): (TableId, &LiveTable),
        first: i64,
        others_wrote: bool,
    ) -> Result<Option<i64>, LoadError> {
        let catalog = Arc::clone(&self.catalog);
        let table = catalog.table(id);
        let can_be_blanked = |at: &usize| {
            let column = &table.columns[*at];
            let is_plain = live.column(&column.name).is_some_and(|it| it.default.is_none());
            !(column.kind == Kind::Text && column.fallback == Value::Null && is_plain)
        };
        if others_wrote && self.targets[&id].columns.iter().any(can_be_blanked) {
            let unmoved = self.archive.unmoved(transaction.connection()).await?;
            self.catch_up(unmoved).await?;
        }
        let cells = self.newest.page(id, first, ROWS_PER_TRANSACTION).await?;
        let cells = if self.is_interrupted() { Vec::new() } else { cells };
        let (connection, rules) = transaction.connection_and_rules();
        crate::backup::mark_as_feed(connection, true).await?;
        let filled = sql::fill(connection, (table, live), &cells).await?;
        crate::backup::mark_as_feed(connection, false).await?;
        transaction.staged.written = rules.note_changed(connection, table, &filled.ids).await?;
        for (row, why) in &filled.refused {
            self.tally.unfit_records += 1;
            self.tally.note(&format!("table {}, id {row}", table.name), why);
        }
        self.accept.progress.inc(cells.len() as u64);
        Ok(cells.last().and_then(|cell| cell.id.checked_add(1)))
    }
}
