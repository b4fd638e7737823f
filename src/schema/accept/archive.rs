//! Finds every file whose rows are committed, while the daemon moves files to `Parsed/`.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use crate::db::Connection;
use crate::ingest::loader::{LoadError, Source};
use crate::ingest::queue::{Applied, batches};
use crate::spool::parsed_lock::ParsedLock;
use crate::spool::{ArchivedFile, Day, DayListing, InboxFile, Spool, SpoolError, until_stopped};
use crate::util::task::blocking;

pub struct Archive {
    spool: Arc<Spool>,
    node: String,
    /// The oldest day to which a file can still be moved.
    first_open_day: Day,
    /// The files already returned, for the open days.
    seen: HashSet<PathBuf>,
    /// No pack changes while this holds retention off, so a later file is in its day's folder.
    _parsed_lock: ParsedLock,
}

impl Archive {
    pub async fn open(spool: &Arc<Spool>) -> Result<Self, SpoolError> {
        let (_parsed_lock, spool) = (ParsedLock::shared(spool).await, Arc::clone(spool));
        blocking(move || {
            let now = Timestamp::now();
            let oldest = spool.waiting()?.iter().map(|file| file.arrived).fold(now, Ord::min);
            let first_open_day = Day::of(oldest);
            Ok(Self {
                node: spool.node_id()?,
                spool,
                first_open_day,
                seen: HashSet::new(),
                _parsed_lock,
            })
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

    /// Leaves out packed files, which could only be counted by reading them.
    pub async fn count(&self) -> Result<u64, SpoolError> {
        let spool = Arc::clone(&self.spool);
        let count = move |day| Ok(spool.loose_files(day)?.len() as u64);
        let days = self.days().await?;
        blocking(move || days.into_iter().map(count).sum()).await
    }

    /// All of a day's files.
    pub async fn list(
        &mut self,
        day: Day,
        stop: &CancellationToken,
    ) -> Result<DayListing, SpoolError> {
        let (spool, stop) = (Arc::clone(&self.spool), stop.clone());
        let listing = blocking(move || spool.archived(day, &until_stopped(&stop))).await?;
        if self.is_open(day) {
            let files = listing.files.iter().chain(&listing.duplicates);
            self.seen.extend(files.map(|file| file.path.clone()));
        }
        Ok(listing)
    }

    /// The files that an open day has gained since they were last returned, in arrival order.
    pub async fn unseen(&mut self, day: Day) -> Result<Vec<ArchivedFile>, SpoolError> {
        let spool = Arc::clone(&self.spool);
        let mut files = blocking(move || spool.loose_files(day)).await?;
        files.retain(|file| self.seen.insert(file.path.clone()));
        Ok(files)
    }

    /// The files that are committed but still in the inbox.
    pub async fn unmoved(&self, connection: &mut Connection) -> Result<Vec<Source>, LoadError> {
        let recorded = batches::of_node(connection, &self.node).await?;
        let applied = recorded
            .iter()
            .flat_map(|(_, files)| serde_json::from_str::<Vec<Applied>>(files).unwrap_or_default());
        let unmoved = applied.filter_map(|file| file.unmoved(&self.spool));
        let source =
            |it: InboxFile| Source::file(0, &self.spool.inbox_path(&it.name), it.arrival());
        Ok(unmoved.map(|(file, _)| source(file)).collect())
    }
}
