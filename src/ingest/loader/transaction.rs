//! One transaction of the loader, which holds the writer lock from its beginning to its end.

use std::sync::Arc;
use std::time::Instant;

use super::{Failure, Job, LoadError, Loader, Skipped, Source, Stage};
use crate::catalog::{Catalog, TableId};
use crate::changes::Appender;
use crate::db::writer_lock::{self, LockState};
use crate::db::{Connection, DbError};
use crate::spool::Fingerprint;
use crate::store::{self, LockWait, WriteOptions, WriteRules, Written};

/// End it with [`Self::commit`] or [`Self::roll_back`], which take the outcome of its writes.
#[must_use]
pub struct Transaction<'a> {
    pub(super) loader: &'a mut Loader,
    pub lock: LockState,
    pub staged: Staged,
    pub(super) options: WriteOptions,
    pub(super) log: Appender,
    /// The file that is streamed, if one is.
    pub(super) streamed: Option<Source>,
    began: Instant,
}

/// What a transaction has written.
#[derive(Debug, Default)]
pub struct Staged {
    /// One for each of the job's files, taken as it was opened.
    pub fingerprints: Vec<Fingerprint>,
    pub records: u64,
    pub written: Written,
    pub skipped: Skipped,
    /// In the order of writing.
    pub tables: Vec<TableId>,
}

impl Loader {
    /// Takes the writer lock, to write records that were read with `catalog`.
    pub async fn begin(
        &mut self,
        catalog: &Arc<Catalog>,
        lock_wait: LockWait,
    ) -> Result<Transaction<'_>, Failure> {
        match self.take_lock(catalog, lock_wait).await {
            Ok(lock) => Ok(Transaction {
                options: WriteOptions { lock_wait, ..self.purpose.write_options() },
                loader: self,
                lock,
                staged: Staged::default(),
                log: Appender::default(),
                streamed: None,
                began: Instant::now(),
            }),
            Err(error) => {
                self.connection.roll_back().await;
                Err(Failure::new(Stage::Begin, self.doubt_catalog(error, None).await))
            }
        }
    }

    /// Like [`Self::begin`], for a job. A file that is too large is refused before it is written.
    pub async fn begin_job(
        &mut self,
        job: &Job,
        lock_wait: LockWait,
    ) -> Result<Transaction<'_>, Failure> {
        if let Job::Streamed(source) = job {
            source.check_size(&self.context).await.map_err(|it| Failure::new(Stage::Begin, it))?;
        }
        let catalog = job.catalog().unwrap_or(&self.context.catalog).clone();
        self.begin(&catalog, lock_wait).await
    }

    async fn take_lock(
        &mut self,
        catalog: &Arc<Catalog>,
        lock_wait: LockWait,
    ) -> Result<LockState, LoadError> {
        if self.catalog_is_old() {
            self.read_catalog().await?;
        }
        let lock = writer_lock::take(&mut self.connection).await?;
        if lock.paused && self.obeys_pause {
            return Err(LoadError::Paused);
        }
        if lock.schema_changes != self.schema_changes
            || !Arc::ptr_eq(catalog, &self.context.catalog)
        {
            return Err(LoadError::CatalogChanged);
        }
        if lock_wait != LockWait::Usual {
            store::shorten_lock_waits(&mut self.connection, true).await?;
        }
        Ok(lock)
    }
}

impl Transaction<'_> {
    /// For the caller's own statements, which then commit with the rows.
    pub fn connection(&mut self) -> &mut Connection {
        &mut self.loader.connection
    }

    pub fn connection_and_rules(&mut self) -> (&mut Connection, &WriteRules) {
        (&mut self.loader.connection, &self.loader.rules)
    }

    /// Commits if `written` is no error, and otherwise rolls back.
    pub async fn commit(mut self, written: Result<(), Failure>) -> Result<Staged, Failure> {
        let committed = match written {
            Ok(()) => self.save_and_commit().await.map_err(|it| Failure::new(Stage::Commit, it)),
            failed => failed,
        };
        self.roll_back(committed).await
    }

    /// Undoes whatever is not committed, and gives what was written or why that failed.
    pub async fn roll_back(mut self, written: Result<(), Failure>) -> Result<Staged, Failure> {
        let (loader, skips_waits) = (&mut *self.loader, self.options.lock_wait != LockWait::Usual);
        let has_waited = skips_waits || self.began.elapsed() >= loader.connection.lock_wait();
        loader.connection.roll_back().await;
        // After a commit this must not fail the job. The next transaction meets the same error.
        if skips_waits && store::shorten_lock_waits(&mut loader.connection, false).await.is_err() {
            loader.connection.abandon();
        }
        let Err(Failure { stage, error, .. }) = written else {
            return Ok(std::mem::take(&mut self.staged));
        };
        let table =
            self.staged.tables.last().map(|at| loader.context.catalog.table(*at).name.clone());
        let is_lasting_lock = has_waited && error.is_conflict();
        let error = loader.doubt_catalog(error, self.streamed.as_ref()).await;
        Err(Failure { stage, error, is_lasting_lock, table })
    }

    /// Skipped records are saved first, so that a crash in between cannot lose them.
    async fn save_and_commit(&mut self) -> Result<(), LoadError> {
        if let Some(source) = &self.streamed {
            self.loader.save_skipped(source, &self.staged.skipped).await?;
        }
        match self.staged.written.commit(&mut self.loader.connection).await {
            // A constraint that is only checked now.
            Err(error @ DbError::Refused(_)) => Err(LoadError::Blocked(error)),
            committed => Ok(committed?),
        }
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        // MySQL would commit an open transaction when the next one begins.
        if self.loader.connection.is_in_transaction() {
            self.loader.connection.abandon();
        }
    }
}
