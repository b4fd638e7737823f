//! Moves files out of the inbox, and lists `Parsed/`.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};

use super::error::ignore_not_found;
use super::inbox::{changed_at, file_metadata, for_each_feed_name, modified_at};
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ArchivedFile {
    pub path: PathBuf,
    pub arrived: Timestamp,
    pub size: u64,
}

impl ArchivedFile {
    pub fn name(&self) -> String {
        name_of(&self.path)
    }
}

impl Spool {
    /// Moves a loaded file to `Parsed/`. The move is durable after [`Spool::sync_moves`].
    pub fn archive(&self, file: &InboxFile, read: &Fingerprint) -> Result<Moved, SpoolError> {
        if let Some(change) = self.change_since_read(file, read)? {
            return Ok(change);
        }
        let folder = self.day_folder(Day::On(Offset::UTC.to_datetime(file.arrived).date()));
        durable::create_folder(&folder)?;
        let candidates = names::candidates(&file.name, || names::format_time(file.arrived));
        let moved = self.move_out(file, read, &folder, candidates)?;
        if let Moved::To(path) = &moved
            && names::push_time(&name_of(path)).is_none()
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
        durable::sync_folder(&self.inbox)?;
        unsynced.clear();
        Ok(())
    }

    /// The groups in `Parsed/`, oldest first.
    pub fn archived_days(&self) -> Result<Vec<Day>, SpoolError> {
        let mut days = std::collections::BTreeSet::new();
        for entry in fs::read_dir(&self.parsed).context("list", &self.parsed)? {
            let name = entry.context("list", &self.parsed)?.file_name();
            if names::is_feed(&name) {
                days.insert(Day::Undated);
            } else if let Ok(date) = name.to_string_lossy().parse::<Date>()
                && *name == *date.to_string()
                && !self.parsed.join(name).is_file()
            {
                days.insert(Day::On(date));
            }
        }
        Ok(days.into_iter().collect())
    }

    /// One group's files, in arrival order.
    pub fn archived(&self, day: Day) -> Result<Vec<ArchivedFile>, SpoolError> {
        self.archived_where(day, |_, _| true)
    }

    /// Those of a group's files that are wanted, going by the name and any arrival time in it. The
    /// others cost far less than in a listing.
    pub fn archived_where(
        &self,
        day: Day,
        mut is_wanted: impl FnMut(&str, Option<Timestamp>) -> bool,
    ) -> Result<Vec<ArchivedFile>, SpoolError> {
        let folder = self.day_folder(day);
        durable::check_link(&folder)?;
        let (mut listed, mut found) = (Vec::new(), Vec::new());
        ignore_not_found(for_each_feed_name(&folder, |name| listed.push(name)))?;
        for name in listed {
            let (path, name) = (folder.join(&name), names::escaped(&name));
            let pushed = names::push_time(&name);
            if !is_wanted(&name, pushed) {
                continue;
            }
            let metadata = ignore_not_found(fs::metadata(&path).context("read", &path))?;
            if let Some(metadata) = metadata.filter(fs::Metadata::is_file) {
                let arrived = pushed.unwrap_or_else(|| modified_at(&metadata));
                found.push((name, ArchivedFile { path, arrived, size: metadata.len() }));
            }
        }
        found.sort_unstable_by(|a, b| {
            names::arrival_order((&a.0, a.1.arrived), (&b.0, b.1.arrived))
        });
        Ok(found.into_iter().map(|(_, file)| file).collect())
    }

    /// When a group last gained or lost a file. `None` if the group is gone.
    pub fn archive_changed_at(&self, day: Day) -> Option<Timestamp> {
        fs::metadata(self.day_folder(day)).ok().as_ref().map(changed_at)
    }

    /// A listed file's bytes as they are stored now, and their number. Retention may have
    /// compressed the file since the listing. `None` if it has been deleted.
    pub fn open_archived(
        &self,
        file: &ArchivedFile,
    ) -> Result<Option<(impl Read + use<>, u64)>, SpoolError> {
        for path in [&file.path, &file.path.with_added_extension("gz")] {
            if let Some(opened) = ignore_not_found(File::open(path).context("read", path))? {
                let size = opened.metadata().context("read", path)?.len();
                return Ok(Some((opened, size)));
            }
        }
        Ok(None)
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
