//! Finds every file whose rows are committed, while the daemon and retention move files around.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::Offset;

use crate::db::Connection;
use crate::ingest::loader::LoadError;
use crate::ingest::queue::{Applied, batches};
use crate::spool::{Day, Fingerprint, Spool, SpoolError};
use crate::util::task::blocking;

pub struct Archive {
    spool: Arc<Spool>,
    node: String,
    /// The oldest day to which a file can still be moved.
    first_open_day: Day,
    /// The files already returned, for the open days and the current day.
    seen: HashSet<PathBuf>,
}

impl Archive {
    pub async fn open(spool: &Arc<Spool>) -> Result<Self, SpoolError> {
        let spool = Arc::clone(spool);
        blocking(move || {
            let now = Timestamp::now();
            let oldest = spool.waiting()?.iter().map(|file| file.arrived).fold(now, Ord::min);
            let first_open_day = Day::On(Offset::UTC.to_datetime(oldest).date());
            Ok(Self { node: spool.node_id()?, spool, first_open_day, seen: HashSet::new() })
        })
        .await
    }

    pub async fn days(&self) -> Result<Vec<Day>, SpoolError> {
        let spool = Arc::clone(&self.spool);
        blocking(move || spool.archived_days()).await
    }

    pub fn is_open(&self, day: Day) -> bool {
        day >= self.first_open_day
    }

    pub async fn count(&self) -> Result<u64, SpoolError> {
        let spool = Arc::clone(&self.spool);
        let count = move |day| Ok(spool.archived(day)?.len() as u64);
        let days = self.days().await?;
        blocking(move || days.into_iter().map(count).sum()).await
    }

    /// The day's files that have not been returned yet, in arrival order.
    pub async fn unseen(&mut self, day: Day) -> Result<Vec<PathBuf>, SpoolError> {
        let spool = Arc::clone(&self.spool);
        let files = blocking(move || spool.archived(day)).await?;
        let paths = files.into_iter().map(|file| file.path);
        Ok(paths.filter(|path| self.seen.insert(path.clone())).collect())
    }

    /// Forgets a finished day's files, so that memory use stays at about one day's names.
    pub fn finish_day(&mut self, day: Day) {
        if !self.is_open(day) {
            let folder = self.spool.day_folder(day);
            self.seen.retain(|path| path.parent() != Some(&folder));
        }
    }

    /// The files that are committed but still in the inbox.
    pub async fn unmoved(&self, connection: &mut Connection) -> Result<Vec<PathBuf>, LoadError> {
        let recorded = batches::of_node(connection, &self.node).await?;
        let applied = recorded
            .iter()
            .flat_map(|(_, files)| serde_json::from_str::<Vec<Applied>>(files).unwrap_or_default());
        let not_yet_archived = |Applied(name, fingerprint)| {
            let path = self.spool.inbox_path(&name);
            (Fingerprint::of(&path.metadata().ok()?) == fingerprint).then_some(path)
        };
        Ok(applied.filter_map(not_yet_archived).collect())
    }
}

/// Where retention puts a file that it compresses.
pub fn compressed(path: &Path) -> PathBuf {
    path.with_added_extension("gz")
}
