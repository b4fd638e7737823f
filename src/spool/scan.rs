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
use super::{InboxFile, NameSet, Spool, SpoolError, durable, names};

/// An incomplete file larger than this must settle after each write. Reading it again after every
/// write would delay other files.
const MAX_REREAD_BYTES: u64 = 1 << 20;

/// Bounds the memory of a scan. A longer backlog takes several.
pub(super) const MAX_FILES: usize = if cfg!(test) { 100 } else { 50_000 };

/// For files whose change time is ahead of our clock: that time, and when we first saw it.
pub(super) type RecentChanges = HashMap<OsString, (Timestamp, Instant)>;

/// The result of checking some or all of the inbox.
#[derive(Debug, Default)]
pub(super) struct ScanResult {
    /// In arrival order, without the files that are known.
    pub complete: Vec<InboxFile>,
    /// If there were too many files, the first that was left out.
    pub cutoff: Option<InboxFile>,
    pub recent_changes: RecentChanges,
    /// When the first of the files that are too young will have settled.
    pub next_settled: Option<Instant>,
    /// When all of the kit's files will have settled.
    pub kit_settled: Option<Instant>,
}

impl Spool {
    pub(super) fn scan(
        &self,
        known: &NameSet,
        earlier: &RecentChanges,
    ) -> Result<ScanResult, SpoolError> {
        self.events.forget_old();
        self.incomplete.forget_removed(&self.inbox);
        let mut result = ScanResult::default();
        for_each_feed_name(&self.inbox, |name| result.check_file(self, name, known, earlier))?;
        // A listing can miss a file that arrives during it and still show a later one.
        let late = self.events.collect_names();
        result.complete.retain(|file| !late.contains(OsStr::new(&file.name)));
        Ok(result.with_files(self, late, known, earlier))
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

    /// Whether a file is already known to be open for writing or incomplete. Does not read it.
    pub fn is_unfinished(&self, name: &str) -> bool {
        file_metadata(&self.inbox_path(name)).is_some_and(|metadata| {
            is_open(self.events.write_state(name.as_ref()), &metadata)
                || self.incomplete.wait(name.as_ref(), &metadata).is_some()
        })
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
        known: &NameSet,
        earlier: &RecentChanges,
    ) -> Self {
        for name in names {
            self.check_file(spool, name, known, earlier);
        }
        self.keep_earliest();
        let mut files = std::mem::take(&mut self.complete);
        files.retain(|it| {
            !it.is_push() || self.if_complete(spool, it.name.as_ref(), earlier).is_some()
        });
        self.complete = files;
        self.complete.sort_unstable_by(InboxFile::arrival_order);
        self.complete.dedup();
        self
    }

    fn check_file(
        &mut self,
        spool: &Spool,
        name: OsString,
        known: &NameSet,
        earlier: &RecentChanges,
    ) {
        let text = name.to_str().unwrap_or_default();
        let pushed = names::push_time(text);
        if self.is_cut_off(text, pushed.unwrap_or(Timestamp::MIN)) || known.contains(text) {
            return;
        }
        // A push's name gives its place, so only those that are kept need a look at the end.
        let file = match pushed {
            Some(arrived) => Some(InboxFile { name: text.to_owned(), arrived }),
            None => {
                self.if_complete(spool, &name, earlier).and_then(|metadata| match name.to_str() {
                    Some(text) => Some(InboxFile::new(text.to_owned(), &metadata)),
                    None => spool.rename_escaped(&name),
                })
            }
        };
        let file = file.filter(|file| !self.is_cut_off(&file.name, file.arrived));
        self.complete.extend(file);
        if self.complete.len() > MAX_FILES + MAX_FILES / 4 {
            self.keep_earliest();
        }
    }

    fn if_complete(
        &mut self,
        spool: &Spool,
        name: &OsStr,
        earlier: &RecentChanges,
    ) -> Option<Metadata> {
        let metadata = file_metadata(&spool.inbox.join(name))?;
        let text = name.to_str().unwrap_or_default();
        let ours = text.starts_with(names::RETRY_PREFIX) || names::push_time(text).is_some();
        let must_settle = match spool.incomplete.wait(name, &metadata) {
            Some(Wait::Until(due)) if due > Instant::now() => {
                self.rescan_at(due);
                return None;
            }
            Some(Wait::Changed) => metadata.len() > MAX_REREAD_BYTES,
            Some(Wait::Until(_)) | None => false,
        };
        let complete = match (spool.events.write_state(name), metadata.len()) {
            (state, _) if is_open(state, &metadata) => return None,
            _ if must_settle => false,
            // An empty file is often created and closed first, and filled a moment later.
            (Some(WriteState::Finished), 1..) => true,
            (None, _) => ours,
            _ => false,
        };
        (complete || self.has_settled(name, changed_at(&metadata), earlier)).then_some(metadata)
    }

    fn is_cut_off(&self, name: &str, arrived: Timestamp) -> bool {
        let order = |it: &InboxFile| names::arrival_order((name, arrived), (&it.name, it.arrived));
        self.cutoff.as_ref().is_some_and(|cutoff| order(cutoff).is_ge())
    }

    fn keep_earliest(&mut self) {
        if self.complete.len() > MAX_FILES {
            self.complete.select_nth_unstable_by(MAX_FILES, InboxFile::arrival_order);
            self.cutoff = self.complete.drain(MAX_FILES..).next();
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
        if age.is_zero() || unchanged.is_some() {
            self.recent_changes.insert(name.to_owned(), (changed, since));
        }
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
