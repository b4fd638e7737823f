//! Caches a summary of each day between rounds, so that an idle round lists no old day again.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

use super::deletion_check::DeletionCheck;
use crate::app::App;
use crate::spool::{ArchivedFile, Day, Fingerprint, SpoolError};
use crate::util::task::blocking;

/// The usual file systems give out space in blocks of this size, and most pushes need one or two.
const BLOCK: u64 = 4096;

#[derive(Default)]
pub struct ArchiveIndex {
    pub days: BTreeMap<Day, DaySummary>,
    /// The check that the kept files failed.
    check: Option<DeletionCheck>,
}

pub struct DaySummary {
    /// When the folder or the pack last changed, read before they were listed.
    modified: Option<Timestamp>,
    pub space: u64,
    /// The date of the oldest file that has not been through the deletion check.
    pub unchecked_since: Option<Date>,
    oldest: Option<Date>,
    pub kept: KeptFiles,
    /// The pack, if it has failed the deletion check.
    pub kept_pack: Option<Fingerprint>,
}

/// The files at the start of a listing that failed the deletion check. Only their count and a hash
/// are stored, since one new attribute in the feed puts drift into every file.
#[derive(Clone, Default)]
pub struct KeptFiles {
    pub count: usize,
    names: DefaultHasher,
}

impl ArchiveIndex {
    /// Lists the days that have changed. A pack is not opened for that.
    pub async fn refresh(&mut self, app: &App) -> Result<(), SpoolError> {
        let spool = Arc::clone(&app.spool);
        let days = blocking(move || spool.archived_days()).await?;
        self.days.retain(|day, _| days.contains(day));
        for day in days {
            let folder = app.spool.day_folder(day);
            // A link to a disk that is not mounted has nothing to clean up.
            if folder.is_symlink() && !folder.exists() {
                self.days.remove(&day);
                continue;
            }
            let modified = app.spool.archive_changed_at(day);
            if self
                .days
                .get(&day)
                .is_some_and(|summary| summary.modified.is_some() && summary.modified == modified)
            {
                continue;
            }
            let files = list(app, day).await?;
            let pack = app.spool.pack_fingerprint(day);
            let oldest = match day {
                Day::On(date) if pack.is_some() => Some(date),
                _ => files.iter().map(|file| date_of(day, file)).min(),
            };
            let sizes = files.iter().map(|file| file.size).chain(pack.map(|pack| pack.size));
            let (kept, kept_pack) =
                self.days.remove(&day).map(|it| (it.kept, it.kept_pack)).unwrap_or_default();
            let space = sizes.map(space_of).sum();
            let summary =
                DaySummary { modified, space, unchecked_since: oldest, oldest, kept, kept_pack };
            self.days.insert(day, summary);
        }
        Ok(())
    }

    /// Sets the deletion check. If it has changed, every kept file will be read again.
    pub fn set_check(&mut self, check: &DeletionCheck) {
        if self.check.replace(check.clone()).as_ref() != Some(check) {
            for summary in self.days.values_mut() {
                (summary.kept, summary.unchecked_since) = (KeptFiles::default(), summary.oldest);
                summary.kept_pack = None;
            }
        }
    }

    pub fn space(&self) -> u64 {
        self.days.values().map(|summary| summary.space).sum()
    }
}

impl DaySummary {
    /// Forces a new listing. A folder's modification time may be too coarse to show a change that
    /// we made right after listing it.
    pub fn invalidate(&mut self) {
        self.modified = None;
    }

    pub fn has_files_before(&self, date: Date) -> bool {
        self.oldest.is_some_and(|oldest| oldest < date)
    }
}

impl KeptFiles {
    pub fn add(&mut self, file: &ArchivedFile) {
        self.count += 1;
        file.path.hash(&mut self.names);
    }

    /// Returns these kept files if `files` still starts with them, and none otherwise.
    pub fn if_prefix_of(&self, files: &[ArchivedFile]) -> Self {
        let mut found = Self::default();
        files.iter().take(self.count).for_each(|file| found.add(file));
        if found.names.finish() == self.names.finish() { found } else { Self::default() }
    }
}

pub async fn list(app: &App, day: Day) -> Result<Vec<ArchivedFile>, SpoolError> {
    let spool = Arc::clone(&app.spool);
    blocking(move || spool.loose_files(day)).await
}

pub fn date_of(day: Day, file: &ArchivedFile) -> Date {
    match day {
        Day::On(date) => date,
        Day::Undated => Offset::UTC.to_datetime(file.arrived).date(),
    }
}

pub fn space_of(size: u64) -> u64 {
    size.next_multiple_of(BLOCK)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kept_files_are_passed_over_only_while_the_list_starts_with_them() {
        let file = |name: char| {
            ArchivedFile::new(name.to_string().into(), name.into(), Timestamp::UNIX_EPOCH, 1)
        };
        let mut kept = KeptFiles::default();
        "ab".chars().for_each(|name| kept.add(&file(name)));
        let passed_over =
            |names: &str| kept.if_prefix_of(&names.chars().map(file).collect::<Vec<_>>()).count;
        assert_eq!(["ab", "abc", "acb", "a", ""].map(passed_over), [2, 2, 0, 0, 0]);
    }
}
