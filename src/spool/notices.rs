//! What has been heard about the inbox, from inotify and from our own writers.
//!
//! Notices are hints: losing one delays a file until a scan, and never loses it. Their memory is
//! bounded even if nobody collects them.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};

use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Event, EventKind};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::names;
use super::scan::{PATIENCE, SETTLE};

/// Past this many names of one kind, a scan costs about as much as keeping them.
const MOST_NAMES: usize = 32_768;

/// The last thing that a file was seen to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Seen {
    /// Opened to be written, or linked: inotify does not tell them apart.
    Created,
    Writing,
    /// Closed after writing, or renamed into place.
    Finished,
}

#[derive(Debug, Default)]
pub(super) struct Notices {
    heard: Mutex<Heard>,
    pub wake: Notify,
}

#[derive(Debug, Default)]
struct Heard {
    /// Files that may have become complete.
    pending: HashSet<OsString>,
    seen: HashMap<OsString, (Seen, Instant)>,
    /// Files that we are moving out, whose going calls for no scan.
    leaving: HashSet<OsString>,
    wants_scan: bool,
    /// Whether `pending` has gaps, so that announcing from it would break arrival order.
    overflowed: bool,
}

/// The notices since they were last collected.
pub(super) struct Collected {
    pub names: HashSet<OsString>,
    pub wants_scan: bool,
    pub overflowed: bool,
}

impl Notices {
    /// One of our own files is in the inbox, whole.
    pub fn arrived(&self, name: &str) {
        self.heard.lock().add_pending(name.as_ref());
        self.wake.notify_one();
    }

    /// Runs `remove`, whose effect on the inbox is then not taken for a stranger's.
    pub fn own_removal<T, E>(
        &self,
        name: &str,
        remove: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let mut heard = self.heard.lock();
        if heard.leaving.len() >= MOST_NAMES {
            // Without inotify nothing else empties it.
            heard.leaving.clear();
        }
        heard.leaving.insert(name.into());
        drop(heard);
        remove().inspect_err(|_| {
            self.heard.lock().leaving.remove(OsStr::new(name));
        })
    }

    pub fn hear(&self, event: notify::Result<Event>) {
        let news = match event {
            Ok(event) if !event.need_rescan() => {
                let name = event.paths.first().and_then(|path| path.file_name());
                name.filter(|name| names::is_feed(name))
                    .is_some_and(|name| self.heard.lock().note(name, event.kind))
            }
            _ => {
                // The close of a file that was being written may be among the lost events.
                *self.heard.lock() = Heard { overflowed: true, ..Heard::default() };
                true
            }
        };
        if news {
            self.wake.notify_one();
        }
    }

    pub fn seen(&self, name: &OsStr) -> Option<Seen> {
        self.heard.lock().seen.get(name).map(|(seen, _)| *seen)
    }

    pub fn collect(&self) -> Collected {
        let heard = &mut *self.heard.lock();
        Collected {
            names: std::mem::take(&mut heard.pending),
            wants_scan: std::mem::take(&mut heard.wants_scan),
            overflowed: std::mem::take(&mut heard.overflowed),
        }
    }

    /// Collects only the names, leaving any call for a scan standing.
    pub fn collect_names(&self) -> HashSet<OsString> {
        std::mem::take(&mut self.heard.lock().pending)
    }

    /// Forgets what no longer bears on whether a file is complete.
    pub fn forget_old(&self) {
        let seen = &mut self.heard.lock().seen;
        seen.retain(|_, (seen, at)| match seen {
            Seen::Finished => at.elapsed() < 2 * SETTLE,
            Seen::Created | Seen::Writing => at.elapsed() < PATIENCE,
        });
        seen.shrink_to_fit();
    }
}

impl Heard {
    /// True if the watch has something to do.
    fn note(&mut self, name: &OsStr, kind: EventKind) -> bool {
        let seen = match kind {
            EventKind::Create(_) => Seen::Created,
            EventKind::Modify(ModifyKind::Data(_)) => Seen::Writing,
            EventKind::Access(AccessKind::Close(AccessMode::Write))
            | EventKind::Modify(ModifyKind::Name(RenameMode::To)) => Seen::Finished,
            EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(RenameMode::From)) => {
                self.seen.remove(name);
                self.pending.remove(name);
                let by_stranger = !self.leaving.remove(name);
                self.wants_scan |= by_stranger;
                return by_stranger;
            }
            _ => return false,
        };
        // Finished files settle by age too, so they are the ones to leave out when room is short.
        let room = if seen == Seen::Finished { MOST_NAMES } else { 2 * MOST_NAMES };
        self.seen.remove(name);
        if self.seen.len() < room {
            self.seen.insert(name.to_owned(), (seen, Instant::now()));
        }
        if seen != Seen::Writing {
            self.add_pending(name);
        }
        seen != Seen::Writing
    }

    fn add_pending(&mut self, name: &OsStr) {
        if self.pending.len() < MOST_NAMES {
            self.pending.insert(name.to_owned());
        } else {
            self.overflowed = true;
        }
    }
}
