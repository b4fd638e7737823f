//! Keeps the inbox and `saved_xml` in agreement, and holds the waiting files in order.
//!
//! - The inbox is the source of truth. A [`Queue`] lasts as long as its database connections do, and each
//!   new one is built by [`reconcile`] from the folder and the tables alone.
//! - Only the [`Enqueuer`] adds files, and it adds a file only once its row is committed.
//! - A name stays known from then until its file has left the inbox, so it is never listed twice.
//! - Only the head of a long queue is in memory. The rest is read from `saved_xml` as room frees up.
//! - The enqueuer leaves alone the files that the worker has claimed.
//! - A file that is set aside keeps its row and its name, but waits in `spool::SetAside`.

pub mod batches;
mod enqueuer;
mod reconcile;

use std::collections::{BTreeMap, HashSet};
use std::ops::Bound;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::recovery::RecoveryError;
use crate::db::{DbError, saved_xml};
use crate::spool::{FailingRecord, InboxFile, NameSet, Spool, SpoolError, clock};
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
    spool: Arc<Spool>,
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
    /// Each with its position, unless it is set aside.
    claimed: Vec<(Option<u64>, Entry)>,
    /// Batches whose files have all been moved.
    archived_batches: Vec<i64>,
    blocked_by: Option<DbError>,
}

impl Queue {
    fn new(node: String, spool: &Arc<Spool>) -> Self {
        let (known, state, arrival, room, rescan) = Default::default();
        Self { node, spool: Arc::clone(spool), known, state, arrival, room, rescan }
    }

    pub fn waiting(&self) -> usize {
        let state = self.state.lock();
        state.waiting.len() + state.overflow
    }

    /// The lock that has long kept new files from being listed, if one has.
    pub fn blocked_by(&self) -> Option<DbError> {
        self.state.lock().blocked_by.clone()
    }

    /// Returns when a file has been added since it last returned.
    pub async fn arrival(&self) {
        self.arrival.notified().await;
    }

    /// Up to `limit` of the files that come after `position`, in order.
    pub fn after<T>(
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
    pub fn claim(&self, positions: impl Iterator<Item = u64>) -> Option<Vec<Entry>> {
        let mut state = self.state.lock();
        let entries = positions.map(|at| Some((Some(at), state.waiting.get(&at)?.clone())));
        state.claimed = entries.collect::<Option<_>>()?;
        Some(state.claimed.iter().map(|(_, entry)| entry.clone()).collect())
    }

    /// Reserves files that are set aside. False if one of them has vanished.
    pub fn claim_set_aside(&self, entries: &[Entry]) -> bool {
        let mut state = self.state.lock();
        let are_there = entries.iter().all(|entry| self.spool.set_aside.contains(&entry.file.name));
        state.claimed = entries.iter().filter(|_| are_there).map(|it| (None, it.clone())).collect();
        are_there
    }

    /// The claimed files stay where they were.
    pub fn unclaim(&self) {
        self.state.lock().claimed.clear();
    }

    /// The claimed files have lost their rows, and now only need moving.
    pub fn finish_claimed(&self) {
        self.release_claimed(|entry| drop(self.spool.set_aside.remove(&entry.file.name)));
    }

    pub fn set_claimed_aside(&self, cause: &str, record: &FailingRecord) {
        self.release_claimed(|it| {
            self.spool.set_aside.add(it.row, &it.file, cause, record.clone())
        });
    }

    fn release_claimed(&self, each: impl Fn(&Entry)) {
        let mut state = self.state.lock();
        for (position, entry) in std::mem::take(&mut state.claimed) {
            position.and_then(|position| state.waiting.remove(&position));
            each(&entry);
        }
        self.announce_room(&state);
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
    fn take(&self, file: &mut InboxFile, listed: Option<Timestamp>) {
        let latest = self.state.lock().latest;
        match listed {
            Some(listed) => file.arrived = listed,
            None if file.needs_arrival() => self.spool.take(file, latest),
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
        if state.overflow > 0 && state.has_room() {
            self.room.notify_one();
        }
    }

    /// The names of the files in memory that have a row.
    fn names(&self) -> Vec<String> {
        let aside = self.spool.set_aside.after(i64::MIN, usize::MAX).into_iter();
        let state = self.state.lock();
        let waiting = state.waiting.values().map(|entry| entry.file.name.clone());
        waiting.chain(aside.map(|(_, file)| file.name)).collect()
    }

    /// The number of files that have a row, unless a transaction may be changing it.
    fn steady_count(&self) -> Option<usize> {
        let state = self.state.lock();
        let count = state.waiting.len() + state.overflow + self.spool.set_aside.count();
        state.claimed.is_empty().then_some(count)
    }

    /// Takes out those files that are not claimed, and are still gone.
    /// Also says whether it has skipped a claimed file.
    fn remove_gone(&self, mut names: HashSet<String>) -> (Vec<Entry>, bool) {
        let (mut state, mut has_skipped) = (self.state.lock(), false);
        for (_, entry) in &state.claimed {
            has_skipped |= names.remove(&entry.file.name);
        }
        // Another file may have taken the name since.
        names.retain(|name| self.spool.inbox_file(name).is_none());
        let waiting = state.waiting.extract_if(.., |_, entry| names.contains(&entry.file.name));
        let aside = names.iter().filter_map(|name| self.spool.set_aside.remove(name));
        let gone =
            waiting.map(|(_, entry)| entry).chain(aside.map(|(row, file)| Entry { row, file }));
        let gone: Vec<_> = gone.collect();
        gone.iter().for_each(|entry| self.forget(&entry.file.name));
        self.announce_room(&state);
        (gone, has_skipped)
    }
}

impl State {
    fn push(&mut self, entry: Entry) {
        (self.last_position, self.last_row) = (self.last_position + 1, entry.row);
        self.waiting.insert(self.last_position, entry);
    }

    /// Whether a page of the overflow fits into memory.
    fn has_room(&self) -> bool {
        self.waiting.len() + saved_xml::ROWS_PER_STATEMENT <= MAX_IN_MEMORY
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Holds `1.xml`, `2.xml` and so on, with ids that fall, as they can after a TRUNCATE.
    fn queue_of(count: i64) -> Queue {
        let folder = tempfile::tempdir().unwrap();
        let config = crate::config::Config { data_dir: folder.path().into(), ..Default::default() };
        let queue = Queue::new("node".into(), &Arc::new(Spool::open(&config).unwrap()));
        queue.add((1..=count).map(|at| {
            let file = InboxFile { name: format!("{at}.xml"), arrived: Default::default() };
            Entry { row: 100 - at, file }
        }));
        queue
    }

    fn waiting(queue: &Queue) -> Vec<String> {
        queue.after(0, usize::MAX, |_, file| file.name.clone())
    }

    #[test]
    fn files_keep_the_order_in_which_they_were_added() {
        let names = queue_of(4).after(1, 2, |position, file| (position, file.name.clone()));
        assert_eq!(names, [(2, "2.xml".into()), (3, "3.xml".into())]);
    }

    #[test]
    fn a_loaded_file_stays_known_until_it_has_left_the_inbox() {
        let queue = queue_of(2);
        queue.claim(1..=1).unwrap();
        queue.finish_claimed();
        assert_eq!(waiting(&queue), ["2.xml"]);
        assert!(queue.known.contains("1.xml"));
        queue.forget("1.xml");
        assert!(!queue.known.contains("1.xml"));
    }

    fn remove(queue: &Queue, names: &[&str]) -> Vec<i64> {
        let (gone, _) = queue.remove_gone(names.iter().map(ToString::to_string).collect());
        gone.iter().map(|entry| entry.row).collect()
    }

    #[test]
    fn a_scan_removes_no_claimed_file_and_a_removed_file_cannot_be_claimed() {
        let queue = queue_of(3);
        queue.claim(1..=1).unwrap();
        let (gone, has_skipped) = queue.remove_gone(["1.xml".to_owned()].into());
        assert!(gone.is_empty() && has_skipped);
        assert_eq!(remove(&queue, &["1.xml", "2.xml"]), [98]);
        assert_eq!(queue.steady_count(), None);
        queue.unclaim();
        assert!(queue.claim(1..=3).is_none());
        assert_eq!(queue.steady_count(), Some(2));
    }

    #[test]
    fn a_file_set_aside_keeps_its_row_but_does_not_wait() {
        let queue = queue_of(2);
        let entries = queue.claim(1..=1).unwrap();
        queue.set_claimed_aside("locked", &FailingRecord::Unknown);
        assert_eq!((waiting(&queue), queue.steady_count()), (vec!["2.xml".into()], Some(2)));
        assert!(queue.claim_set_aside(&entries) && remove(&queue, &["1.xml"]).is_empty());
        queue.finish_claimed();
        assert_eq!((queue.spool.set_aside.count(), queue.steady_count()), (0, Some(1)));
        assert!(!queue.claim_set_aside(&entries));
    }
}
