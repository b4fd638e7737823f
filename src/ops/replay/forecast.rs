//! What a replay would do, found by reading alone: it takes no turn, and locks no row.
//!
//! Since a replay loses ties, it changes a row exactly if some record of it is newer than what is
//! stored now. What only the server can refuse, and what the live feed does meanwhile, is not known.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::{Replay, ReplayError};
use crate::app::App;
use crate::catalog::{Catalog, TableId};
use crate::db::preview::{Effect, Preview};
use crate::db::{Connection, DbError};
use crate::feed::{self, Record};
use crate::loader::{Job, Jobs, LoadError, Pieces, Reading};
use crate::ops::import::{Tally, line_of, size};
use crate::retention::Hold;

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

/// What some files would do.
#[derive(Default)]
struct Effects {
    records: HashMap<TableId, u64>,
    /// A bit for each row, 64 neighbouring ids to a word, so that millions take little memory.
    rows: HashMap<(TableId, Effect, i64), u64>,
}

struct Forecaster<'a> {
    replay: &'a Replay,
    connection: Connection,
    preview: Preview,
    reading: Reading,
    tally: Tally,
    effects: Effects,
}

pub async fn forecast(replay: &Replay, app: &App) -> Result<Forecast, ReplayError> {
    let _hold = Hold::take(app).await;
    let mut connection = app.database.connect().await?;
    let preview = Preview::start(&mut connection).await?;
    replay.check_tables(&preview.catalog)?;
    let reading = Reading {
        catalog: Arc::clone(&preview.catalog),
        options: feed::Options { time_zone: app.config.feed.time_zone.clone(), max_size: None },
        progress: None,
    };
    let (tally, effects) = Default::default();
    let mut it = Forecaster { replay, connection, preview, reading, tally, effects };
    for day in replay.days(app, &mut it.connection).await? {
        if it.is_interrupted() {
            break;
        }
        let files = replay.files(app, day, &mut it.connection).await?;
        it.read(&files.into_iter().map(|file| file.path).collect::<Vec<_>>()).await?;
    }
    let tables = it.effects.by_table(&it.reading.catalog);
    it.tally.records = tables.values().map(|rows| rows.records).sum();
    it.tally.changed = tables.values().map(|rows| rows.added + rows.updated).sum();
    Ok(Forecast { tally: it.tally, tables })
}

impl Forecaster<'_> {
    fn is_interrupted(&mut self) -> bool {
        self.tally.interrupted |= self.replay.stop.is_cancelled();
        self.tally.interrupted
    }

    async fn read(&mut self, paths: &[PathBuf]) -> Result<(), LoadError> {
        let mut jobs = Jobs::default();
        while let Some(job) = jobs.next(line_of(paths), &self.reading).await
            && !self.is_interrupted()
        {
            match &job {
                Job::Together { files, .. } => {
                    let effects = self.effects_of(files.iter().flat_map(|it| &it.records)).await?;
                    self.effects.add(effects);
                    self.tally.files += files.len() as u64;
                }
                Job::Alone(source) => {
                    if let Err(error) = self.read_alone(&source.path).await {
                        self.tally.blame(&source.path, error)?;
                    }
                }
            }
            self.replay.progress.inc(job.sources().iter().map(|it| size(&it.path)).sum());
        }
        Ok(())
    }

    /// A file counts only once it has proved whole.
    async fn read_alone(&mut self, path: &Path) -> Result<(), LoadError> {
        let (mut pieces, _) = Pieces::open(path, &self.reading)?;
        let (mut effects, mut bad) = (Effects::default(), 0);
        while let Some(piece) = pieces.next(&mut self.connection).await? {
            effects.add(self.effects_of(piece.records.iter()).await?);
            let skipped = piece.bad_among(&self.reading.catalog, &self.replay.tables);
            bad += skipped.len() as u64;
            self.tally.name_skipped(path, skipped.iter().map(|bad| &bad.fault));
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
            let (table, only) = (self.reading.catalog.table(at), &self.replay.tables);
            if !only.is_empty() && !table.is_among(only) {
                continue;
            }
            effects.records.insert(at, records.len() as u64);
            for (id, effect) in self.preview.effects(&mut self.connection, table, &records).await? {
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
