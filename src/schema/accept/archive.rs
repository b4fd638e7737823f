//! Finds every file whose rows are committed, while the daemon moves files to `Parsed/`.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;

use crate::db::Connection;
use crate::ingest::loader::{LoadError, Source};
use crate::ingest::queue::{Applied, batches};
use crate::spool::parsed_lock::ParsedLock;
use crate::spool::{ArchivedFile, Day, DayListing, InboxFile, Spool, SpoolError};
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

    /// The days to which a file can still be moved.
    pub async fn open_days(&self) -> Result<Vec<Day>, SpoolError> {
        let spool = Arc::clone(&self.spool);
        let days = blocking(move || spool.archived_days()).await?;
        Ok(days.into_iter().filter(|day| *day >= self.first_open_day).collect())
    }

    pub fn mark_seen(&mut self, day: Day, listing: &DayListing) {
        if day >= self.first_open_day {
            let files = listing.files.iter().chain(&listing.duplicates);
            self.seen.extend(files.map(|file| file.path.clone()));
        }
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
