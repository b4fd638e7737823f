//! Keeps the loader's catalog in step with the live schema.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{LoadError, Loader, Source};
use crate::backup;
use crate::backup::{ActiveBackup, BackupLayout};
use crate::catalog::Catalog;
use crate::db::writer_lock::{self, LockState};
use crate::db::{DbError, live_schema};

/// How long a change made to the schema by hand can go unnoticed, if no file calls for it sooner.
const CATALOG_LIFETIME: Duration = Duration::from_secs(60);
/// Failing files cause a read of the schema this often at most, and for a tenth of the time.
const RECHECK_INTERVAL: Duration = Duration::from_secs(2);
const RECHECK_FACTOR: u32 = 10;

impl Loader {
    /// A file is blamed only under an up-to-date catalog: the operator may just have widened the
    /// column, or the backup's triggers may need making anew.
    pub(super) async fn doubt_catalog(
        &mut self,
        error: LoadError,
        file: Option<&Source>,
    ) -> LoadError {
        let recent = self.recheck.filter(|(_, until)| Instant::now() < *until).map(|(at, _)| at);
        let came_before = |at: Timestamp| {
            file.is_some_and(|it| it.arrival.is_new && it.arrival.microsecond < at.as_microsecond())
        };
        let is_due = match &error {
            LoadError::Fault(fault) => fault.table.is_some() && !recent.is_some_and(came_before),
            LoadError::Blocked(_) => recent.is_none(),
            LoadError::CatalogChanged => true,
            _ => false,
        };
        if !is_due {
            return error;
        }
        let (at, started) = (Timestamp::now(), Instant::now());
        match self.read_catalog().await {
            Ok(true) => LoadError::CatalogChanged,
            Ok(false) => {
                let pause = RECHECK_INTERVAL.max(started.elapsed() * RECHECK_FACTOR);
                if !matches!(error, LoadError::CatalogChanged) {
                    self.recheck = Some((at, Instant::now() + pause));
                }
                error
            }
            Err(failed) => failed.into(),
        }
    }

    pub(super) async fn warn_of_other_engines(&mut self) -> Result<(), DbError> {
        let others = live_schema::other_engines(&mut self.connection).await?;
        let is_ours = |name: &&String| self.context.catalog.find(name).is_some();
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
        let announced = writer_lock::peek(&mut self.connection).await?.schema_changes;
        let layout = backup::reconcile(&mut self.connection, &self.app.config).await?;
        let has_changed = self.use_layout(layout).await?;
        // Only now, or a failure would leave this writer with rules that others have replaced.
        self.schema_changes = announced;
        Ok(has_changed)
    }

    pub(super) async fn use_layout(&mut self, layout: BackupLayout) -> Result<bool, DbError> {
        self.backup = ActiveBackup::of(&layout, &self.app.config.feed.time_zone);
        let catalog = self.with_unavailable(layout.catalog);
        self.ensure_tables_exist(&catalog).await?;
        self.rules.learn(&mut self.connection, &self.app.config, &catalog).await?;
        self.catalog_read_at = Instant::now();
        let changed = catalog != *self.context.catalog;
        if changed {
            self.context.catalog = Arc::new(catalog);
        }
        Ok(changed)
    }

    /// Adds the tables that this account cannot see. Their records then fail with the server's
    /// message, and only their files wait.
    pub(super) fn with_unavailable(&self, live: Catalog) -> Catalog {
        let missing = self.unavailable.iter().filter(|table| live.find(&table.name).is_none());
        Catalog::new(live.tables().iter().chain(missing).cloned().collect())
    }

    /// Fails if a built-in table has gone since the start, as during a restore or after a REVOKE.
    /// Otherwise its records would be reported as drift and not loaded.
    async fn ensure_tables_exist(&mut self, catalog: &Catalog) -> Result<(), DbError> {
        let built_in = Catalog::built_in();
        for table in built_in.tables().iter().filter(|it| catalog.find(&it.name).is_none()) {
            // A table that exists but cannot hold records is left for `check` to report.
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

    /// Keeps the catalog fresh while no file comes.
    pub async fn refresh_if_stale(&mut self) -> Result<LockState, DbError> {
        let lock = writer_lock::peek(&mut self.connection).await?;
        if lock.schema_changes != self.schema_changes || self.catalog_is_old() {
            self.read_catalog().await?;
        }
        Ok(lock)
    }

    pub(super) fn catalog_is_old(&self) -> bool {
        self.catalog_read_at.elapsed() > CATALOG_LIFETIME
    }
}
