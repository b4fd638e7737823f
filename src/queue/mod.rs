//! Keeps the inbox and `saved_xml` in agreement, and holds the waiting files in order.
//!
//! - The inbox is the truth. A [`Queue`] lasts as long as its database connections do, and each
//!   new one is built by [`reconcile`] from the folder and the tables alone.
//! - Only the [`Lister`] adds files, and it adds a file only once its row is committed.
//! - A name stays known from then until its file has left the inbox, so it is never listed twice.
//! - The lister leaves alone the files that the worker has claimed.

mod lister;
mod reconcile;

use std::collections::{BTreeMap, HashSet};
use std::ops::Bound;

use parking_lot::Mutex;
use tokio::sync::Notify;

pub use lister::Lister;
pub use reconcile::{Applied, AppliedBatch, reconcile};

use crate::db::DbError;
use crate::recovery::RecoveryError;
use crate::spool::{InboxFile, SpoolError};

#[derive(Debug, thiserror::Error)]
pub enum QueueError {
    #[error("the database is not as it was left, so the queue is being rebuilt from the inbox")]
    OutOfStep,
    #[error(transparent)]
    Database(#[from] DbError),
    #[error(transparent)]
    Spool(#[from] SpoolError),
    #[error(transparent)]
    Recovery(#[from] RecoveryError),
}

#[derive(Debug, Clone)]
pub struct Entry {
    /// The id in `saved_xml`.
    pub row: i64,
    pub file: InboxFile,
}

pub struct Queue {
    pub node: String,
    state: Mutex<State>,
    arrival: Notify,
    rescan: Notify,
}

#[derive(Default)]
struct State {
    /// By place in line. Ids cannot serve, since they start again when the table is emptied.
    waiting: BTreeMap<u64, Entry>,
    last_place: u64,
    known: HashSet<String>,
    claimed: Vec<u64>,
    /// Batches whose files have all been moved.
    filed_batches: Vec<i64>,
    obstacle: Option<DbError>,
}

impl Queue {
    fn new(node: String) -> Self {
        Self { node, state: Mutex::default(), arrival: Notify::new(), rescan: Notify::new() }
    }

    pub fn waiting(&self) -> usize {
        self.state.lock().waiting.len()
    }

    /// The lock that has long kept new files from being listed, if one has.
    pub fn obstacle(&self) -> Option<DbError> {
        self.state.lock().obstacle.clone()
    }

    /// Returns when a file has been added since it last returned.
    pub async fn arrival(&self) {
        self.arrival.notified().await;
    }

    /// Up to `most` of the files that stand behind `place`, in order.
    pub fn behind<T>(
        &self,
        place: u64,
        most: usize,
        each: impl Fn(u64, &InboxFile) -> T,
    ) -> Vec<T> {
        let state = self.state.lock();
        let entries = state.waiting.range((Bound::Excluded(place), Bound::Unbounded));
        entries.take(most).map(|(place, entry)| each(*place, &entry.file)).collect()
    }

    /// Reserves files for a transaction. `None` if one of them has vanished since it was read.
    pub fn claim(&self, places: Vec<u64>) -> Option<Vec<Entry>> {
        let mut state = self.state.lock();
        let entries = places.iter().map(|place| state.waiting.get(place).cloned());
        let entries = entries.collect::<Option<_>>()?;
        state.claimed = places;
        Some(entries)
    }

    /// The claimed files go on waiting.
    pub fn unclaim(&self) {
        self.state.lock().claimed.clear();
    }

    /// The claimed files have lost their rows, and now only need moving.
    pub fn finish_claimed(&self) {
        let mut state = self.state.lock();
        for place in std::mem::take(&mut state.claimed) {
            state.waiting.remove(&place);
        }
    }

    /// A finished file has left the inbox.
    pub fn forget(&self, name: &str) {
        self.state.lock().known.remove(name);
    }

    /// Asks for a scan, because a file arrived under a name that was still known.
    pub fn ask_for_rescan(&self) {
        self.rescan.notify_one();
    }

    /// Every file of the batch has been moved.
    pub fn batch_is_filed(&self, batch: i64) {
        self.state.lock().filed_batches.push(batch);
    }

    fn add(&self, entries: impl IntoIterator<Item = Entry>) {
        let mut state = self.state.lock();
        for entry in entries {
            state.last_place += 1;
            let place = state.last_place;
            state.known.insert(entry.file.name.clone());
            state.waiting.insert(place, entry);
        }
        self.arrival.notify_one();
    }

    fn knows(&self, name: &str) -> bool {
        self.state.lock().known.contains(name)
    }

    /// The number of waiting files, unless a transaction may be changing it.
    fn steady_count(&self) -> Option<usize> {
        let state = self.state.lock();
        state.claimed.is_empty().then_some(state.waiting.len())
    }

    /// Takes out the unclaimed files that `is_gone` picks.
    fn remove_where(&self, is_gone: impl Fn(&InboxFile) -> bool) -> Vec<Entry> {
        let State { waiting, known, claimed, .. } = &mut *self.state.lock();
        let gone =
            waiting.extract_if(.., |place, entry| is_gone(&entry.file) && !claimed.contains(place));
        let gone: Vec<_> = gone.map(|(_, entry)| entry).collect();
        for entry in &gone {
            known.remove(&entry.file.name);
        }
        gone
    }
}
