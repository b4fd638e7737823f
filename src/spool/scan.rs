//! Decides which inbox files are completely written.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::events::{SETTLE_TIME, WriteState};
use super::inbox::{changed_at, file_metadata, for_each_feed_name, modified_at};
use super::incomplete::Wait;
use super::parsed::name_of;
use super::{InboxFile, Spool, SpoolError, durable, names};

/// An incomplete file larger than this must settle after each write. Reading it again after every
/// write would delay other files.
const MAX_REREAD_BYTES: u64 = 1 << 20;

/// For files whose change time is recent, or ahead of our clock: that time, and when we first saw
/// it.
pub(super) type RecentChanges = HashMap<OsString, (Timestamp, Instant)>;

/// The result of checking some or all of the inbox.
#[derive(Debug, Default)]
pub(super) struct ScanResult {
    /// In arrival order.
    pub complete: Vec<InboxFile>,
    pub recent_changes: RecentChanges,
    /// When the first of the files that are too young will have settled.
    pub next_settled: Option<Instant>,
    /// When all of the kit's files will have settled.
    pub kit_settled: Option<Instant>,
}

impl Spool {
    pub(super) fn scan(&self, earlier: &RecentChanges) -> Result<ScanResult, SpoolError> {
        self.events.forget_old();
        self.incomplete.forget_removed(&self.inbox);
        let mut result = ScanResult::default();
        for_each_feed_name(&self.inbox, |name| result.check_file(self, name, earlier))?;
        // A listing can miss a file that arrives during it and still show a later one.
        let late = self.events.collect_names();
        result.complete.retain(|file| !late.contains(OsStr::new(&file.name)));
        Ok(result.with_files(self, late, earlier))
    }

    /// Whether a file that failed to load may still grow: a writer has it open, or it is a dropped
    /// file that is incomplete. Such a file is announced again when it is closed, changes, or has
    /// not changed for a minute. May read the whole file.
    pub fn is_being_written(&self, name: &str) -> bool {
        let path = self.inbox_path(name);
        let Some(metadata) = file_metadata(&path) else { return false };
        // A push that is being copied here from another node is written long after its name's time.
        let was_stored_whole = names::push_time(name).is_some_and(|named| {
            modified_at(&metadata).duration_since(named).as_secs_f64() < SETTLE_TIME.as_secs_f64()
        });
        let is_dropped = !was_stored_whole && !name.starts_with(names::RETRY_PREFIX);
        is_open(self.events.write_state(name.as_ref()), &metadata)
            || is_dropped && self.incomplete.hold(&path, &metadata, self.max_size)
    }

    /// Gives a file whose name is not UTF-8 one that a table and a log can hold.
    fn rename_escaped(&self, name: &OsStr) -> Option<InboxFile> {
        let wanted = names::escaped(name);
        let candidates = names::candidates(&wanted, || names::format_time(Timestamp::now()));
        match durable::move_file(&self.inbox.join(name), &self.inbox, candidates) {
            Ok(path) => {
                tracing::warn!(?path, "renamed a waiting file, because its name was not UTF-8");
                self.inbox_file(&name_of(&path))
            }
            Err(error) => {
                tracing::error!("cannot rename a waiting file whose name is not UTF-8: {error}");
                None
            }
        }
    }
}

impl ScanResult {
    /// Checks `names` too, and sorts the result.
    pub fn with_files(
        mut self,
        spool: &Spool,
        names: impl IntoIterator<Item = OsString>,
        earlier: &RecentChanges,
    ) -> Self {
        for name in names {
            self.check_file(spool, name, earlier);
        }
        self.complete.sort_unstable_by(InboxFile::arrival_order);
        self.complete.dedup();
        self
    }

    fn check_file(&mut self, spool: &Spool, name: OsString, earlier: &RecentChanges) {
        let Some(metadata) = file_metadata(&spool.inbox.join(&name)) else { return };
        let text = name.to_str().unwrap_or_default();
        let ours = text.starts_with(names::RETRY_PREFIX) || names::push_time(text).is_some();
        let must_settle = match spool.incomplete.wait(&name, &metadata) {
            Some(Wait::Until(due)) if due > Instant::now() => return self.rescan_at(due),
            Some(Wait::Changed) => metadata.len() > MAX_REREAD_BYTES,
            Some(Wait::Until(_)) | None => false,
        };
        let complete = match (spool.events.write_state(&name), metadata.len()) {
            (state, _) if is_open(state, &metadata) => return,
            _ if must_settle => false,
            // An empty file is often created and closed first, and filled a moment later.
            (Some(WriteState::Finished), 1..) => true,
            (None, _) => ours,
            _ => false,
        };
        if complete || self.has_settled(&name, changed_at(&metadata), earlier) {
            self.complete.extend(match name.into_string() {
                Ok(name) => Some(InboxFile::new(name, &metadata)),
                Err(name) => spool.rename_escaped(&name),
            });
        }
    }

    fn rescan_at(&mut self, at: Instant) {
        self.next_settled = Some(self.next_settled.map_or(at, |earlier| earlier.min(at)));
    }

    fn has_settled(&mut self, name: &OsStr, changed: Timestamp, earlier: &RecentChanges) -> bool {
        let age = Duration::try_from(Timestamp::now().duration_since(changed)).unwrap_or_default();
        if age >= SETTLE_TIME {
            return true;
        }
        let now = Instant::now();
        let unchanged = earlier.get(name).filter(|(then, _)| *then == changed);
        let since = unchanged.map_or(now, |(_, since)| *since);
        self.recent_changes.insert(name.to_owned(), (changed, since));
        let settled = (now + (SETTLE_TIME - age)).min(since + SETTLE_TIME);
        if settled > now {
            self.rescan_at(settled);
            if name.to_str().and_then(names::kit_number).is_some() {
                self.kit_settled = self.kit_settled.max(Some(settled));
            }
        }
        settled <= now
    }
}

fn is_open(state: Option<WriteState>, metadata: &Metadata) -> bool {
    match state {
        // Setting the modification time looks like a write, but no close will follow it.
        Some(WriteState::Writing) => modified_at(metadata) == changed_at(metadata),
        Some(WriteState::Created) => metadata.len() == 0,
        Some(WriteState::Finished) | None => false,
    }
}
