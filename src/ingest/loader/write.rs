//! Writes a job's records, and what its files say about the feed, in the open transaction.

use std::collections::BTreeSet;

use super::jobs::WholeFile;
use super::{LoadError, Loader, Piece, Pieces, Purpose, Source, Staged};
use crate::backup::ActiveBackup;
use crate::changes::{Appender, Change};
use crate::config::OnBadRecord;
use crate::db::{DbError, live_schema};
use crate::feed::{self, DriftKind, Fault, FileMetadata};
use crate::ingest::{drift, subscriptions};
use crate::store::Writer;

impl Loader {
    pub(super) fn writer(&mut self) -> Writer<'_, ActiveBackup> {
        let Self { connection, context, rules, options, backup, .. } = self;
        Writer { connection, catalog: &context.catalog, rules, options: *options, backup }
    }

    pub(super) async fn write_batch(&mut self, files: &[WholeFile]) -> Result<Staged, LoadError> {
        let metadata: Vec<_> =
            files.iter().map(|it| (it.source.name.as_str(), &it.metadata)).collect();
        self.record_metadata(&metadata).await?;
        let (mut records, mut file_ends) = (Vec::new(), Vec::new());
        for file in files {
            records.extend(self.wanted(&file.records));
            file_ends.push(records.len());
        }
        let (written, mut changes) = self.writer().write(&records).await?;
        for change in &mut changes {
            change.file = file_ends.partition_point(|end| *end <= change.index);
        }
        let names: Vec<_> = metadata.iter().map(|(name, _)| *name).collect();
        let mut log = Appender::default();
        self.log_changes(&mut log, &changes, &names).await?;
        log.finish(&mut self.connection).await?;
        Ok(Staged {
            written,
            fingerprints: files.iter().map(|file| file.fingerprint.clone()).collect(),
            records: records.len() as u64,
            ..Staged::default()
        })
    }

    pub(super) async fn write_streamed(&mut self, source: &Source) -> Result<Staged, LoadError> {
        if self.on_bad_record() == OnBadRecord::SkipRecord && self.purpose.is_first_load() {
            // Skipping raises no error, so `recover` would not get to doubt the catalog.
            let live = live_schema::catalog(&mut self.connection).await?;
            if self.with_unavailable(live) != *self.context.catalog {
                return Err(LoadError::CatalogChanged);
            }
        }
        let heartbeat = self.app.health.heartbeat();
        let (mut pieces, fingerprint) = Pieces::open_watched(source, &self.context, heartbeat)?;
        let mut staged = Staged { fingerprints: vec![fingerprint], ..Staged::default() };
        let mut log = Appender::default();
        while let Some(piece) = pieces.next(&mut self.connection).await? {
            match self.add_piece(&source.name, &piece, &mut staged, &mut log).await {
                Err(LoadError::Fault(fault)) => {
                    return Err(LoadError::Fault(
                        self.add_later_faults(*fault, pieces).await.into(),
                    ));
                }
                written => written?,
            }
        }
        log.finish(&mut self.connection).await?;
        Ok(staged)
    }

    /// Reads on without writing, so that one round of mending is enough.
    async fn add_later_faults(&mut self, mut fault: Fault, mut pieces: Pieces) -> Fault {
        while !fault.is_full() {
            match pieces.next(&mut self.connection).await {
                Ok(Some(piece)) => fault = fault.and(piece.bad.iter().map(|bad| &bad.fault)),
                Err(LoadError::Fault(damage)) => return fault.and([&*damage]),
                // The file has failed already, whatever else stops the reading.
                Ok(None) | Err(_) => break,
            }
        }
        fault
    }

    /// Writes a piece that has the open transaction to itself.
    pub async fn write_piece(
        &mut self,
        name: &str,
        piece: &Piece,
        staged: &mut Staged,
    ) -> Result<(), LoadError> {
        let mut log = Appender::default();
        self.with_lock_waits(async |it| it.add_piece(name, piece, staged, &mut log).await).await?;
        Ok(log.finish(&mut self.connection).await?)
    }

    /// A bad record is skipped or fails the file, as configured.
    async fn add_piece(
        &mut self,
        name: &str,
        piece: &Piece,
        staged: &mut Staged,
        log: &mut Appender,
    ) -> Result<(), LoadError> {
        self.record_metadata(&[(name, &piece.metadata)]).await?;
        for bad in piece.bad_among(&self.context.catalog, self.purpose.only_tables()) {
            staged.skipped.add(bad, self.on_bad_record())?;
        }
        staged.skipped.check(self.on_bad_record())?;
        let records = self.wanted(&piece.records);
        staged.records += records.len() as u64;
        let written = self.write_all_but_refused(&records, staged).await;
        // A record that was refused fails the file, even if a later one cannot be written now.
        if !written.as_ref().is_err_and(LoadError::ends_connection) {
            staged.skipped.check(self.on_bad_record())?;
        }
        Ok(self.log_changes(log, &written?, &[name]).await?)
    }

    async fn log_changes(
        &mut self,
        log: &mut Appender,
        changes: &[Change<'_>],
        files: &[&str],
    ) -> Result<(), DbError> {
        let Self { connection, context, rules, .. } = self;
        log.append(connection, &context.catalog, &rules.logged, changes, files).await
    }

    fn wanted<'a>(
        &self,
        records: impl IntoIterator<Item = &'a feed::Record>,
    ) -> Vec<&'a feed::Record> {
        let (catalog, only) = (&self.context.catalog, self.purpose.only_tables());
        let records = records.into_iter();
        records.filter(|it| only.is_empty() || catalog.table(it.table).is_among(only)).collect()
    }

    /// Records drift and subscriptions. Fails if the column that drift calls for was just added.
    async fn record_metadata(&mut self, files: &[(&str, &FileMetadata)]) -> Result<(), LoadError> {
        let drift = files.iter().flat_map(|(_, metadata)| &metadata.drift);
        let attributes = drift.filter(|seen| seen.kind == DriftKind::Attribute);
        let tables: BTreeSet<_> =
            attributes.filter_map(|it| self.context.catalog.find(&it.table)).collect();
        for table in tables.into_iter().map(|id| self.context.catalog.table(id)) {
            let live = live_schema::column_names(&mut self.connection, &table.name).await?;
            if live.iter().any(|column| table.position(column).is_none()) {
                return Err(LoadError::CatalogChanged);
            }
        }
        if self.purpose.is_first_load() {
            drift::record(&mut self.connection, files).await?;
            subscriptions::record(&mut self.connection, files).await?;
        } else if matches!(self.purpose, Purpose::Replay { .. }) {
            // A restored database has forgotten some of it.
            drift::record_unlisted(&mut self.connection, files).await?;
        }
        Ok(())
    }
}
