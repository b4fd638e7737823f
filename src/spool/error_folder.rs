//! `Error/`: refused files, each with its reason beside it.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, DirEntry, File, Metadata};
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::clock::is_ahead;
use super::error::ignore_not_found;
use super::inbox::{changed_at, file_metadata, for_each_feed_name, modified_at};
use super::names::SKIPPED;
use super::parsed::name_of;
use super::{
    Fingerprint, InboxFile, IoContext, Moved, Spool, SpoolError, SpoolLock, durable, names,
};
use crate::feed::Arrival;

/// How many files [`Spool::recent_errors`] returns. That allows for many that were only edited.
const RECENT_FILES: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ErrorFile {
    pub name: String,
    pub path: PathBuf,
    pub size: u64,
    /// When the file was moved to `Error/`.
    pub rejected_at: Timestamp,
}

impl Spool {
    /// Moves a damaged file to `Error/`. The move is durable after [`Spool::sync_moves`].
    pub fn reject(
        &self,
        file: &InboxFile,
        read: &Fingerprint,
        reason: &str,
    ) -> Result<Moved, SpoolError> {
        let _lock = self.lock_error_folder()?;
        if let Some(change) = self.change_since_read(file, read)? {
            return Ok(change);
        }
        let name =
            names::candidates(&file.name_with_arrival(), || names::format_time(file.arrived))
                .find(|name| self.error.join(name).symlink_metadata().is_err())
                .unwrap_or_default();
        // A reason whose file is not there was left by a crash, and may be replaced.
        let path = self.error.join(&name);
        write_reason(&path, reason)?;
        let moved = self.move_out(file, read, &self.error, std::iter::once(name));
        if !matches!(moved, Ok(Moved::To(_))) && !path.exists() {
            remove_reason(&path)?;
        }
        moved
    }

    /// Saves the records that were skipped in `origin_name`, under its arrival. Saving the same
    /// bytes again adds nothing.
    pub fn save_skipped(
        &self,
        origin_name: &str,
        arrival: Arrival,
        feed: &[u8],
        reason: &str,
    ) -> Result<PathBuf, SpoolError> {
        let _lock = self.lock_error_folder()?;
        let origin = name_of(origin_name.as_ref());
        let stem = names::split(&origin).0.trim_end_matches(SKIPPED).trim_start_matches('.');
        let stem = if stem.is_empty() { "records" } else { stem };
        let name = names::with_arrival(&format!("{stem}{SKIPPED}.xml"), arrival.microsecond);
        let digest =
            || Sha256::digest(feed)[..4].iter().map(|byte| format!("{byte:02x}")).collect();
        let holds_feed = |path: &Path| {
            file_metadata(path).is_some_and(|found| found.len() == feed.len() as u64)
                && fs::read(path).is_ok_and(|bytes| bytes == feed)
        };
        let path = names::candidates(&name, digest)
            .map(|name| self.error.join(name))
            .find(|path| path.symlink_metadata().is_err() || holds_feed(path))
            .unwrap_or_default();
        write_reason(&path, reason)?;
        if !path.exists() {
            durable::write_atomically(&path, feed)?;
        }
        Ok(path)
    }

    /// The files in `Error/`, oldest first.
    pub fn errors(&self) -> Result<Vec<ErrorFile>, SpoolError> {
        durable::check_link(&self.error)?;
        let mut files = Vec::new();
        ignore_not_found(for_each_feed_name(&self.error, |name| {
            files.extend(describe(self.error.join(name)));
        }))?;
        files.sort_unstable_by(|a, b| {
            names::arrival_order((&a.name, a.rejected_at), (&b.name, b.rejected_at))
        });
        Ok(files)
    }

    /// The number of files in `Error/`, and those that came last, in any order. It is several times
    /// quicker than [`Spool::errors`].
    pub fn recent_errors(&self) -> Result<(u64, Vec<ErrorFile>), SpoolError> {
        durable::check_link(&self.error)?;
        let entries = ignore_not_found(fs::read_dir(&self.error).context("list", &self.error))?;
        let (mut count, mut recent) = (0, BinaryHeap::new());
        let mut stems = HashSet::<u64>::new();
        for entry in entries.into_iter().flatten() {
            let entry = entry.context("list", &self.error)?;
            let name = entry.file_name();
            if names::is_feed(&name)
                && let Some(changed) = rough_time(&entry, &name)
            {
                // Only the second file with a stem can make a pair of original and copy.
                let text = name.to_string_lossy();
                let stem = names::without_gz(&text);
                let is_pair = !stems.insert(stems.hasher().hash_one(stem))
                    && unpacked_copy(&self.error.join(stem).with_added_extension("gz")).is_some();
                count += u64::from(!is_pair);
                recent.push(Reverse((!is_ahead(changed), changed, name)));
                if recent.len() > RECENT_FILES {
                    recent.pop();
                }
            }
        }
        let recent =
            recent.into_iter().filter_map(|Reverse((.., name))| describe(self.error.join(name)));
        Ok((count, recent.collect()))
    }

    /// Fails with [`SpoolError::NoSuchFile`] for any name that [`Spool::errors`] does not list,
    /// except that a file is still found by the name that it had in the inbox, or before `gunzip`.
    pub fn error_file(&self, name: &str) -> Result<ErrorFile, SpoolError> {
        match self.listed_file(name) {
            Err(missing @ SpoolError::NoSuchFile { .. }) if names::arrival(name).is_none() => {
                let is_meant = |it: &ErrorFile| {
                    let own = names::without_arrival(&it.name);
                    own == name || own == names::without_gz(name)
                };
                self.errors()?.into_iter().find(is_meant).ok_or(missing)
            }
            found => found,
        }
    }

    /// Takes a name that [`Spool::errors`] gave, so that a long retry need not list the folder for
    /// each file that someone else took first.
    fn listed_file(&self, name: &str) -> Result<ErrorFile, SpoolError> {
        let path = names::is_plain_feed(name).then(|| self.error.join(name));
        let mut found = path.and_then(|path| describe(unpacked_copy(&path).unwrap_or(path)));
        if found.is_none() && name.contains('%') {
            found = self.errors()?.into_iter().find(|it| it.name == name);
        }
        found
            .ok_or_else(|| SpoolError::NoSuchFile { name: name.into(), folder: self.error.clone() })
    }

    pub fn reason(&self, name: &str) -> Result<String, SpoolError> {
        self.reason_of(&self.error_file(name)?)
    }

    pub fn reason_of(&self, file: &ErrorFile) -> Result<String, SpoolError> {
        let read = find_reason(&file.path).map(|(path, _)| fs::read(&path).context("read", &path));
        if let Some(bytes) = ignore_not_found(read.transpose())?.flatten() {
            return Ok(String::from_utf8_lossy(&bytes).into_owned());
        }
        // Someone may have retried or discarded the file just now.
        self.listed_file(&file.name)?;
        Ok("feedkeeper did not put this file here. Retry it to learn its fault.\n".into())
    }

    /// Moves a file back into the inbox, and returns its name there.
    pub fn retry(&self, name: &str) -> Result<String, SpoolError> {
        let _lock = self.lock_error_folder()?;
        let file = self.listed_file(name)?;
        let name = file.name.trim_start_matches(names::RETRY_PREFIX);
        let wanted = format!("{}{name}", names::RETRY_PREFIX);
        let candidates = names::candidates(&wanted, || names::format_time(Timestamp::now()));
        let waiting = name_of(&durable::move_file(&file.path, &self.inbox, candidates)?);
        self.events.arrived(&waiting);
        durable::sync_folder(&self.inbox)?;
        remove_remains(&file.path)?;
        Ok(waiting)
    }

    /// Deletes a file and its reason.
    pub fn discard(&self, name: &str) -> Result<(), SpoolError> {
        let _lock = self.lock_error_folder()?;
        let file = self.listed_file(name)?;
        fs::remove_file(&file.path).context("delete", &file.path)?;
        remove_remains(&file.path)
    }

    /// A file and its reason change in two steps, so the daemon and commands lock the folder.
    fn lock_error_folder(&self) -> Result<SpoolLock, SpoolError> {
        durable::create_folder(&self.error)?;
        let folder = File::open(&self.error).context("open", &self.error)?;
        folder.lock().context("lock", &self.error)?;
        Ok(SpoolLock(folder))
    }
}

/// About when a file came, or `None` if the entry is no file. A time in its name saves a system call.
fn rough_time(entry: &DirEntry, name: &OsStr) -> Option<Timestamp> {
    if !entry.file_type().is_ok_and(|it| it.is_file()) {
        return file_metadata(&entry.path()).as_ref().map(changed_at);
    }
    let pushed = name.to_str().and_then(names::named_time);
    pushed.or_else(|| entry.metadata().ok().as_ref().map(changed_at))
}

pub(super) fn describe(path: PathBuf) -> Option<ErrorFile> {
    let metadata = file_metadata(&path).filter(|_| unpacked_copy(&path).is_none())?;
    // Fixing the file changes its own times, but not its reason's.
    let rejected_at =
        find_reason(&path).map_or(changed_at(&metadata), |(_, reason)| modified_at(&reason));
    Some(ErrorFile { name: name_of(&path), size: metadata.len(), rejected_at, path })
}

/// A file that was unpacked keeps the reason that it had as `<name>.gz`.
fn find_reason(file: &Path) -> Option<(PathBuf, Metadata)> {
    let found = |path: PathBuf| file_metadata(&path).map(|metadata| (path, metadata));
    found(reason_path(file)).or_else(|| found(reason_path(&file.with_added_extension("gz"))))
}

/// What `gunzip` made of a file. It stands for the original, even if that was kept.
fn unpacked_copy(packed: &Path) -> Option<PathBuf> {
    let copy =
        packed.extension().is_some_and(|it| it == "gz").then(|| packed.with_extension(""))?;
    file_metadata(&copy)?;
    (find_reason(&copy)?.0 == reason_path(packed)).then_some(copy)
}

/// Deletes the reason of a file that has left, and the original that it was unpacked from.
fn remove_remains(file: &Path) -> Result<(), SpoolError> {
    let packed = file.with_added_extension("gz");
    if find_reason(file).is_some_and(|(path, _)| path == reason_path(&packed)) {
        ignore_not_found(fs::remove_file(&packed).context("delete", &packed))?;
    }
    remove_reason(file)
}

fn reason_path(file: &Path) -> PathBuf {
    let mut path = file.as_os_str().to_owned();
    path.push(names::REASON_SUFFIX);
    path.into()
}

fn write_reason(file: &Path, reason: &str) -> Result<(), SpoolError> {
    let ending = if reason.ends_with('\n') { "" } else { "\n" };
    durable::write_atomically(&reason_path(file), format!("{reason}{ending}").as_bytes())
}

fn remove_reason(file: &Path) -> Result<(), SpoolError> {
    find_reason(file).map_or(Ok(()), |(path, _)| fs::remove_file(&path).context("delete", &path))
}
