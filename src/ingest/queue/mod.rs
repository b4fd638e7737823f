//! Keeps the inbox and `saved_xml` in agreement, and holds the waiting files in order.
//!
//! - The inbox is the source of truth. A [`Queue`] lasts as long as its database connections do, and each
//!   new one is built by [`reconcile`] from the folder and the tables alone.
//! - Only the [`Enqueuer`] adds files, and it adds a file only once its row is committed.
//! - A name stays known from then until its file has left the inbox, so it is never listed twice.
//! - Only the head of a long queue is in memory. The rest is read from `saved_xml` as room frees up.
//! - The enqueuer leaves alone the files that the worker has claimed.
//! - A file that is set aside keeps its row and its name, but is no longer waiting.

pub mod batches;
mod enqueuer;
mod reconcile;

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::recovery::RecoveryError;
use crate::db::{DbError, saved_xml};
use crate::spool::{InboxFile, NameSet, Spool, SpoolError, clock};
pub use enqueuer::Enqueuer;
pub use reconcile::{Applied, AppliedBatch, reconcile};

/// Lasts the worker for a second or so, while the enqueuer is busy with a scan.
const MAX_IN_MEMORY: usize = 10 * saved_xml::ROWS_PER_STATEMENT;

#[derive(Debug, thiserror::Error)]
pub enum QueueError {
    #[error("the database is not as it was left, so the queue is being rebuilt from the inbox")]
    OutOfSync,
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
    known: Arc<NameSet>,
    state: Mutex<State>,
    arrival: Notify,
    /// There may be room in memory for more of the overflow.
    room: Notify,
    rescan: Notify,
}

#[derive(Default)]
struct State {
    /// By position in the queue. Ids cannot serve, since they start again when the table is emptied.
    waiting: BTreeMap<u64, Entry>,
    last_position: u64,
    /// How many waiting files are in `saved_xml` only. Their ids are higher than `last_row`.
    overflow: usize,
    last_row: i64,
    /// When the latest of the queued files came.
    latest: Timestamp,
    claimed: Vec<u64>,
    /// By id in `saved_xml`.
    set_aside: BTreeMap<i64, Entry>,
    claimed_set_aside: Option<i64>,
    /// Batches whose files have all been moved.
    archived_batches: Vec<i64>,
    obstacle: Option<DbError>,
}

impl Queue {
    fn new(node: String) -> Self {
        let (known, state, arrival, room, rescan) = Default::default();
        Self { node, known, state, arrival, room, rescan }
    }

    pub fn waiting(&self) -> usize {
        let state = self.state.lock();
        state.waiting.len() + state.overflow
    }

    /// The lock that has long kept new files from being listed, if one has.
    pub fn obstacle(&self) -> Option<DbError> {
        self.state.lock().obstacle.clone()
    }

    /// Returns when a file has been added since it last returned.
    pub async fn arrival(&self) {
        self.arrival.notified().await;
    }

    /// Up to `limit` of the files that come after `position`, in order.
    pub fn behind<T>(
        &self,
        position: u64,
        limit: usize,
        each: impl Fn(u64, &InboxFile) -> T,
    ) -> Vec<T> {
        let state = self.state.lock();
        let entries = state.waiting.range((Bound::Excluded(position), Bound::Unbounded));
        entries.take(limit).map(|(position, entry)| each(*position, &entry.file)).collect()
    }

    /// Reserves files for a transaction. `None` if one of them has vanished since it was read.
    pub fn claim(&self, positions: Vec<u64>) -> Option<Vec<Entry>> {
        let mut state = self.state.lock();
        let entries = positions.iter().map(|position| state.waiting.get(position).cloned());
        let entries = entries.collect::<Option<_>>()?;
        state.claimed = positions;
        Some(entries)
    }

    /// Reserves a file that is set aside. `None` if it has vanished.
    pub fn claim_set_aside(&self, row: i64) -> Option<Entry> {
        let mut state = self.state.lock();
        let entry = state.set_aside.get(&row)?.clone();
        state.claimed_set_aside = Some(row);
        Some(entry)
    }

    /// The claimed files go on waiting.
    pub fn unclaim(&self) {
        let mut state = self.state.lock();
        (state.claimed, state.claimed_set_aside) = (Vec::new(), None);
    }

    /// The claimed files have lost their rows, and now only need moving.
    pub fn finish_claimed(&self) {
        let mut state = self.state.lock();
        for position in std::mem::take(&mut state.claimed) {
            state.waiting.remove(&position);
        }
        if let Some(row) = state.claimed_set_aside.take() {
            state.set_aside.remove(&row);
        }
        self.announce_room(&state);
    }

    /// Moves the claimed files from those waiting to those set aside.
    pub fn set_claimed_aside(&self) {
        let mut state = self.state.lock();
        let State { waiting, claimed, set_aside, .. } = &mut *state;
        let entries = claimed.drain(..).filter_map(|position| waiting.remove(&position));
        set_aside.extend(entries.map(|entry| (entry.row, entry)));
        self.announce_room(&state);
    }

    pub fn set_aside(&self) -> Vec<Entry> {
        self.state.lock().set_aside.values().cloned().collect()
    }

    pub fn set_aside_entry(&self, row: i64) -> Option<Entry> {
        self.state.lock().set_aside.get(&row).cloned()
    }

    pub fn set_aside_count(&self) -> usize {
        self.state.lock().set_aside.len()
    }

    /// A finished file has left the inbox.
    pub fn forget(&self, name: &str) {
        self.known.remove(name);
    }

    /// Asks for a scan, because a file arrived under a name that was still known.
    pub fn request_rescan(&self) {
        self.rescan.notify_one();
    }

    /// Every file of the batch has been moved.
    pub fn mark_archived(&self, batch: i64) {
        self.state.lock().archived_batches.push(batch);
    }

    /// Fixes the arrival of the next file in the queue, unless its name or its row has one.
    fn take(&self, spool: &Spool, file: &mut InboxFile, listed: Option<Timestamp>) {
        let latest = self.state.lock().latest;
        match listed {
            Some(listed) => file.arrived = listed,
            None if file.needs_arrival() => spool.take(file, latest),
            None => {}
        }
        if !clock::is_ahead(file.arrived) {
            self.state.lock().latest = latest.max(file.arrived);
        }
    }

    fn add(&self, entries: impl IntoIterator<Item = Entry>) {
        let mut state = self.state.lock();
        for entry in entries {
            self.known.insert(&entry.file.name);
            if state.overflow > 0 || state.waiting.len() >= MAX_IN_MEMORY {
                state.overflow += 1;
            } else {
                state.push(entry);
            }
        }
        self.arrival.notify_one();
    }

    fn add_set_aside(&self, entry: Entry) {
        self.known.insert(&entry.file.name);
        self.state.lock().set_aside.insert(entry.row, entry);
    }

    /// The id after which the overflow begins, if a page of it fits into memory.
    fn next_page(&self) -> Option<i64> {
        self.state.lock().next_page()
    }

    /// The id after which the overflow begins, if there is one.
    fn overflow_start(&self) -> Option<i64> {
        let state = self.state.lock();
        (state.overflow > 0).then_some(state.last_row)
    }

    fn remove_from_overflow(&self, rows: &[saved_xml::Listed]) {
        rows.iter().for_each(|row| self.forget(&row.file_name));
        let mut state = self.state.lock();
        state.overflow = state.overflow.saturating_sub(rows.len());
    }

    /// Takes the overflow up to `last_row` into memory.
    fn add_page(&self, entries: Vec<Entry>, last_row: i64) {
        let mut state = self.state.lock();
        state.overflow = state.overflow.saturating_sub(entries.len());
        entries.into_iter().for_each(|entry| state.push(entry));
        state.last_row = last_row;
        self.arrival.notify_one();
        self.announce_room(&state);
    }

    fn announce_room(&self, state: &State) {
        if state.next_page().is_some() {
            self.room.notify_one();
        }
    }

    /// The names of the files in memory that have a row.
    fn names(&self) -> Vec<String> {
        let state = self.state.lock();
        let entries = state.waiting.values().chain(state.set_aside.values());
        entries.map(|entry| entry.file.name.clone()).collect()
    }

    /// The number of files that have a row, unless a transaction may be changing it.
    fn steady_count(&self) -> Option<usize> {
        let state = self.state.lock();
        let is_steady = state.claimed.is_empty() && state.claimed_set_aside.is_none();
        is_steady.then_some(state.waiting.len() + state.overflow + state.set_aside.len())
    }

    /// Takes out the unclaimed files that `is_gone` picks.
    fn remove_where(&self, is_gone: impl Fn(&InboxFile) -> bool) -> Vec<Entry> {
        let mut state = self.state.lock();
        let State { waiting, claimed, set_aside, claimed_set_aside, .. } = &mut *state;
        let gone = waiting
            .extract_if(.., |position, entry| is_gone(&entry.file) && !claimed.contains(position));
        let mut gone: Vec<_> = gone.map(|(_, entry)| entry).collect();
        let aside = set_aside
            .extract_if(.., |row, entry| is_gone(&entry.file) && *claimed_set_aside != Some(*row));
        gone.extend(aside.map(|(_, entry)| entry));
        gone.iter().for_each(|entry| self.forget(&entry.file.name));
        self.announce_room(&state);
        gone
    }
}

impl State {
    fn push(&mut self, entry: Entry) {
        (self.last_position, self.last_row) = (self.last_position + 1, entry.row);
        self.waiting.insert(self.last_position, entry);
    }

    fn next_page(&self) -> Option<i64> {
        let has_room = self.waiting.len() + saved_xml::ROWS_PER_STATEMENT <= MAX_IN_MEMORY;
        (self.overflow > 0 && has_room).then_some(self.last_row)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Holds `1.xml`, `2.xml` and so on, with ids that fall, as they can after a TRUNCATE.
    fn queue_of(count: i64) -> Queue {
        let queue = Queue::new("node".into());
        queue.add((1..=count).map(|at| {
            let file = InboxFile { name: format!("{at}.xml"), arrived: Default::default() };
            Entry { row: 100 - at, file }
        }));
        queue
    }

    fn waiting(queue: &Queue) -> Vec<String> {
        queue.behind(0, usize::MAX, |_, file| file.name.clone())
    }

    #[test]
    fn files_keep_the_order_in_which_they_were_added() {
        let names = queue_of(4).behind(1, 2, |position, file| (position, file.name.clone()));
        assert_eq!(names, [(2, "2.xml".into()), (3, "3.xml".into())]);
    }

    #[test]
    fn a_loaded_file_stays_known_until_it_has_left_the_inbox() {
        let queue = queue_of(2);
        queue.claim(vec![1]).unwrap();
        queue.finish_claimed();
        assert_eq!(waiting(&queue), ["2.xml"]);
        assert!(queue.known.contains("1.xml"));
        queue.forget("1.xml");
        assert!(!queue.known.contains("1.xml"));
    }

    #[test]
    fn a_scan_removes_no_claimed_file_and_a_removed_file_cannot_be_claimed() {
        let queue = queue_of(3);
        queue.claim(vec![1]).unwrap();
        let gone = queue.remove_where(|file| file.name != "3.xml");
        assert_eq!(gone.iter().map(|entry| entry.row).collect::<Vec<_>>(), [98]);
        assert_eq!(queue.steady_count(), None);
        queue.unclaim();
        assert!(queue.claim(vec![1, 2, 3]).is_none());
        assert_eq!(queue.steady_count(), Some(2));
    }

    #[test]
    fn a_file_set_aside_keeps_its_row_but_does_not_wait() {
        let queue = queue_of(2);
        queue.claim(vec![1]).unwrap();
        queue.set_claimed_aside();
        assert_eq!((waiting(&queue), queue.steady_count()), (vec!["2.xml".into()], Some(2)));
        queue.claim_set_aside(99).unwrap();
        assert!(queue.remove_where(|file| file.name == "1.xml").is_empty());
        queue.finish_claimed();
        assert_eq!((queue.set_aside_count(), queue.steady_count()), (0, Some(1)));
    }
}
