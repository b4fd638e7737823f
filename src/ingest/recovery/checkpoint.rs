//! Compares the database's checkpoint with the data folder's, and advances both.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::RecoveryError;
use super::gap::{self, Gap};
use super::local::{self, LocalCheckpoint};
use super::sql::{self, DbCheckpoint};
use crate::app::App;
use crate::db::{Connection, DbError, writer_lock};
use crate::spool::{SpoolError, clock};
use crate::util::task::blocking;

/// A restore drops and recreates one table after another. Creating a table in between would abort
/// it. So the tables must have been unchanged for far longer than that window.
const STABLE_FOR: Duration = Duration::from_secs(3);

/// Lives as long as the worker's connections to the database.
pub struct Checkpoint {
    app: App,
    node: String,
    sqlite_inode: Option<u64>,
    /// What the database must hold at least.
    committed: Mutex<Committed>,
    in_folder: Mutex<LocalCheckpoint>,
}

#[derive(Clone, Copy)]
struct Committed {
    batch: i64,
    latest: Timestamp,
    gap: Option<Gap>,
}

/// Whether the database lacks batches, even if no gap is open yet. Call it before reading the gap,
/// to cover the time between a restore and the moment at which the worker notices it.
pub async fn is_behind(app: &App, connection: &mut Connection) -> Result<bool, RecoveryError> {
    let in_folder = LocalCheckpoint::read(&local::path(&app.config))?.unwrap_or_default();
    let stored = sql::read(connection, &app.spool.node_id()?).await?;
    Ok(stored.unwrap_or_default().batch < in_folder.batch)
}

/// Waits until a restore has ended. Returns at once if no table has been dropped or replaced since
/// this node last saw them.
pub async fn wait_for_stable_tables(app: &App, connection: &mut Connection) -> Result<(), DbError> {
    // `verify` comes next, and reports a file that cannot be read.
    let Ok(Some(LocalCheckpoint { tables: mut before, .. })) =
        LocalCheckpoint::read(&local::path(&app.config))
    else {
        return Ok(());
    };
    loop {
        let now = sql::tables_signature(connection).await?;
        if std::mem::replace(&mut before, now) == now {
            return Ok(());
        }
        tracing::info!("tables have changed; waiting in case a restore is under way");
        tokio::time::sleep(STABLE_FOR).await;
    }
}

impl Checkpoint {
    /// Opens a gap if the database is behind. `recorded` is the last batch in `feedkeeper_batches`.
    pub async fn verify(
        app: &App,
        connection: &mut Connection,
        node: &str,
        recorded: i64,
    ) -> Result<Self, RecoveryError> {
        let in_folder = read_local(app)?.filter(|it| it.node == node);
        let in_folder = in_folder
            .unwrap_or_else(|| LocalCheckpoint { node: node.into(), ..LocalCheckpoint::default() });
        let is_behind = |checkpoint: Option<DbCheckpoint>| {
            checkpoint.unwrap_or_default().batch < in_folder.batch
        };
        let mut stored = sql::read(connection, node).await?;
        if is_behind(stored) {
            stored = sql::read_with_lock(connection, node).await?;
        }
        let mut found = stored.unwrap_or_default();
        if is_behind(stored) {
            let gap = Gap::new(in_folder.earliest_after(found), in_folder.latest);
            found.loaded_until = gap.from;
            open_gap(app, connection, gap).await?;
        }
        let checkpoint =
            DbCheckpoint { batch: found.batch.max(in_folder.batch).max(recorded), ..found };
        if stored != Some(checkpoint) {
            sql::set(connection, node, checkpoint).await?;
        }
        let this = Self {
            app: app.clone(),
            node: node.to_owned(),
            sqlite_inode: sqlite_inode(app),
            committed: Mutex::new(Committed {
                batch: checkpoint.batch,
                latest: in_folder.latest,
                gap: gap::read(&app.config),
            }),
            in_folder: Mutex::new(in_folder),
        };
        this.track_table_changes(connection).await?;
        Ok(this)
    }

    /// Whether the database still has every batch. An idle daemon needs this, since no write would
    /// tell it.
    pub async fn is_intact(&self, connection: &mut Connection) -> Result<bool, RecoveryError> {
        let gap = gap::read(&self.app.config);
        self.committed.lock().gap = gap;
        if gap.is_some() {
            self.track_table_changes(connection).await?;
        }
        let expected = self.committed.lock().batch;
        let stored = sql::read(connection, &self.node).await?;
        // An open connection would go on writing to a file that was deleted or replaced.
        Ok(stored.is_some_and(|checkpoint| checkpoint.batch >= expected)
            && sqlite_inode(&self.app) == self.sqlite_inode)
    }

    /// The checkpoint for the next batch, whose latest file arrived at `latest`.
    pub fn next(&self, latest: Timestamp) -> DbCheckpoint {
        let Committed { batch, gap, latest: before } = *self.committed.lock();
        // An old file must not move the checkpoint back, and a wrong clock must not hold it ahead.
        let latest = if clock::is_ahead(before) { latest } else { latest.max(before) };
        DbCheckpoint {
            batch: batch + 1,
            loaded_until: gap.map_or(latest, |gap| gap.from.min(latest)),
        }
    }

    pub fn committed(&self, checkpoint: DbCheckpoint, latest: Timestamp) {
        let mut committed = self.committed.lock();
        (committed.batch, committed.latest) = (checkpoint.batch, committed.latest.max(latest));
    }

    /// Records a committed batch in the data folder. Call it before the files leave the inbox.
    /// Blocks.
    pub fn record(&self, batch: i64, arrivals: impl IntoIterator<Item = Timestamp>) {
        self.update_local(|in_folder| in_folder.record(batch, arrivals));
    }

    /// Makes the recorded batches survive a power cut. Blocks.
    pub fn sync(&self) {
        let path = local::path(&self.app.config);
        // A failure to create the file has already been logged.
        if let Err(error) = File::open(&path).and_then(|file| file.sync_data())
            && error.kind() != ErrorKind::NotFound
        {
            tracing::warn!("cannot sync {}: {error}. Check that disk", path.display());
        }
    }

    /// A restore that is still under way also undoes what is loaded meanwhile, so an open gap
    /// grows for as long as tables are being replaced.
    async fn track_table_changes(&self, connection: &mut Connection) -> Result<(), RecoveryError> {
        let tables = sql::tables_signature(connection).await?;
        if tables == self.in_folder.lock().tables {
            return Ok(());
        }
        let (config, latest) = (self.app.config.clone(), self.committed.lock().latest);
        blocking(move || gap::change(&config, |gap| Some(gap?.extended_to(latest)))).await?;
        self.update_local(|in_folder| in_folder.tables = tables);
        Ok(())
    }

    fn update_local(&self, change: impl FnOnce(&mut LocalCheckpoint)) {
        let (mut in_folder, path) = (self.in_folder.lock(), local::path(&self.app.config));
        let before = in_folder.clone();
        change(&mut in_folder);
        if *in_folder != before
            && let Err(error) = in_folder.write(&path)
        {
            tracing::warn!(
                "cannot write {}: {error}. Until that is fixed, a restored database may go unnoticed",
                path.display()
            );
        }
    }
}

/// A temporary failure must not look like a new data folder, and a permanent one must not stop the
/// feed.
fn read_local(app: &App) -> Result<Option<LocalCheckpoint>, SpoolError> {
    let is_permanent = |kind| matches!(kind, ErrorKind::PermissionDenied | ErrorKind::IsADirectory);
    LocalCheckpoint::read(&local::path(&app.config)).or_else(|error| match &error {
        SpoolError::Io { source, .. } if is_permanent(source.kind()) => {
            tracing::warn!("{error}. Until then, a restored database may go unnoticed");
            Ok(None)
        }
        _ => Err(error),
    })
}

async fn open_gap(app: &App, connection: &mut Connection, gap: Gap) -> Result<(), RecoveryError> {
    // This replaces any earlier gap, since the database's checkpoint shows all that it lacks.
    let config = app.config.clone();
    blocking(move || gap::change(&config, |_| Some(gap))).await?;
    tracing::error!("{gap}");
    // Only the operator knows whether the pause came with the dump or was set later.
    if writer_lock::peek(connection).await?.paused {
        tracing::warn!(
            "the restored database is paused, perhaps since it was dumped. Run `feedkeeper resume`"
        );
    }
    Ok(())
}

fn sqlite_inode(app: &App) -> Option<u64> {
    Some(app.database.sqlite_file()?.metadata().ok()?.ino())
}
