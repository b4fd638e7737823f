//! Records which archived files have been sent to one receiver.
//!
//! A position in the archive would not do, because a file can be archived behind it. So there is a
//! file for each day, with a line for each sent file: its arrival time and its name. Lines are not
//! synced, since losing one only sends its file again.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::ForwardError;
use crate::spool::{self, ArchivedFile, Day, IoContext, SpoolError};

const UNDATED: &str = "undated";
const FROM: &str = "from";

pub struct Journal {
    folder: PathBuf,
    /// Only one day is in memory at a time: an archive can hold more names than memory.
    loaded: Option<(Day, SentFiles)>,
    _lock: File,
}

/// Each file's arrival time and [`key`]. A name alone would not do: retention frees it for another.
#[derive(Default)]
pub struct SentFiles(pub HashSet<(Timestamp, String)>);

/// A file's name, on one line. A file is the same whether or not it is compressed.
pub fn key(name: &str) -> String {
    name.strip_suffix(".gz").unwrap_or(name).replace('\n', "%0A")
}

impl SentFiles {
    pub fn contains(&self, name: &str, arrived: Timestamp) -> bool {
        self.0.contains(&(arrived, key(name)))
    }
}

impl Journal {
    pub fn open(folder: &Path) -> Result<Self, ForwardError> {
        fs::create_dir_all(folder).context("create the folder", folder)?;
        let lock = File::open(folder).context("open", folder)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => ForwardError::AlreadyFollowing,
            TryLockError::Error(error) => SpoolError::io("lock", folder, error).into(),
        })?;
        Ok(Self { folder: folder.to_owned(), loaded: None, _lock: lock })
    }

    /// The earliest start that any run has asked for. A `--from 17:00` means another time each day,
    /// and must not skip files when the run resumes.
    pub fn earliest_start(&self, from: Option<Timestamp>) -> Result<Timestamp, SpoolError> {
        let path = self.folder.join(FROM);
        let stored = read(&path)?.trim().parse().ok();
        let start = from.into_iter().chain(stored).min().unwrap_or(Timestamp::MIN);
        if stored != Some(start) {
            spool::write_atomically(&path, format!("{start}\n").as_bytes())?;
        }
        Ok(start)
    }

    pub fn days(&self) -> Result<BTreeSet<Day>, SpoolError> {
        let mut days = BTreeSet::new();
        for entry in fs::read_dir(&self.folder).context("list", &self.folder)? {
            let name = entry.context("list", &self.folder)?.file_name();
            days.extend(match &*name.to_string_lossy() {
                UNDATED => Some(Day::Undated),
                name => name.parse().ok().map(Day::On),
            });
        }
        Ok(days)
    }

    pub fn sent(&mut self, day: Day) -> Result<&mut SentFiles, SpoolError> {
        let loaded = match self.loaded.take().filter(|(loaded, _)| *loaded == day) {
            Some(loaded) => loaded,
            None => {
                let text = read(&self.path(day))?;
                let lines = text.lines().filter_map(|line| line.split_once(' '));
                let files = lines.filter_map(|(at, name)| Some((at.parse().ok()?, key(name))));
                (day, SentFiles(files.collect()))
            }
        };
        Ok(&mut self.loaded.insert(loaded).1)
    }

    pub fn add(&mut self, day: Day, file: &ArchivedFile) -> Result<(), SpoolError> {
        let (path, name) = (self.path(day), key(&file.name));
        // The line break comes first, so that a line that a crash cut short spoils no other.
        let line = format!("\n{} {name}", file.arrived);
        let opened = File::options().create(true).append(true).open(&path);
        opened.and_then(|mut it| it.write_all(line.as_bytes())).context("write", &path)?;
        self.sent(day)?.0.insert((file.arrived, name));
        Ok(())
    }

    /// For a day that has left the archive.
    pub fn forget(&mut self, day: Day) -> Result<(), SpoolError> {
        self.loaded = None;
        fs::remove_file(self.path(day)).context("remove", &self.path(day))
    }

    fn path(&self, day: Day) -> PathBuf {
        self.folder.join(match day {
            Day::Undated => UNDATED.into(),
            Day::On(date) => date.to_string(),
        })
    }
}

/// A missing file is empty.
fn read(path: &Path) -> Result<String, SpoolError> {
    match fs::read(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error).context("read", path),
        bytes => Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()),
    }
}
