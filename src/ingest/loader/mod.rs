//! Turns files into transactions. The worker, `import` and `replay` all write through here.
//!
//! Small, clean files are loaded in batches, many to a transaction. A file that is large or has
//! anything wrong with it is streamed alone, and only then can it be blamed. A batch that fails is
//! halved until the failing file is alone.

mod blame;
mod catalog;
mod error;
mod failure;
mod jobs;
mod panics;
mod pieces;
mod purpose;
mod skipped;
mod source;
mod transaction;
mod write;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use error::LoadError;
pub use failure::{Attempt, Failure, Next, Stage};
use jiff::Timestamp;
pub use jobs::{Job, Jobs, MAX_OPENED, Source, WholeFile};
pub use panics::{CRASH_ADVICE, next_item};
pub use pieces::{Piece, Pieces, Reporting};
pub use purpose::Purpose;
pub use skipped::Skipped;
use tokio_util::sync::CancellationToken;
pub use transaction::{Staged, Transaction};

use super::recovery;
use crate::app::App;
use crate::backup::ActiveBackup;
use crate::catalog::{Catalog, Table};
use crate::config::OnBadRecord;
use crate::db::writer_lock;
use crate::db::{self, Connection, DbError, live_schema};
use crate::store::{LockWait, WriteRules};
use crate::{backup, feed};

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
    rules: WriteRules,
    backup: ActiveBackup,
    purpose: Purpose,
    obeys_pause: bool,
    app: App,
    catalog_read_at: Instant,
    /// When a failed write last led to reading the catalog, and until when another need not.
    recheck: Option<(Timestamp, Instant)>,
    /// When a command last found that a lock lasts.
    met_lock_at: Option<Instant>,
    schema_changes: i64,
    /// The built-in tables that this account could neither see nor create at the start.
    unavailable: Vec<Table>,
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
        let (existing, built_in) =
            (live_schema::table_names(&mut connection).await?, Catalog::built_in());
        let unavailable = built_in.tables().iter().filter(|table| !existing.contains(&table.name));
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
            met_lock_at: None,
            app: app.clone(),
            catalog_read_at: Instant::now(),
            recheck: None,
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

    /// How a command's next transaction treats locks. Waiting for a site's lock holds up the live
    /// feed, so it does that only once.
    pub fn lock_wait(&self) -> LockWait {
        match self.met_lock_at {
            Some(at) if at.elapsed() < 2 * LOCK_POLL => LockWait::Skip,
            _ => self.purpose.write_options().lock_wait,
        }
    }

    /// For a command: waits as the failure calls for, and says whether to retry or to split. Gives
    /// the error back if neither can help.
    pub async fn wait_out(
        &mut self,
        failure: Failure,
        can_split: bool,
        stop: &CancellationToken,
    ) -> Result<Next, LoadError> {
        match failure.next(Attempt { can_split, ..Attempt::default() }) {
            Next::WaitForResume => self.wait_for_resume(stop).await?,
            Next::Retry if failure.is_lasting_lock => {
                tokio::time::sleep(LOCK_POLL).await;
                self.met_lock_at = Some(Instant::now());
            }
            Next::Retry => {}
            Next::Split => return Ok(Next::Split),
            Next::SetAside | Next::Reject | Next::Forget | Next::Reconnect => {
                return Err(failure.error);
            }
        }
        Ok(Next::Retry)
    }

    /// For a command: commits records that were read with `catalog`, and lets the feed write.
    /// `None` if it was told to stop.
    pub async fn commit_piece(
        &mut self,
        catalog: &Arc<Catalog>,
        piece: &Piece,
        stop: &CancellationToken,
    ) -> Result<Option<Staged>, LoadError> {
        while !stop.is_cancelled() {
            if !Arc::ptr_eq(catalog, &self.context.catalog) {
                return Err(LoadError::CatalogChanged);
            }
            let committed = async {
                let mut transaction = self.begin(catalog, self.lock_wait()).await?;
                let written = transaction.write_piece("", piece).await;
                transaction.commit(written).await
            };
            let committed = committed.await;
            self.connection.yield_to_writers().await;
            match committed {
                Ok(staged) => return Ok(Some(staged)),
                Err(failure) => self.wait_out(failure, false, stop).await?,
            };
        }
        Ok(None)
    }

    pub async fn save_skipped(
        &mut self,
        source: &Source,
        skipped: &Skipped,
    ) -> Result<(), LoadError> {
        if !self.purpose.is_first_load() {
            return Ok(());
        }
        skipped.save(&self.app, source, &self.context.options).await
    }
}
