//! Reads files and hands on their records without loading them. It takes no lock in the database.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Serialize;

use super::sql::Preview;
use super::{Replay, ReplayError};
use crate::app::App;
use crate::catalog::{Table, TableId};
use crate::db::{Connection, DbError};
use crate::feed::{self, BadRecord, Record};
use crate::ingest::import::{Groups, Tally, queue_of};
use crate::ingest::loader::{Job, Jobs, LoadError, ParseContext, Pieces, Source};
use crate::spool::ArchivedFile;

/// What a dry run says of one table.
#[derive(Debug, Default, Serialize)]
pub struct Rows {
    pub records: u64,
    pub added: u64,
    pub updated: u64,
}

pub(super) struct Reader<'a> {
    replay: &'a Replay,
    pub connection: Connection,
    pub preview: Arc<Preview>,
    pub context: ParseContext,
    pub tally: Tally,
    /// By table. Only `records` is counted here.
    pub tables: BTreeMap<String, Rows>,
    /// For the inbox, whose files may leave at any time.
    pub skips_missing_files: bool,
}

/// Takes records of one table, in arrival order, and the ids of the bad records among them.
pub(super) trait Visit:
    AsyncFnMut(&mut Connection, &Table, &[&Record], &[i64]) -> Result<(), DbError>
{
}

impl<F: AsyncFnMut(&mut Connection, &Table, &[&Record], &[i64]) -> Result<(), DbError>> Visit
    for F
{
}

impl<'a> Reader<'a> {
    pub async fn start(replay: &'a Replay, app: &App) -> Result<Self, ReplayError> {
        let mut connection = app.database.connect().await?;
        let preview = Arc::new(Preview::start(&mut connection).await?);
        replay.check_tables(&preview.catalog)?;
        let context = ParseContext {
            catalog: Arc::clone(&preview.catalog),
            options: feed::Options { time_zone: app.config.feed.time_zone.clone(), max_size: None },
            progress: None,
        };
        let (tally, tables) = Default::default();
        Ok(Self { replay, connection, preview, context, tally, tables, skips_missing_files: false })
    }

    fn is_interrupted(&mut self) -> bool {
        self.tally.interrupted |= self.replay.stop.is_cancelled();
        self.tally.interrupted
    }

    pub async fn read(
        &mut self,
        files: Vec<ArchivedFile>,
        visit: &mut impl Visit,
    ) -> Result<(), LoadError> {
        let mut groups = Groups::new(files, &self.replay.stop);
        while let Some(sources) = groups.next(&mut self.connection).await? {
            self.read_sources(&sources, visit).await?;
        }
        self.is_interrupted();
        Ok(())
    }

    pub async fn read_sources(
        &mut self,
        sources: &[Source],
        visit: &mut impl Visit,
    ) -> Result<(), LoadError> {
        let mut jobs = Jobs::default();
        while let Some(job) = jobs.next(queue_of(sources), &self.context).await
            && !self.is_interrupted()
        {
            match &job {
                Job::Batch { files, .. } => {
                    self.hand_on(files.iter().flat_map(|it| &it.records), &[], visit).await?;
                    self.tally.files += files.len() as u64;
                }
                Job::Streamed(source) => match self.read_streamed(source, visit).await {
                    Err(error) if error.is_missing_file() && self.skips_missing_files => {}
                    Err(error) => self.tally.record_failure(&source.label(), error)?,
                    Ok(()) => self.tally.files += 1,
                },
            }
            self.replay.progress.inc(job.sources().iter().map(|it| it.size()).sum());
        }
        Ok(())
    }

    /// Reads the file twice, because none of a damaged file's records count.
    async fn read_streamed(
        &mut self,
        source: &Source,
        visit: &mut impl Visit,
    ) -> Result<(), LoadError> {
        let (mut pieces, _) = Pieces::open(source, &self.context)?;
        while pieces.next(&mut self.connection).await?.is_some() {
            self.keep_alive().await?;
        }
        let (mut pieces, _) = Pieces::open(source, &self.context)?;
        while let Some(piece) = pieces.next(&mut self.connection).await? {
            self.hand_on(piece.records.iter(), &piece.bad, visit).await?;
            let skipped = piece.bad_among(&self.context.catalog, &self.replay.tables);
            self.tally.skipped_records += skipped.len() as u64;
            self.tally.list_skipped(&source.label(), skipped.iter().map(|bad| &bad.fault));
        }
        Ok(())
    }

    async fn hand_on(
        &mut self,
        records: impl Iterator<Item = &Record>,
        bad: &[BadRecord],
        visit: &mut impl Visit,
    ) -> Result<(), DbError> {
        let mut by_table = HashMap::<TableId, (Vec<_>, Vec<_>)>::new();
        records.for_each(|record| by_table.entry(record.table).or_default().0.push(record));
        for fault in bad.iter().map(|bad| &bad.fault) {
            if let Some(at) = fault.table.as_ref().and_then(|it| self.context.catalog.find(it))
                && let Some(id) = fault.id.as_ref().and_then(|id| id.trim().parse::<i64>().ok())
            {
                by_table.entry(at).or_default().1.push(id);
            }
        }
        for (at, (records, bad)) in by_table {
            let (table, only) = (self.context.catalog.table(at), &self.replay.tables);
            if only.is_empty() || table.is_among(only) {
                self.tally.records += records.len() as u64;
                self.tables.entry(table.name.clone()).or_default().records += records.len() as u64;
                visit(&mut self.connection, table, &records, &bad).await?;
            }
        }
        self.keep_alive().await
    }

    /// Many files in a row may call for no query.
    async fn keep_alive(&mut self) -> Result<(), DbError> {
        self.connection.execute("SELECT 1").await.map(drop)
    }
}
