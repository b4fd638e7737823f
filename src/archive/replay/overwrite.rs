//! `replay --overwrite`: writes the last record of each row that a survey found to differ.
//!
//! The version rule is applied again under the writer lock, so a live write always wins.

use std::sync::Arc;

use super::differences::Kind;
use super::{ReplayError, Survey};
use crate::app::App;
use crate::catalog::Table;
use crate::feed::Record;
use crate::ingest::loader::{LoadError, Loader, Piece, Purpose, Staged};

impl Survey<'_> {
    /// Returns how many rows were left, because the live feed has written them since.
    pub async fn overwrite(&mut self, app: &App) -> Result<u64, ReplayError> {
        let mut loader = Loader::start(app, Purpose::Overwrite, None).await?;
        let (catalog, mut left) = (Arc::clone(&self.catalog), 0);
        self.tally.changed = 0;
        let counts = self.comparison.differences.counts().await?;
        for (at, kind, _) in counts.into_iter().filter(|(_, kind, _)| *kind != Kind::Raised) {
            let (table, mut last) = (catalog.table(at), None);
            loop {
                let page = self.comparison.differences.page((at, kind), last).await?;
                let records: Vec<_> = page.into_iter().map(|found| found.record).collect();
                let Some(record) = records.last() else { break };
                last = Some(record.id);
                let staged = self.write_with_retries(&mut loader, table, &records).await?;
                self.tally.changed += staged.written.rows;
                self.tally.skipped_records += staged.skipped.count();
                self.tally.list_skipped(&table.name, staged.skipped.faults());
                left += records.len() as u64 - staged.written.rows - staged.skipped.count();
            }
        }
        Ok(left)
    }

    async fn write_with_retries(
        &self,
        loader: &mut Loader,
        table: &Table,
        records: &[Record],
    ) -> Result<Staged, LoadError> {
        loop {
            let catalog = Arc::clone(&loader.context.catalog);
            let at =
                catalog.find(&table.name).filter(|at| catalog.table(*at).columns == table.columns);
            let at = at.ok_or(LoadError::CatalogChanged)?;
            let records = records.iter().map(|record| Record { table: at, ..record.clone() });
            let piece = Piece { records: records.collect(), ..Piece::default() };
            match loader.commit_piece(&catalog, &piece, &self.replay.stop).await {
                Err(LoadError::CatalogChanged) => {}
                outcome => return outcome.map(Option::unwrap_or_default),
            }
        }
    }
}
