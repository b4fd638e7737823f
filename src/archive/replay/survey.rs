//! Reads the archive and finds the rows that differ from it, for dry runs, `--overwrite` and
//! `verify`. It writes nothing, and cannot know what only the server would refuse.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use serde::Serialize;

use super::comparison::{Comparison, Goal, Sent};
use super::differences::Kind;
use super::{Replay, ReplayError};
use crate::app::App;
use crate::catalog::{Catalog, TableId};
use crate::db::{Connection, DbError, live_schema};
use crate::feed::{self, Fault};
use crate::ingest::import::{Days, Groups, Tally, queue_of};
use crate::ingest::loader::{Job, Jobs, LoadError, ParseContext, Pieces, Source};
use crate::spool::ArchivedFile;
use crate::spool::parsed_lock::ParsedLock;

/// What a dry run says of one table.
#[derive(Debug, Default, Serialize)]
pub struct Rows {
    pub records: u64,
    pub added: u64,
    pub updated: u64,
}

pub struct Survey<'a> {
    pub comparison: Comparison,
    pub tally: Tally,
    /// The live catalog, plus the built-in tables that a writer would create first.
    pub catalog: Arc<Catalog>,
    /// The names of the database's tables.
    pub existing: BTreeSet<String>,
    pub connection: Connection,
    pub(super) replay: &'a Replay,
    context: ParseContext,
    records: BTreeMap<TableId, u64>,
}

impl<'a> Survey<'a> {
    pub async fn run(replay: &'a Replay, app: &App, goal: Goal) -> Result<Self, ReplayError> {
        let _parsed_lock = ParsedLock::shared(&app.spool).await;
        let mut days =
            Days::start(&app.spool, replay.period, &replay.progress, &replay.stop).await?;
        let mut survey = Self::start(replay, app, goal).await?;
        while let Some(files) = replay.next_day(&mut days, &mut survey.tally).await? {
            survey.read_day(files).await?;
        }
        survey.tally.records = survey.records.values().sum();
        Ok(survey)
    }

    /// What a replay would do to each table that has records. Sets the tally's `changed`.
    pub async fn forecast(&mut self) -> Result<BTreeMap<String, Rows>, DbError> {
        let name = |at: TableId| self.catalog.table(at).name.clone();
        let rows = |(at, records): (&TableId, &u64)| {
            (name(*at), Rows { records: *records, ..Rows::default() })
        };
        let mut tables: BTreeMap<_, _> = self.records.iter().map(rows).collect();
        for (at, kind, count) in self.comparison.differences.counts().await? {
            let rows = tables.entry(name(at)).or_default();
            match kind {
                Kind::Missing => rows.added += count,
                Kind::Older | Kind::Edited => rows.updated += count,
                Kind::Raised => {}
            }
        }
        self.tally.changed = tables.values().map(|rows| rows.added + rows.updated).sum();
        Ok(tables)
    }

    async fn start(replay: &'a Replay, app: &App, goal: Goal) -> Result<Self, ReplayError> {
        let mut connection = app.database.connect().await?;
        let existing = live_schema::table_names(&mut connection).await?;
        let (live, built_in) = (live_schema::catalog(&mut connection).await?, Catalog::built_in());
        let missing = built_in.tables().iter().filter(|table| !existing.contains(&table.name));
        let catalog =
            Arc::new(Catalog::new(live.tables().iter().chain(missing).cloned().collect()));
        replay.check_tables(&catalog)?;
        let zone = &app.config.feed.time_zone;
        let context = ParseContext {
            catalog: Arc::clone(&catalog),
            options: feed::Options { time_zone: zone.clone(), max_size: None },
            progress: None,
        };
        let comparison =
            Comparison::start(&mut connection, goal, replay.existing_only, zone).await?;
        let (tally, records) = Default::default();
        Ok(Self { comparison, tally, catalog, existing, connection, replay, context, records })
    }

    async fn read_day(&mut self, files: Vec<ArchivedFile>) -> Result<(), LoadError> {
        let mut seen = HashSet::new();
        let arrivals = files.iter().map(|file| (file.arrival.microsecond, file.arrival.is_skipped));
        let shared = arrivals.filter(move |arrival| !seen.insert(*arrival));
        self.comparison.shared_arrivals = shared.map(|(microsecond, _)| microsecond).collect();
        let mut groups = Groups::new(files, &self.replay.stop);
        while let Some(sources) = groups.next().await? {
            let mut jobs = Jobs::default();
            while let Some(job) = jobs.next(queue_of(&sources), &self.context).await
                && !self.replay.stop.is_cancelled()
            {
                self.read_job(&job).await?;
                self.replay.progress.inc(job.sources().iter().map(|it| it.size()).sum());
            }
        }
        Ok(())
    }

    async fn read_job(&mut self, job: &Job) -> Result<(), LoadError> {
        match job {
            Job::Batch { files, .. } => {
                let sent = files
                    .iter()
                    .flat_map(|file| file.records.iter().map(|it| (it, &*file.source.name)));
                self.compare(sent).await?;
            }
            Job::Streamed(source) => {
                if let Err(error) = self.read_streamed(source).await {
                    return self.tally.record_failure(&source.label(), error);
                }
            }
        }
        self.tally.files += job.sources().len() as u64;
        Ok(())
    }

    /// Reads the file twice, because none of a damaged file's records count.
    async fn read_streamed(&mut self, source: &Source) -> Result<(), LoadError> {
        let (mut pieces, _) = Pieces::open(source, &self.context)?;
        while pieces.next().await?.is_some() {}
        let (mut pieces, _) = Pieces::open(source, &self.context)?;
        while let Some(piece) = pieces.next().await? {
            self.compare(piece.records.iter().map(|record| (record, &*source.name))).await?;
            let skipped = piece.bad_among(&self.catalog, &self.replay.tables);
            self.tally.skipped_records += skipped.len() as u64;
            self.tally.list_skipped(&source.label(), skipped.iter().map(|bad| &bad.fault));
            for bad in skipped {
                self.leave_row_of(&bad.fault).await?;
            }
        }
        Ok(())
    }

    /// The kit may have stored a bad record cut short, and no earlier one may overwrite that.
    async fn leave_row_of(&mut self, fault: &Fault) -> Result<(), DbError> {
        let table = fault.table.as_ref().and_then(|table| self.catalog.find(table));
        match table.zip(fault.id.as_ref().and_then(|id| id.trim().parse().ok())) {
            Some((table, id)) if self.comparison.goal == Goal::Overwrite => {
                self.comparison.differences.remove(table, id).await
            }
            _ => Ok(()),
        }
    }

    async fn compare(&mut self, records: impl Iterator<Item = Sent<'_>>) -> Result<(), DbError> {
        let mut by_table = BTreeMap::<_, Vec<_>>::new();
        records.for_each(|sent| by_table.entry(sent.0.table).or_default().push(sent));
        for (at, records) in by_table {
            let table = self.catalog.table(at);
            if self.replay.includes(table) {
                *self.records.entry(at).or_default() += records.len() as u64;
                let table = self.existing.contains(&table.name).then_some(table);
                self.comparison.add(&mut self.connection, table, &records).await?;
            }
        }
        Ok(())
    }
}
