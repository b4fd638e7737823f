//! Tells which files of `Error/` have changed, so that a large folder need not be read again.
//!
//! The events are read when they are needed, and not by a thread as for the inbox. So a look sees
//! every change that came before it, such as the retry that led to the page.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::Timestamp;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::Errno;

use super::error_folder::describe;
use super::inbox::changed_at;
use super::{ErrorFile, Spool, names};

pub struct ErrorWatch {
    /// `None` if the folder is missing, or the system's limit on watches is reached.
    events: Option<OwnedFd>,
    /// The folder's inode and change time.
    folder: (u64, Timestamp),
}

impl ErrorWatch {
    pub fn start(spool: &Spool) -> Self {
        let kinds = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let kinds = kinds | WatchFlags::MOVE_SELF | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let events = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok();
        let events =
            events.filter(|events| inotify::add_watch(events, &spool.error, kinds).is_ok());
        Self { events, folder: state_of(&spool.error) }
    }

    /// The names that may have changed since the last call, each with its file if it has one.
    /// `None` if that is not known. Then start a new watch, and list the folder.
    pub fn changes(&mut self, spool: &Spool) -> Option<Vec<(String, Option<ErrorFile>)>> {
        let (before, now) = (self.folder, state_of(&spool.error));
        let changed = self.events.as_ref().map_or(Some(Vec::new()), read_events)?;
        if changed.is_empty() {
            // Another host's change to a network share has no event.
            return (now == before).then(Vec::new);
        }
        self.folder = Some(state_of(&spool.error)).filter(|(inode, _)| *inode == before.0)?;
        let files = BTreeSet::from_iter(changed.iter().flat_map(|name| files_affected_by(name)));
        let described = |name: OsString| (names::escaped(&name), describe(spool.error.join(name)));
        Some(files.into_iter().filter(|name| names::is_feed(name)).map(described).collect())
    }
}

/// `None` if events were lost, or one is about the folder itself. Those have no name.
fn read_events(watch: &OwnedFd) -> Option<Vec<OsString>> {
    let (mut buffer, mut changed) = ([MaybeUninit::uninit(); 4096], Vec::new());
    let mut events = inotify::Reader::new(watch, &mut buffer);
    loop {
        match events.next() {
            Ok(event) => changed.push(OsStr::from_bytes(event.file_name()?.to_bytes()).into()),
            Err(error) => return (error == Errno::AGAIN).then_some(changed),
        }
    }
}

fn state_of(folder: &Path) -> (u64, Timestamp) {
    folder.metadata().map(|it| (it.ino(), changed_at(&it))).unwrap_or_default()
}

/// A reason belongs to its file, and what `gunzip` made of a file stands for the original.
fn files_affected_by(name: &OsStr) -> [OsString; 3] {
    let name = name.as_bytes();
    let file = name.strip_suffix(names::REASON_SUFFIX.as_bytes()).unwrap_or(name);
    let unpacked = file.strip_suffix(b".gz").unwrap_or(file);
    [file, unpacked, &[file, b".gz"].concat()].map(|name| OsStr::from_bytes(name).into())
}
