//! Collects events in the inbox, from inotify and from our own writers.
//!
//! Events are only hints: a lost one delays its file until the next scan. Their memory is
//! bounded even if nobody collects them.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::time::Duration;

use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Event, EventKind, EventKindMask};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::names;

/// How long a file must stay unchanged if no event showed that it is finished. Longer than the
/// pauses of a copy over a network.
pub(super) const SETTLE_TIME: Duration = Duration::from_secs(5);
/// How long a writer may hold a file open without writing. A hung writer must not hide it for ever.
const OPEN_FILE_TIMEOUT: Duration = Duration::from_secs(3600);
/// Past this many names of one kind, a scan costs about as much as keeping them.
const MAX_NAMES: usize = 32_768;

/// Without opens and reads, which a scan or a load would cause.
pub(super) const WATCHED: EventKindMask = EventKindMask::CREATE
    .union(EventKindMask::MODIFY_DATA)
    .union(EventKindMask::ACCESS_CLOSE)
    .union(EventKindMask::MODIFY_NAME)
    .union(EventKindMask::REMOVE);

/// A file's state, according to its latest event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum WriteState {
    /// Opened to be written, or linked: inotify does not tell them apart.
    Created,
    Writing,
    /// Closed after writing, or renamed into place.
    Finished,
}

#[derive(Debug, Default)]
pub(super) struct Events {
    state: Mutex<State>,
    pub wake: Notify,
}

#[derive(Debug, Default)]
struct State {
    /// Files that may have become complete.
    pending: HashSet<OsString>,
    write_states: HashMap<OsString, (WriteState, Instant)>,
    /// Files that we are moving out ourselves. Their removal needs no scan.
    own_removals: HashSet<OsString>,
    wants_scan: bool,
    /// Whether `pending` has gaps, so that announcing from it would break arrival order.
    overflowed: bool,
}

/// The events since they were last collected.
pub(super) struct Collected {
    pub names: HashSet<OsString>,
    pub wants_scan: bool,
    pub overflowed: bool,
}

impl Events {
    /// One of our own files is in the inbox, whole.
    pub fn arrived(&self, name: &str) {
        self.state.lock().add_pending(name.as_ref());
        self.wake.notify_one();
    }

    /// Runs `remove`. Unlike a removal by another program, it triggers no scan.
    pub fn own_removal<T, E>(
        &self,
        name: &str,
        remove: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let mut state = self.state.lock();
        if state.own_removals.len() >= MAX_NAMES {
            // Without inotify nothing else empties it.
            state.own_removals.clear();
        }
        state.own_removals.insert(name.into());
        drop(state);
        remove().inspect_err(|_| {
            self.state.lock().own_removals.remove(OsStr::new(name));
        })
    }

    pub fn handle(&self, event: notify::Result<Event>) {
        let event = match event {
            Ok(event) if event.need_rescan() => return self.lost(),
            Ok(event) => event,
            Err(error) => {
                tracing::warn!("cannot read the inbox's events, and will scan it: {error}");
                return self.lost();
            }
        };
        let write_state = match event.kind {
            EventKind::Create(_) => Some(WriteState::Created),
            EventKind::Modify(ModifyKind::Data(_)) => Some(WriteState::Writing),
            EventKind::Access(AccessKind::Close(AccessMode::Write))
            | EventKind::Modify(ModifyKind::Name(RenameMode::To)) => Some(WriteState::Finished),
            EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(RenameMode::From)) => None,
            // `RenameMode::Both` repeats the two halves of a rename.
            _ => return,
        };
        if let Some(name) = event.paths.first().and_then(|path| path.file_name()) {
            self.changed(name, write_state);
        }
    }

    /// A file's new state, or `None` if it has left the inbox.
    pub fn changed(&self, name: &OsStr, write_state: Option<WriteState>) {
        if names::is_feed(name) && self.state.lock().apply(name, write_state) {
            self.wake.notify_one();
        }
    }

    /// The close of a file that was being written may be among the lost events.
    pub fn lost(&self) {
        *self.state.lock() = State { overflowed: true, ..State::default() };
        self.wake.notify_one();
    }

    pub fn write_state(&self, name: &OsStr) -> Option<WriteState> {
        self.state.lock().write_states.get(name).map(|(write_state, _)| *write_state)
    }

    pub fn collect(&self) -> Collected {
        let state = &mut *self.state.lock();
        Collected {
            names: std::mem::take(&mut state.pending),
            wants_scan: std::mem::take(&mut state.wants_scan),
            overflowed: std::mem::take(&mut state.overflowed),
        }
    }

    /// Collects only the names, and leaves any request for a scan in place.
    pub fn collect_names(&self) -> HashSet<OsString> {
        std::mem::take(&mut self.state.lock().pending)
    }

    /// Drops states that are too old to say whether a file is complete.
    pub fn forget_old(&self) {
        let states = &mut self.state.lock().write_states;
        states.retain(|_, (state, at)| match state {
            WriteState::Finished => at.elapsed() < 2 * SETTLE_TIME,
            WriteState::Created | WriteState::Writing => at.elapsed() < OPEN_FILE_TIMEOUT,
        });
        states.shrink_to_fit();
    }
}

impl State {
    /// True if the watch has something to do.
    fn apply(&mut self, name: &OsStr, write_state: Option<WriteState>) -> bool {
        let Some(write_state) = write_state else {
            self.write_states.remove(name);
            self.pending.remove(name);
            let is_external = !self.own_removals.remove(name);
            self.wants_scan |= is_external;
            return is_external;
        };
        // Finished files settle by age too, so they are the ones to leave out when room is short.
        let limit = if write_state == WriteState::Finished { MAX_NAMES } else { 2 * MAX_NAMES };
        self.write_states.remove(name);
        if self.write_states.len() < limit {
            self.write_states.insert(name.to_owned(), (write_state, Instant::now()));
        }
        if write_state != WriteState::Writing {
            self.add_pending(name);
        }
        write_state != WriteState::Writing
    }

    fn add_pending(&mut self, name: &OsStr) {
        if self.pending.len() < MAX_NAMES {
            self.pending.insert(name.to_owned());
        } else {
            self.overflowed = true;
        }
    }
}
