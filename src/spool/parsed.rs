//! Moves files out of the inbox.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::Date;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};

use super::error::ignore_not_found;
use super::inbox::file_metadata;
use super::{Fingerprint, InboxFile, IoContext, Spool, SpoolError, durable, names};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Moved {
    To(PathBuf),
    /// Someone else removed the file.
    Gone,
    /// The name now belongs to other content, which stays in the inbox.
    Replaced,
}

/// A group of files in `Parsed/`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Day {
    /// The files directly in `Parsed/`, where the provider's kit put them.
    Undated,
    /// The day of arrival, in UTC.
    On(Date),
}

impl Spool {
    /// Moves a loaded file to `Parsed/`. The move is durable after [`Spool::sync_moves`].
    pub fn archive(&self, file: &InboxFile, read: &Fingerprint) -> Result<Moved, SpoolError> {
        if let Some(change) = self.change_since_read(file, read)? {
            return Ok(change);
        }
        let (folder, name) = (self.day_folder(Day::of(file.arrived)), file.name_with_arrival());
        let candidates = || names::candidates(&name, || names::format_time(file.arrived));
        // The folder is there for all but a day's first file, so it is not looked for beforehand.
        let moved = self.move_out(file, read, &folder, candidates()).or_else(|_| {
            durable::create_folder(&folder)?;
            self.move_out(file, read, &folder, candidates())
        })?;
        if let Moved::To(path) = &moved
            && names::named_time(&name_of(path)).is_none()
        {
            record_arrival(path, file.arrived);
        }
        Ok(moved)
    }

    /// Makes every move so far durable.
    pub fn sync_moves(&self) -> Result<(), SpoolError> {
        let mut unsynced = self.unsynced.lock();
        if unsynced.is_empty() {
            return Ok(());
        }
        // Destinations first, so that a crash in between finds a file twice rather than never.
        for folder in unsynced.iter() {
            ignore_not_found(durable::sync_folder(folder))?;
        }
        self.sync_inbox()?;
        unsynced.clear();
        Ok(())
    }

    pub fn day_folder(&self, day: Day) -> PathBuf {
        match day {
            Day::Undated => self.parsed.clone(),
            Day::On(date) => self.parsed.join(date.to_string()),
        }
    }

    /// `None` if the inbox still holds the file as it was read.
    pub(super) fn change_since_read(
        &self,
        file: &InboxFile,
        read: &Fingerprint,
    ) -> Result<Option<Moved>, SpoolError> {
        let path = self.inbox_path(&file.name);
        Ok(match ignore_not_found(fs::metadata(&path).context("read", &path))? {
            None => Some(Moved::Gone),
            Some(now) => (Fingerprint::of(&now) != *read).then_some(Moved::Replaced),
        })
    }

    pub(super) fn move_out(
        &self,
        file: &InboxFile,
        read: &Fingerprint,
        folder: &Path,
        candidates: impl Iterator<Item = String>,
    ) -> Result<Moved, SpoolError> {
        let source = self.inbox_path(&file.name);
        let moving = || durable::move_file(&source, folder, candidates);
        let target = match self.events.own_removal(&file.name, moving) {
            Err(error) if error.is_not_found() && !source.exists() => return Ok(Moved::Gone),
            moved => moved?,
        };
        self.unsynced.lock().insert(folder.to_owned());
        // A writer may have changed the file since the check. A copy between mounts has another
        // inode.
        let arrived = file_metadata(&target).map(|metadata| Fingerprint::of(&metadata));
        if arrived.is_some_and(|moved| !moved.has_content_of(read)) {
            let candidates = names::candidates(&file.name, || names::format_time(Timestamp::now()));
            durable::move_file(&target, &self.inbox, candidates)?;
            return Ok(Moved::Replaced);
        }
        Ok(Moved::To(target))
    }
}

impl Fingerprint {
    /// Another mount may round times, by up to FAT's two seconds; the same inode never does.
    fn has_content_of(&self, read: &Self) -> bool {
        let rounded = self.inode != read.inode && self.mtime <= read.mtime;
        self.size == read.size && (self.mtime == read.mtime || rounded)
    }
}

pub(super) fn name_of(path: &Path) -> String {
    names::escaped(path.file_name().unwrap_or_default())
}

/// Keeps the arrival time as the modification time, for replays.
fn record_arrival(path: &Path, arrived: Timestamp) {
    let time =
        Timespec { tv_sec: arrived.as_second(), tv_nsec: arrived.subsec_nanosecond().into() };
    let times = Timestamps { last_access: time, last_modification: time };
    // Only a file's owner may do this. Another user's file keeps the time that it was written.
    if let Err(error) = rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW) {
        tracing::debug!(?path, %error, "the archived file keeps its own modification time");
    }
}
