//! Writes a job's records, and what its files say about the feed, in the open transaction.

use std::collections::BTreeSet;

use super::jobs::WholeFile;
use super::{Failure, Job, LoadError, Loader, Piece, Pieces, Purpose, Source, Stage, Transaction};
use crate::backup::ActiveBackup;
use crate::changes::Change;
use crate::config::OnBadRecord;
use crate::db::{DbError, live_schema};
use crate::feed::{self, DriftKind, Fault, FileMetadata};
use crate::ingest::{drift, subscriptions};
use crate::store::Writer;

impl Transaction<'_> {
    pub async fn write_job(&mut self, job: &Job) -> Result<(), Failure> {
        let written = match job {
            Job::Batch { files, .. } => self.write_batch(files).await,
            Job::Streamed(source) => self.write_streamed(source).await,
        };
        self.finish_log(written).await
    }

    /// Writes a piece that has the transaction to itself.
    pub async fn write_piece(&mut self, name: &str, piece: &Piece) -> Result<(), Failure> {
        let written = self.add_piece(name, piece).await;
        self.finish_log(written).await
    }

    async fn finish_log(&mut self, written: Result<(), LoadError>) -> Result<(), Failure> {
        let finished = async {
            written?;
            Ok(std::mem::take(&mut self.log).finish(&mut self.loader.connection).await?)
        };
        finished.await.map_err(|error: LoadError| Failure::new(Stage::Write, error.into_blocked()))
    }

    pub(super) fn writer(&mut self) -> Writer<'_, ActiveBackup> {
        let Loader { connection, context, rules, backup, .. } = self.loader;
        let (options, tables) = (self.options, &mut self.staged.tables);
        Writer { connection, catalog: &context.catalog, rules, options, backup, tables }
    }

    async fn write_batch(&mut self, files: &[WholeFile]) -> Result<(), LoadError> {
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
        self.staged.fingerprints = files.iter().map(|file| file.fingerprint.clone()).collect();
        (self.staged.written, self.staged.records) = (written, records.len() as u64);
        let names: Vec<_> = metadata.iter().map(|(name, _)| *name).collect();
        Ok(self.log_changes(&changes, &names).await?)
    }

    async fn write_streamed(&mut self, source: &Source) -> Result<(), LoadError> {
        let loader = &mut *self.loader;
        if loader.on_bad_record() == OnBadRecord::SkipRecord && loader.purpose.is_first_load() {
            // Skipping raises no error, so nothing else would doubt the catalog.
            let live = live_schema::catalog(&mut loader.connection).await?;
            if loader.with_unavailable(live) != *loader.context.catalog {
                return Err(LoadError::CatalogChanged);
            }
        }
        // Every other writer waits too, so a pipe or a disk that has stalled is given up.
        let (heartbeat, timeout) = (loader.app.health.heartbeat(), loader.connection.timeout());
        let (mut pieces, fingerprint) =
            Pieces::open_within(timeout, source, &loader.context, heartbeat).await?;
        (self.staged.fingerprints, self.streamed) = (vec![fingerprint], Some(source.clone()));
        while let Some(piece) = pieces.next().await? {
            match self.add_piece(&source.name, &piece).await {
                Err(LoadError::Fault(fault)) => {
                    return Err(LoadError::Fault(add_later_faults(*fault, pieces).await.into()));
                }
                written => written?,
            }
        }
        Ok(())
    }

    /// A bad record is skipped or fails the file, as configured.
    async fn add_piece(&mut self, name: &str, piece: &Piece) -> Result<(), LoadError> {
        self.record_metadata(&[(name, &piece.metadata)]).await?;
        let (Loader { context, purpose, .. }, policy) =
            (&*self.loader, self.loader.on_bad_record());
        for bad in piece.bad_among(&context.catalog, purpose.only_tables()) {
            self.staged.skipped.add(bad, policy)?;
        }
        self.staged.skipped.check(policy)?;
        let records = self.wanted(&piece.records);
        self.staged.records += records.len() as u64;
        let written = self.write_all_but_refused(&records).await;
        // A record that was refused fails the file, even if a later one cannot be written now.
        if !written.as_ref().is_err_and(LoadError::ends_connection) {
            self.staged.skipped.check(policy)?;
        }
        Ok(self.log_changes(&written?, &[name]).await?)
    }

    async fn log_changes(&mut self, changes: &[Change<'_>], files: &[&str]) -> Result<(), DbError> {
        let Loader { connection, context, rules, .. } = self.loader;
        self.log.append(connection, &context.catalog, &rules.logged, changes, files).await
    }

    fn wanted<'a>(
        &self,
        records: impl IntoIterator<Item = &'a feed::Record>,
    ) -> Vec<&'a feed::Record> {
        let (catalog, only) = (&self.loader.context.catalog, self.loader.purpose.only_tables());
        let records = records.into_iter();
        records.filter(|it| only.is_empty() || catalog.table(it.table).is_among(only)).collect()
    }

    /// Records drift and subscriptions. Fails if the column that drift calls for was just added.
    async fn record_metadata(&mut self, files: &[(&str, &FileMetadata)]) -> Result<(), LoadError> {
        let drift = files.iter().flat_map(|(_, metadata)| &metadata.drift);
        let attributes = drift.filter(|seen| seen.kind == DriftKind::Attribute);
        let tables: BTreeSet<_> =
            attributes.filter_map(|it| self.loader.context.catalog.find(&it.table)).collect();
        for table in tables.into_iter().map(|id| self.loader.context.catalog.table(id)) {
            let live = live_schema::column_names(&mut self.loader.connection, &table.name).await?;
            if live.iter().any(|column| table.position(column).is_none()) {
                return Err(LoadError::CatalogChanged);
            }
        }
        if self.loader.purpose.is_first_load() {
            drift::record(&mut self.loader.connection, files).await?;
        } else if matches!(self.loader.purpose, Purpose::Replay { .. }) {
            // A restored database has forgotten some of it.
            drift::record_unlisted(&mut self.loader.connection, files).await?;
        }
        if self.loader.purpose.loads_whole_files() {
            let is_replay = !self.loader.purpose.is_first_load();
            subscriptions::record(&mut self.loader.connection, files, is_replay).await?;
        }
        Ok(())
    }
}

/// Reads on without writing, so that one round of mending is enough.
async fn add_later_faults(mut fault: Fault, mut pieces: Pieces) -> Fault {
    while !fault.is_full() {
        match pieces.next().await {
            Ok(Some(piece)) => fault = fault.and(piece.bad.iter().map(|bad| &bad.fault)),
            Err(LoadError::Fault(damage)) => return fault.and([&*damage]),
            // The file has failed already, whatever else stops the reading.
            Ok(None) | Err(_) => break,
        }
    }
    fault
}
