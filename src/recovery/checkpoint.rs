//! Compares the database's mark with the data folder's, and keeps both moving.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::RecoveryError;
use super::gap::{self, Gap};
use super::ledger::{self, Ledger};
use crate::app::{App, blocking};
use crate::db::checkpoint::{self, Mark};
use crate::db::{Connection, DbError, turn};

/// A restore drops and creates table after table. Creating one in the moment between would break
/// it off, so the tables must have been left alone for far longer than that moment.
const STILL_FOR: Duration = Duration::from_secs(3);

/// Lasts as long as the connections to the database do.
pub struct Checkpoint {
    app: App,
    node: String,
    sqlite_inode: Option<u64>,
    /// What the database must hold at least.
    committed: Mutex<Committed>,
    ledger: Mutex<Ledger>,
}

#[derive(Clone, Copy)]
struct Committed {
    batch: i64,
    latest: Timestamp,
    gap: Option<Gap>,
}

/// Returns at once unless tables have been dropped or replaced since this node last saw them.
pub async fn wait_for_still_tables(app: &App, connection: &mut Connection) -> Result<(), DbError> {
    let Some(Ledger { tables: mut before, .. }) = Ledger::read(&ledger::path(&app.config)) else {
        return Ok(());
    };
    loop {
        let now = checkpoint::tables_signature(connection).await?;
        if std::mem::replace(&mut before, now) == now {
            return Ok(());
        }
        tracing::info!("tables have changed; waiting in case a restore is under way");
        connection.keep_alive_during(tokio::time::sleep(STILL_FOR)).await;
    }
}

impl Checkpoint {
    /// Opens a gap if the database is behind. `recorded` is the last batch that it has a record of.
    pub async fn verify(
        app: &App,
        connection: &mut Connection,
        node: &str,
        recorded: i64,
    ) -> Result<Self, RecoveryError> {
        let ledger = Ledger::read(&ledger::path(&app.config)).filter(|it| it.node == node);
        let ledger = ledger.unwrap_or_else(|| Ledger { node: node.into(), ..Ledger::default() });
        let is_behind = |mark: Option<Mark>| mark.unwrap_or_default().batch < ledger.batch;
        let mut stored = checkpoint::read(connection, node).await?;
        if is_behind(stored) {
            stored = checkpoint::read_for_certain(connection, node).await?;
        }
        let found = stored.unwrap_or_default();
        if is_behind(stored) {
            let gap = Gap::new(ledger.earliest_after(found.loaded_until), ledger.latest);
            open_gap(app, connection, gap).await?;
        }
        let mark = Mark { batch: found.batch.max(ledger.batch).max(recorded), ..found };
        if stored != Some(mark) {
            checkpoint::set(connection, node, mark).await?;
        }
        let this = Self {
            app: app.clone(),
            node: node.to_owned(),
            sqlite_inode: sqlite_inode(app),
            committed: Mutex::new(Committed {
                batch: mark.batch,
                latest: ledger.latest,
                gap: gap::read(&app.config),
            }),
            ledger: Mutex::new(ledger),
        };
        this.follow_tables(connection).await?;
        Ok(this)
    }

    /// Whether the database still has every batch, for a daemon that has nothing to write.
    pub async fn holds(&self, connection: &mut Connection) -> Result<bool, RecoveryError> {
        let gap = gap::read(&self.app.config);
        self.committed.lock().gap = gap;
        if gap.is_some() {
            self.follow_tables(connection).await?;
        }
        let expected = self.committed.lock().batch;
        let stored = checkpoint::read(connection, &self.node).await?;
        // An open connection would go on writing to a file that was deleted or replaced.
        Ok(stored.is_some_and(|mark| mark.batch >= expected)
            && sqlite_inode(&self.app) == self.sqlite_inode)
    }

    /// The mark for the next batch, whose latest file arrived at `latest`.
    pub fn next(&self, latest: Timestamp) -> Mark {
        let Committed { batch, gap, .. } = *self.committed.lock();
        Mark { batch: batch + 1, loaded_until: gap.map_or(latest, |gap| gap.from.min(latest)) }
    }

    pub fn committed(&self, mark: Mark, latest: Timestamp) {
        let mut committed = self.committed.lock();
        (committed.batch, committed.latest) = (mark.batch, committed.latest.max(latest));
    }

    /// Notes a committed batch in the data folder, before its files leave the inbox. Blocks.
    pub fn note(&self, batch: i64, arrivals: impl IntoIterator<Item = Timestamp>) {
        self.update_ledger(|ledger| ledger.note(batch, arrivals));
    }

    /// Makes the notes so far survive a power cut. Blocks.
    pub fn sync(&self) {
        // A failure to write the file has been reported, and stops nothing.
        let _ = File::open(ledger::path(&self.app.config)).and_then(|file| file.sync_data());
    }

    /// A restore that is still under way also undoes what is loaded meanwhile, so an open gap
    /// grows for as long as tables are being replaced.
    async fn follow_tables(&self, connection: &mut Connection) -> Result<(), RecoveryError> {
        let tables = checkpoint::tables_signature(connection).await?;
        if tables == self.ledger.lock().tables {
            return Ok(());
        }
        let (config, latest) = (self.app.config.clone(), self.committed.lock().latest);
        blocking(move || gap::change(&config, |gap| Some(gap?.extended_to(latest)))).await?;
        self.update_ledger(|ledger| ledger.tables = tables);
        Ok(())
    }

    fn update_ledger(&self, change: impl FnOnce(&mut Ledger)) {
        let (mut ledger, path) = (self.ledger.lock(), ledger::path(&self.app.config));
        let before = ledger.clone();
        change(&mut ledger);
        if *ledger != before
            && let Err(error) = ledger.write(&path)
        {
            tracing::warn!(
                "cannot write {}: {error}. Until that is mended, a restored database may go unnoticed",
                path.display()
            );
        }
    }
}

async fn open_gap(app: &App, connection: &mut Connection, gap: Gap) -> Result<(), RecoveryError> {
    // It replaces an earlier gap, since the mark says all that this database lacks.
    let config = app.config.clone();
    blocking(move || gap::change(&config, |_| Some(gap))).await?;
    tracing::error!("{gap}");
    // Whether the pause came with the dump or was set since, only the operator knows.
    if turn::peek(connection).await?.paused {
        tracing::warn!(
            "the restored database is paused, perhaps since it was dumped. Run `feedkeeper resume`"
        );
    }
    Ok(())
}

fn sqlite_inode(app: &App) -> Option<u64> {
    Some(app.database.sqlite_file()?.metadata().ok()?.ino())
}
