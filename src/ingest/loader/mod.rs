//! Turns files into transactions. The worker, `import` and `replay` all write through here.
//!
//! Small, clean files are loaded in batches, many to a transaction. A file that is large or has
//! anything wrong with it is streamed alone, and only then can it be blamed. A batch that fails is
//! halved until the failing file is alone.

mod blame;
mod catalog;
mod error;
mod jobs;
mod panics;
mod pieces;
mod purpose;
mod skipped;
mod source;
mod write;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use error::LoadError;
pub use jobs::{Job, Jobs, MAX_OPENED, Source};
pub use panics::{CRASH_ADVICE, next_item};
pub use pieces::{Piece, Pieces, Reporting};
pub use purpose::Purpose;
pub use skipped::Skipped;
use tokio_util::sync::CancellationToken;

use super::recovery;
use crate::app::App;
use crate::backup::ActiveBackup;
use crate::catalog::{Catalog, Table};
use crate::config::OnBadRecord;
use crate::db::writer_lock::{self, LockState};
use crate::db::{self, Connection, DbError, live_schema};
use crate::spool::Fingerprint;
use crate::store::{self, WriteOptions, WriteRules, Written};
use crate::{backup, feed};

/// Limits how often failing files cause the schema to be read again.
const RECHECK_INTERVAL: Duration = Duration::from_secs(2);
/// `resume` is another process, so a pause is the one thing that has to be polled.
const PAUSE_POLL: Duration = Duration::from_millis(250);
/// Between the attempts of a command whose rows are locked.
const LOCK_POLL: Duration = Duration::from_secs(1);

/// How files are to be read.
#[derive(Clone)]
pub struct ParseContext {
    pub catalog: Arc<Catalog>,
    pub options: feed::Options,
    /// Counts the bytes read, for a progress bar.
    pub progress: Option<indicatif::ProgressBar>,
}

pub struct Loader {
    pub connection: Connection,
    pub context: ParseContext,
    pub rules: WriteRules,
    backup: ActiveBackup,
    purpose: Purpose,
    /// What the purpose calls for.
    usual_options: WriteOptions,
    /// What applies to the open transaction.
    options: WriteOptions,
    obeys_pause: bool,
    app: App,
    catalog_read_at: Instant,
    /// When a failed write last led to reading the catalog.
    rechecked_at: Option<Instant>,
    schema_changes: i64,
    /// The built-in tables that this account could neither see nor create at the start.
    unavailable: Vec<Table>,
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
    pub async fn start(
        app: &App,
        purpose: Purpose,
        progress: Option<indicatif::ProgressBar>,
    ) -> Result<Self, DbError> {
        let mut connection = app.database.connect().await?;
        db::setup::create_missing(&mut connection).await?;
        if matches!(purpose, Purpose::Daemon { .. }) {
            db::status_index::add_to_own_table(&mut connection).await?;
        }
        let (existing, built_in) =
            (live_schema::table_names(&mut connection).await?, Catalog::built_in());
        let unavailable = built_in.tables().iter().filter(|table| !existing.contains(&table.name));
        let usual_options = purpose.write_options();
        recovery::fix_assumed_arrival(app, &mut connection).await?;
        let lock = writer_lock::peek(&mut connection).await?;
        let layout = match &purpose {
            Purpose::Daemon { starting_node: Some(node) } => {
                backup::apply_settings(&mut connection, &app.config, node).await?
            }
            _ => backup::reconcile(&mut connection, &app.config).await?,
        };
        let max_size = purpose.max_size(&app.config);
        let options = feed::Options { time_zone: app.config.feed.time_zone.clone(), max_size };
        let mut loader = Self {
            connection,
            context: ParseContext { catalog: Catalog::built_in(), options, progress },
            rules: WriteRules::default(),
            backup: ActiveBackup::of(&layout, &app.config.feed.time_zone),
            obeys_pause: purpose.obeys_pause(lock.paused),
            purpose,
            usual_options,
            options: usual_options,
            app: app.clone(),
            catalog_read_at: Instant::now(),
            rechecked_at: None,
            schema_changes: lock.schema_changes,
            unavailable: unavailable.cloned().collect(),
        };
        loader.use_layout(layout).await?;
        loader.warn_of_other_engines().await?;
        Ok(loader)
    }

    /// Returns when the feed is no longer paused, or `stop` is cancelled.
    pub async fn wait_for_resume(&mut self, stop: &CancellationToken) -> Result<(), DbError> {
        tracing::info!("paused until `feedkeeper resume`");
        while self.refresh_if_stale().await?.paused {
            if stop.run_until_cancelled(tokio::time::sleep(PAUSE_POLL)).await.is_none() {
                return Ok(());
            }
        }
        tracing::info!("resumed");
        Ok(())
    }

    pub fn on_bad_record(&self) -> OnBadRecord {
        self.purpose.on_bad_record(&self.app.config)
    }

    /// Replaces the connection, since a session keeps the privileges that it began with.
    pub async fn reconnect(&mut self) {
        match self.app.database.connect().await {
            Ok(connection) => self.connection = connection,
            Err(error) => tracing::debug!("keeping the present connection: {error}"),
        }
    }

    /// Writes a job in a transaction that it leaves open. After an error none is open.
    pub async fn stage(&mut self, job: &Job) -> Result<Staged, LoadError> {
        self.begin_job(job).await?;
        let started = Instant::now();
        let staged = self.write_job(job, self.usual_options).await;
        // A command that waits for a site's lock holds up the live feed, so it waits only once.
        let is_lasting =
            self.usual_options.skips_lock_waits || started.elapsed() >= self.connection.lock_wait();
        let is_locked =
            is_lasting && matches!(staged, Err(LoadError::Database(DbError::Conflict(_))));
        self.usual_options.skips_lock_waits = is_locked;
        if is_locked {
            tokio::time::sleep(LOCK_POLL).await;
        }
        staged
    }

    /// Loads a job and rolls it back.
    pub async fn dry_run(&mut self, job: &Job) -> Result<Staged, LoadError> {
        let staged = self.stage(job).await;
        self.connection.roll_back().await;
        self.connection.yield_to_writers().await;
        staged
    }

    /// The first half of [`Self::stage`]. A database error here is not due to the job's files.
    pub async fn begin_job(&mut self, job: &Job) -> Result<(), LoadError> {
        if let Job::Streamed(source) = job {
            self.connection.keep_alive_during(source.check_size(&self.context)).await?;
        }
        let catalog = job.catalog().unwrap_or(&self.context.catalog).clone();
        self.begin(&catalog).await.map(drop)
    }

    /// The second half of [`Self::stage`].
    pub async fn write_job(
        &mut self,
        job: &Job,
        options: WriteOptions,
    ) -> Result<Staged, LoadError> {
        self.options = options;
        let staged = self.with_lock_waits(async |loader| match job {
            Job::Batch { files, .. } => loader.write_batch(files).await,
            Job::Streamed(source) => loader.write_streamed(source).await,
        });
        let staged = staged.await.map_err(LoadError::into_blocked);
        self.recover(staged).await
    }

    /// Within a transaction, runs `write` with the lock waits that the options ask for. After an
    /// error the transaction is rolled back.
    async fn with_lock_waits<T, E: From<DbError>>(
        &mut self,
        write: impl AsyncFnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        if !self.options.skips_lock_waits {
            return write(self).await;
        }
        let written = match store::shorten_lock_waits(&mut self.connection, true).await {
            Ok(()) => write(self).await,
            Err(error) => Err(error.into()),
        };
        let written = self.connection.or_roll_back(written).await;
        let restored = store::shorten_lock_waits(&mut self.connection, false).await;
        written.and_then(|written| Ok(restored.map(|()| written)?))
    }

    /// Takes the writer lock, to write records that were read with `catalog`.
    pub async fn begin(&mut self, catalog: &Arc<Catalog>) -> Result<LockState, LoadError> {
        if self.catalog_is_old() {
            self.read_catalog().await?;
        }
        let lock = writer_lock::take(&mut self.connection).await?;
        let permitted = if lock.paused && self.obeys_pause {
            Err(LoadError::Paused)
        } else if lock.schema_changes != self.schema_changes
            || !Arc::ptr_eq(catalog, &self.context.catalog)
        {
            Err(LoadError::CatalogChanged)
        } else {
            self.options = self.usual_options;
            Ok(lock)
        };
        self.recover(permitted).await
    }

    /// After an error, rolls back. A file is blamed only under an up-to-date catalog: the operator
    /// may just have widened the column, or the backup's triggers may need making anew.
    pub async fn recover<T>(&mut self, outcome: Result<T, LoadError>) -> Result<T, LoadError> {
        let outcome = self.connection.or_roll_back(outcome).await;
        let may_be_stale = match &outcome {
            Err(LoadError::Fault(fault)) => fault.table.is_some(),
            Err(LoadError::Blocked(_)) => {
                let is_due = self.rechecked_at.is_none_or(|at| at.elapsed() > RECHECK_INTERVAL);
                if is_due {
                    self.rechecked_at = Some(Instant::now());
                }
                is_due
            }
            Err(error) => matches!(error, LoadError::CatalogChanged),
            Ok(_) => false,
        };
        if may_be_stale && self.read_catalog().await? {
            return Err(LoadError::CatalogChanged);
        }
        outcome
    }

    /// Saves the skipped records, and then commits, so that a crash in between cannot lose them.
    pub async fn commit(&mut self, job: &Job, staged: &Staged) -> Result<(), LoadError> {
        if let Job::Streamed(source) = job {
            self.save_skipped(source, &staged.skipped).await?;
        }
        match staged.written.commit(&mut self.connection).await {
            // A constraint that is only checked now.
            Err(error @ DbError::Refused(_)) => Err(LoadError::Blocked(error)),
            committed => Ok(committed?),
        }
    }

    pub async fn save_skipped(
        &mut self,
        source: &Source,
        skipped: &Skipped,
    ) -> Result<(), LoadError> {
        if !self.purpose.is_first_load() {
            return Ok(());
        }
        let saving = skipped.save(&self.app, source, &self.context.options);
        let saved = self.connection.keep_alive_during(saving).await;
        self.connection.or_roll_back(saved).await
    }
}
