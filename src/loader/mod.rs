//! Turns files into transactions. The worker, `import` and `replay` all write through here.
//!
//! There are two ways in. Small, clean files go together, many to a transaction. A file that is
//! large or has anything wrong with it goes alone, streamed, and only there is blame assigned:
//! when a group fails it is halved until the culprit stands alone.

mod blame;
mod guarded;
mod jobs;
mod pieces;
mod skipped;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

pub use guarded::{CRASH_ADVICE, Reporting, next_item};
pub use jobs::{Job, Jobs, MOST_OPENED, Source};
pub use pieces::{Piece, Pieces};
pub use skipped::Skipped;

use crate::app::App;
use crate::catalog::Catalog;
use crate::config::OnBadRecord;
use crate::db::turn::{self, Turn};
use crate::db::{self, Connection, DbError, WriteRules, Written, live_schema};
use crate::feed::{self, DriftKind, Fault, Findings, ReadError};
use crate::spool::{Fingerprint, SpoolError};

/// How long a change made to the schema by hand can go unnoticed, if no file calls for it sooner.
const CATALOG_LIFETIME: Duration = Duration::from_secs(60);
/// `resume` is another process, so a pause is the one thing that has to be polled.
const PAUSE_POLL: Duration = Duration::from_millis(250);

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("the feed is paused. Run `feedkeeper resume`")]
    Paused,
    #[error("the tables changed while the file was being read. Try again")]
    CatalogChanged,
    #[error(transparent)]
    Fault(Box<Fault>),
    #[error("cannot read {}: {source}. Check the file and its disk", crate::text::printable(&path.to_string_lossy()))]
    Unreadable { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Database(#[from] DbError),
    #[error(transparent)]
    Spool(#[from] SpoolError),
}

/// How files are to be read.
#[derive(Clone)]
pub struct Reading {
    pub catalog: Arc<Catalog>,
    pub options: feed::Options,
    /// Counts the bytes read, for a progress bar.
    pub progress: Option<indicatif::ProgressBar>,
}

pub struct Loader {
    pub connection: Connection,
    pub reading: Reading,
    pub rules: WriteRules,
    pub on_bad_record: OnBadRecord,
    /// Cleared by a command that the operator started during a pause.
    pub obeys_pause: bool,
    /// Cleared by a replay, whose files were counted when they arrived.
    pub counts_findings: bool,
    /// Set by a replay, because a restored database has forgotten some of that.
    pub lists_unknown_drift: bool,
    /// Records of other tables are passed over; if empty, none are.
    pub only_tables: Vec<String>,
    app: App,
    catalog_read_at: Instant,
    schema_changes: i64,
}

/// A job whose rows are written but not yet committed.
#[derive(Debug, Default)]
pub struct Staged {
    /// One for each of the job's files, taken as it was opened.
    pub fingerprints: Vec<Fingerprint>,
    pub records: u64,
    pub written: Written,
    pub skipped: Skipped,
}

impl Loader {
    /// Connects, and creates what is missing.
    pub async fn start(app: &App, max_size: Option<u64>) -> Result<Self, DbError> {
        let mut connection = app.database.connect().await?;
        db::setup::create_missing(&mut connection).await?;
        let options = feed::Options { time_zone: app.config.feed.time_zone.clone(), max_size };
        let mut loader = Self {
            connection,
            reading: Reading { catalog: Catalog::built_in(), options, progress: None },
            rules: WriteRules::default(),
            on_bad_record: app.config.feed.on_bad_record,
            obeys_pause: true,
            counts_findings: true,
            lists_unknown_drift: false,
            only_tables: Vec::new(),
            app: app.clone(),
            catalog_read_at: Instant::now(),
            schema_changes: 0,
        };
        loader.read_catalog().await?;
        loader.warn_of_other_engines().await?;
        Ok(loader)
    }

    async fn warn_of_other_engines(&mut self) -> Result<(), DbError> {
        let others = db::checks::other_engines(&mut self.connection).await?;
        let is_ours = |name: &&String| self.reading.catalog.find(name).is_some();
        if let Some(table) = others.keys().find(is_ours) {
            tracing::warn!(
                "{table} is not an InnoDB table, so a damaged file can be left half loaded. Run \
                 `feedkeeper check` for the statements that convert it and any others"
            );
        }
        Ok(())
    }

    /// Reads the live schema again, outside a transaction, and says whether it has changed.
    pub async fn read_catalog(&mut self) -> Result<bool, DbError> {
        self.schema_changes = turn::peek(&mut self.connection).await?.schema_changes;
        let catalog =
            db::setup::catalog_for_writing(&mut self.connection, &self.app.config).await?;
        self.insist_on_every_table(&catalog).await?;
        self.rules.learn_tracked(&mut self.connection, &self.app.config).await?;
        self.catalog_read_at = Instant::now();
        let changed = catalog != *self.reading.catalog;
        if changed {
            self.reading.catalog = Arc::new(catalog);
        }
        Ok(changed)
    }

    /// A table vanishes for a moment during a restore, and for good with the last privilege on it.
    /// Its records must wait then, and not pass for drift.
    async fn insist_on_every_table(&mut self, catalog: &Catalog) -> Result<(), DbError> {
        let built_in = Catalog::built_in();
        for table in built_in.tables().iter().filter(|it| catalog.find(&it.name).is_none()) {
            // One that is there, and steadily unfit for records, is for `check` to report.
            let live = live_schema::tables(&mut self.connection).await?;
            if live.get(&table.name).is_none_or(|it| it.as_feed_table(table.clone()).is_some()) {
                return Err(DbError::Unusable(format!(
                    "the table {} has vanished. If no restore is under way, run `feedkeeper check`",
                    table.name
                )));
            }
        }
        Ok(())
    }

    /// Keeps an idle connection open and the catalog fresh.
    pub async fn look_around(&mut self) -> Result<Turn, DbError> {
        let turn = turn::peek(&mut self.connection).await?;
        if turn.schema_changes != self.schema_changes || self.catalog_is_old() {
            self.read_catalog().await?;
        }
        Ok(turn)
    }

    /// Returns when the feed is no longer paused, or `stop` is cancelled.
    pub async fn wait_for_resume(&mut self, stop: &CancellationToken) -> Result<(), DbError> {
        tracing::info!("paused until `feedkeeper resume`");
        while self.look_around().await?.paused {
            if stop.run_until_cancelled(tokio::time::sleep(PAUSE_POLL)).await.is_none() {
                return Ok(());
            }
        }
        tracing::info!("resumed");
        Ok(())
    }

    /// Between two transactions of a long command. A server queues those who wait for the turn,
    /// but on SQLite they poll, and need a gap to get in.
    pub async fn let_others_in(&self) {
        if self.connection.engine() == db::Engine::Sqlite {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    fn catalog_is_old(&self) -> bool {
        self.catalog_read_at.elapsed() > CATALOG_LIFETIME
    }

    /// Writes a job in a transaction that it leaves open. After an error none is open.
    pub async fn stage(&mut self, job: &Job) -> Result<Staged, LoadError> {
        if let Job::Alone(source) = job {
            self.connection.keep_alive_during(source.check_size(&self.reading)).await?;
        }
        let catalog = job.catalog().unwrap_or(&self.reading.catalog).clone();
        self.begin(&catalog).await?;
        let staged = match job {
            Job::Together { files, .. } => self.write_together(files).await,
            Job::Alone(source) => self.write_alone(source).await,
        };
        self.recover(staged).await
    }

    /// Takes the turn, to write records that were read with `catalog`.
    pub async fn begin(&mut self, catalog: &Arc<Catalog>) -> Result<Turn, LoadError> {
        if self.catalog_is_old() {
            self.read_catalog().await?;
        }
        let turn = turn::take(&mut self.connection).await?;
        let permitted = if turn.paused && self.obeys_pause {
            Err(LoadError::Paused)
        } else if turn.schema_changes != self.schema_changes
            || !Arc::ptr_eq(catalog, &self.reading.catalog)
        {
            Err(LoadError::CatalogChanged)
        } else {
            Ok(turn)
        };
        self.recover(permitted).await
    }

    /// After an error, rolls back. A file is blamed only under an up-to-date catalog: the operator
    /// may just have widened the column.
    pub async fn recover<T>(&mut self, outcome: Result<T, LoadError>) -> Result<T, LoadError> {
        let outcome = self.connection.or_roll_back(outcome).await;
        let is_in_doubt = match &outcome {
            Err(LoadError::Fault(fault)) => fault.table.is_some(),
            Err(error) => matches!(error, LoadError::CatalogChanged),
            Ok(_) => false,
        };
        if is_in_doubt && self.read_catalog().await? {
            return Err(LoadError::CatalogChanged);
        }
        outcome
    }

    /// Files the skipped records, and then commits, so that a crash in between cannot lose them.
    pub async fn commit(&mut self, job: &Job, staged: &Staged) -> Result<(), LoadError> {
        if let Job::Alone(source) = job {
            self.file_skipped(source, &staged.skipped).await?;
        }
        Ok(staged.written.commit(&mut self.connection).await?)
    }

    pub async fn file_skipped(
        &mut self,
        source: &Source,
        skipped: &Skipped,
    ) -> Result<(), LoadError> {
        if !self.counts_findings {
            return Ok(());
        }
        let filing = skipped.file(&self.app, source, &self.reading.options);
        let filed = self.connection.keep_alive_during(filing).await;
        self.connection.or_roll_back(filed).await
    }

    async fn write_together(&mut self, files: &[jobs::WholeFile]) -> Result<Staged, LoadError> {
        let findings: Vec<_> =
            files.iter().map(|it| (it.source.name.as_str(), &it.findings)).collect();
        self.note(&findings).await?;
        let records = self.wanted(files.iter().flat_map(|file| &file.records));
        let catalog = &self.reading.catalog;
        Ok(Staged {
            written: db::write(&mut self.connection, catalog, &records, &mut self.rules).await?,
            fingerprints: files.iter().map(|file| file.fingerprint.clone()).collect(),
            records: records.len() as u64,
            ..Staged::default()
        })
    }

    async fn write_alone(&mut self, source: &Source) -> Result<Staged, LoadError> {
        if self.on_bad_record == OnBadRecord::SkipRecord && self.counts_findings {
            // Skipping raises no error, so `recover` would not get to doubt the catalog.
            let live = live_schema::catalog(&mut self.connection).await?;
            if live != *self.reading.catalog {
                return Err(LoadError::CatalogChanged);
            }
        }
        let pulse = self.app.health.pulse();
        let (mut pieces, fingerprint) = Pieces::open_watched(&source.path, &self.reading, pulse)?;
        let mut staged = Staged { fingerprints: vec![fingerprint], ..Staged::default() };
        while let Some(piece) = pieces.next(&mut self.connection).await? {
            self.write_piece(&source.name, &piece, &mut staged).await?;
        }
        Ok(staged)
    }

    /// Within the open transaction. A bad record is skipped or fails the file, as configured.
    pub async fn write_piece(
        &mut self,
        name: &str,
        piece: &Piece,
        staged: &mut Staged,
    ) -> Result<(), LoadError> {
        self.note(&[(name, &piece.findings)]).await?;
        for bad in piece.bad_among(&self.reading.catalog, &self.only_tables) {
            staged.skipped.add(bad, self.on_bad_record)?;
        }
        let records = self.wanted(&piece.records);
        staged.records += records.len() as u64;
        blame::write_all_but_refused(self, &records, staged).await
    }

    fn wanted<'a>(
        &self,
        records: impl IntoIterator<Item = &'a feed::Record>,
    ) -> Vec<&'a feed::Record> {
        let (catalog, only) = (&self.reading.catalog, &self.only_tables);
        let records = records.into_iter();
        records.filter(|it| only.is_empty() || catalog.table(it.table).is_among(only)).collect()
    }

    /// Counts drift, unless an operator has just added the very column that it needs.
    async fn note(&mut self, files: &[(&str, &Findings)]) -> Result<(), LoadError> {
        let drift = files.iter().flat_map(|(_, findings)| &findings.drift);
        let attributes = drift.filter(|seen| seen.kind == DriftKind::Attribute);
        let tables: BTreeSet<_> =
            attributes.filter_map(|it| self.reading.catalog.find(&it.table)).collect();
        for table in tables.into_iter().map(|id| self.reading.catalog.table(id)) {
            let live = live_schema::column_names(&mut self.connection, &table.name).await?;
            if live.iter().any(|column| table.position(column).is_none()) {
                return Err(LoadError::CatalogChanged);
            }
        }
        if self.counts_findings {
            db::findings::record(&mut self.connection, files).await?;
        } else if self.lists_unknown_drift {
            db::drift::record_unlisted(&mut self.connection, files).await?;
        }
        Ok(())
    }
}

impl LoadError {
    pub fn unreadable(path: &Path, source: io::Error) -> Self {
        Self::Unreadable { path: path.to_owned(), source }
    }

    pub fn from_reading(path: &Path, error: ReadError) -> Self {
        match error {
            ReadError::Fault(fault) => Self::Fault(fault.into()),
            ReadError::Io(source) => Self::unreadable(path, source),
        }
    }

    pub fn is_missing_file(&self) -> bool {
        matches!(self, Self::Unreadable { source, .. } if source.kind() == io::ErrorKind::NotFound)
    }

    /// What to tell the operator if this error is the fault of a file that was loaded alone.
    pub fn fault(&self) -> Option<Fault> {
        match self {
            Self::Fault(fault) => Some((**fault).clone()),
            Self::Database(DbError::TooLarge { setting }) => Some(Fault::new(
                format!("the file is too large for one transaction under the server's {setting}"),
                format!(
                    "Load it with `feedkeeper import --chunked`, or raise {setting} and retry it."
                ),
            )),
            Self::Unreadable { source, .. } if source.kind() == io::ErrorKind::PermissionDenied => {
                let advice = "Make it readable for the user that feedkeeper runs as, and retry it.";
                Some(Fault::new("permission to read the file was denied", advice))
            }
            _ => None,
        }
    }
}
