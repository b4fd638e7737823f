//! The files that wait in the inbox.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::arrival::MICROSECOND;
use super::{IoContext, Spool, SpoolError, clock, names};

/// Push names keep increasing for this long after the clock is set back, in case that was an error.
pub(super) const FOLLOW_CLOCK_AFTER: Duration = Duration::from_mins(10);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InboxFile {
    pub name: String,
    /// The time in its name, or when the queue took it, or else when it last changed or moved.
    pub arrived: Timestamp,
}

impl InboxFile {
    /// Whether the file came back from `Error/`.
    pub fn is_retry(&self) -> bool {
        self.name.starts_with(names::RETRY_PREFIX)
    }

    /// Whether the file has the name of a push, which holds its arrival time.
    pub fn is_push(&self) -> bool {
        names::push_time(&self.name).is_some()
    }

    pub fn arrival_order(&self, other: &Self) -> std::cmp::Ordering {
        names::arrival_order((&self.name, self.arrived), (&other.name, other.arrived))
    }

    /// Whether the file's arrival is to be fixed when it is taken, since its name has none.
    pub fn needs_arrival(&self) -> bool {
        names::arrival(&self.name).is_none()
    }

    /// A file that arrived once and is now elsewhere. `None` unless it has a feed file's name.
    pub fn named(name: &OsStr, modified: Timestamp) -> Option<Self> {
        let name = names::is_feed(name).then(|| names::escaped(name))?;
        Some(Self { arrived: names::named_time(&name).unwrap_or(modified), name })
    }

    pub(super) fn new(name: String, metadata: &Metadata) -> Self {
        let arrived = names::named_time(&name).unwrap_or_else(|| changed_at(metadata));
        Self { name, arrived }
    }
}

/// Tells a file from a later one under the same name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub size: u64,
    /// Nanoseconds since 1970.
    pub mtime: i64,
    pub inode: u64,
}

impl Fingerprint {
    pub fn of(metadata: &Metadata) -> Self {
        let mtime =
            metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec());
        Self { size: metadata.len(), mtime, inode: metadata.ino() }
    }
}

impl Spool {
    pub fn inbox_path(&self, name: &str) -> PathBuf {
        self.inbox.join(name)
    }

    /// The time in the name of the push after `newest`. It is later than `newest`, unless a wrong
    /// clock dated `newest` in the future and that push has left the inbox. So no push overtakes.
    pub(super) fn next_arrival(&self, newest: Timestamp) -> Timestamp {
        let now = self.clock.now().max(Timestamp::now());
        let waits = |gzip| self.inbox_path(&names::push_name(newest, gzip)).exists();
        if clock::is_beyond_skew(newest, now) && !waits(false) && !waits(true) {
            return now;
        }
        now.max(newest.checked_add(Duration::from_micros(1)).unwrap_or(newest))
    }

    /// When a file began to wait, even if a wrong clock named it. No push is later than
    /// `last_push`.
    pub fn waiting_since(&self, file: &InboxFile, last_push: Option<Timestamp>) -> Timestamp {
        if !clock::is_ahead(file.arrived) || names::push_time(&file.name).is_none() {
            return file.arrived;
        }
        let stored = file_metadata(&self.inbox_path(&file.name)).map(|found| changed_at(&found));
        stored.into_iter().chain(last_push).fold(file.arrived, Ord::min)
    }

    /// `None` if no such file waits.
    pub fn inbox_file(&self, name: &str) -> Option<InboxFile> {
        let metadata =
            names::is_plain_feed(name).then(|| file_metadata(&self.inbox_path(name)))??;
        Some(InboxFile::new(name.to_owned(), &metadata))
    }

    /// Every waiting file, completely written or not, in arrival order.
    pub fn waiting(&self) -> Result<Vec<InboxFile>, SpoolError> {
        let mut files = Vec::new();
        self.for_each_waiting(|file| files.push(file))?;
        files.sort_unstable_by(InboxFile::arrival_order);
        Ok(files)
    }

    /// The moment before the oldest of the waiting files that count, or before now.
    pub fn before_waiting(
        &self,
        counts: impl Fn(&InboxFile) -> bool,
    ) -> Result<Timestamp, SpoolError> {
        let mut oldest = Timestamp::now();
        self.for_each_waiting(|file| {
            if counts(&file) {
                oldest = oldest.min(file.arrived);
            }
        })?;
        Ok(oldest.saturating_sub(MICROSECOND).unwrap_or(oldest))
    }

    /// Visits every waiting file in any order, without keeping them all in memory.
    pub fn for_each_waiting(&self, mut visit: impl FnMut(InboxFile)) -> Result<(), SpoolError> {
        for_each_feed_name(&self.inbox, |name| {
            let text = names::escaped(&name);
            if let Some(arrived) = names::push_time(&text) {
                visit(InboxFile { name: text, arrived });
            } else if let Some(found) = file_metadata(&self.inbox.join(name)) {
                visit(InboxFile::new(text, &found));
            }
        })
    }
}

/// Visits the name of everything directly in `folder` that is named as a feed file.
pub(super) fn for_each_feed_name(
    folder: &Path,
    mut visit: impl FnMut(OsString),
) -> Result<(), SpoolError> {
    for entry in fs::read_dir(folder).context("list", folder)? {
        let name = entry.context("list", folder)?.file_name();
        if names::is_feed(&name) {
            visit(name);
        }
    }
    Ok(())
}

/// `None` unless `path` leads to a regular file: reading a pipe could block for ever.
pub(super) fn file_metadata(path: &Path) -> Option<Metadata> {
    fs::metadata(path).ok().filter(Metadata::is_file)
}

pub(super) fn changed_at(metadata: &Metadata) -> Timestamp {
    Timestamp::new(metadata.ctime(), metadata.ctime_nsec() as i32).unwrap_or_default()
}

pub(super) fn modified_at(metadata: &Metadata) -> Timestamp {
    Timestamp::new(metadata.mtime(), metadata.mtime_nsec() as i32).unwrap_or_default()
}
