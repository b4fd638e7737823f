//! `replay --dry-run`: predicts what a replay would do. It only reads, and takes no lock in the
//! database.
//!
//! A replayed record loses ties, so it changes a row exactly if it is newer than the stored row.
//! The forecast cannot know what only the server would refuse, or what the live feed does
//! meanwhile.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::sql::{Effect, Preview};
use super::{Replay, ReplayError};
use crate::app::App;
use crate::catalog::{Catalog, TableId};
use crate::db::{Connection, DbError};
use crate::feed::{self, Record};
use crate::ingest::import::{Tally, queue_of, size};
use crate::ingest::loader::{Job, Jobs, LoadError, ParseContext, Pieces};
use crate::spool::parsed_lock::ParsedLock;

pub struct Forecast {
    /// Its `changed` counts each row once.
    pub tally: Tally,
    pub tables: BTreeMap<String, Rows>,
}

#[derive(Debug, Default, Serialize)]
pub struct Rows {
    pub records: u64,
    pub added: u64,
    pub updated: u64,
}

/// The changes that some files would make.
#[derive(Default)]
struct Effects {
    records: HashMap<TableId, u64>,
    /// One bit for each row, with 64 consecutive ids in a word, so that millions take little
    /// memory.
    rows: HashMap<(TableId, Effect, i64), u64>,
}

struct Forecaster<'a> {
    replay: &'a Replay,
    connection: Connection,
    preview: Preview,
    context: ParseContext,
    tally: Tally,
    effects: Effects,
}

pub async fn forecast(replay: &Replay, app: &App) -> Result<Forecast, ReplayError> {
    let _parsed_lock = ParsedLock::shared(&app.spool).await;
    let mut connection = app.database.connect().await?;
    let preview = Preview::start(&mut connection).await?;
    replay.check_tables(&preview.catalog)?;
    let context = ParseContext {
        catalog: Arc::clone(&preview.catalog),
        options: feed::Options { time_zone: app.config.feed.time_zone.clone(), max_size: None },
        progress: None,
    };
    let (tally, effects) = Default::default();
    let mut forecaster = Forecaster { replay, connection, preview, context, tally, effects };
    for day in replay.days(app, &mut forecaster.connection).await? {
        if forecaster.is_interrupted() {
            break;
        }
        let files = replay.files(app, day, &mut forecaster.connection).await?;
        forecaster.read(&files.into_iter().map(|file| file.path).collect::<Vec<_>>()).await?;
    }
    let Forecaster { mut tally, effects, context, .. } = forecaster;
    let tables = effects.by_table(&context.catalog);
    tally.records = tables.values().map(|rows| rows.records).sum();
    tally.changed = tables.values().map(|rows| rows.added + rows.updated).sum();
    Ok(Forecast { tally, tables })
}

impl Forecaster<'_> {
    fn is_interrupted(&mut self) -> bool {
        self.tally.interrupted |= self.replay.stop.is_cancelled();
        self.tally.interrupted
    }

    async fn read(&mut self, paths: &[PathBuf]) -> Result<(), LoadError> {
        let mut jobs = Jobs::default();
        while let Some(job) = jobs.next(queue_of(paths), &self.context).await
            && !self.is_interrupted()
        {
            match &job {
                Job::Batch { files, .. } => {
                    let effects = self.effects_of(files.iter().flat_map(|it| &it.records)).await?;
                    self.effects.add(effects);
                    self.tally.files += files.len() as u64;
                }
                Job::Streamed(source) => {
                    if let Err(error) = self.read_streamed(&source.path).await {
                        self.tally.record_failure(&source.path, error)?;
                    }
                }
            }
            self.replay.progress.inc(job.sources().iter().map(|it| size(&it.path)).sum());
        }
        Ok(())
    }

    /// A file's effects count only once it has been read to its end.
    async fn read_streamed(&mut self, path: &Path) -> Result<(), LoadError> {
        let (mut pieces, _) = Pieces::open(path, &self.context)?;
        let (mut effects, mut bad) = (Effects::default(), 0);
        while let Some(piece) = pieces.next(&mut self.connection).await? {
            effects.add(self.effects_of(piece.records.iter()).await?);
            let skipped = piece.bad_among(&self.context.catalog, &self.replay.tables);
            bad += skipped.len() as u64;
            self.tally.list_skipped(path, skipped.iter().map(|bad| &bad.fault));
        }
        self.effects.add(effects);
        self.tally.files += 1;
        self.tally.skipped_records += bad;
        Ok(())
    }

    async fn effects_of(
        &mut self,
        records: impl Iterator<Item = &Record>,
    ) -> Result<Effects, DbError> {
        let mut by_table = HashMap::<_, Vec<_>>::new();
        records.for_each(|record| by_table.entry(record.table).or_default().push(record));
        let mut effects = Effects::default();
        for (at, records) in by_table {
            let (table, only) = (self.context.catalog.table(at), &self.replay.tables);
            if !only.is_empty() && !table.is_among(only) {
                continue;
            }
            effects.records.insert(at, records.len() as u64);
            let effects_here = self.preview.effects(
                &mut self.connection,
                table,
                &records,
                &self.context.options.time_zone,
            );
            for (id, effect) in effects_here.await? {
                if effect == Effect::Update || !self.replay.existing_only {
                    *effects.rows.entry((at, effect, id >> 6)).or_default() |= 1 << (id & 63);
                }
            }
        }
        Ok(effects)
    }
}

impl Effects {
    fn add(&mut self, more: Self) {
        more.records
            .into_iter()
            .for_each(|(at, count)| *self.records.entry(at).or_default() += count);
        more.rows.into_iter().for_each(|(word, bits)| *self.rows.entry(word).or_default() |= bits);
    }

    fn by_table(&self, catalog: &Catalog) -> BTreeMap<String, Rows> {
        let mut tables = BTreeMap::<_, Rows>::new();
        for (at, records) in &self.records {
            tables.entry(catalog.table(*at).name.clone()).or_default().records = *records;
        }
        for ((at, effect, _), bits) in &self.rows {
            let rows = tables.entry(catalog.table(*at).name.clone()).or_default();
            match effect {
                Effect::Add => rows.added += u64::from(bits.count_ones()),
                Effect::Update => rows.updated += u64::from(bits.count_ones()),
            }
        }
        tables
    }
}
