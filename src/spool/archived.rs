//! Lists `Parsed/`, where a day's files are in its folder, in its pack, or in both.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use jiff::civil::Date;

use super::error::ignore_not_found;
use super::inbox::{changed_at, for_each_feed_name, modified_at};
use super::members::{Packed, member_label};
use super::pace::Pace;
use super::parsed::name_of;
use super::{Day, DayListing, Fingerprint, IoContext, Spool, SpoolError, arrival, durable, names};
use crate::feed::Arrival;

pub(super) const PACK_EXTENSION: &str = ".tar.gz";

#[derive(Debug, Clone)]
pub struct ArchivedFile {
    /// The file, or the archive that holds it.
    pub path: PathBuf,
    /// Has no `.gz`. In a [`DayListing`] it is unique, and packing the file does not change it.
    pub name: String,
    /// When it last came to the inbox. Days and periods go by this.
    pub arrived: Timestamp,
    /// Differs from `arrived` for a file that was retried. A listing sets it.
    pub arrival: Arrival,
    pub size: u64,
    pub packed: Option<Packed>,
}

impl ArchivedFile {
    pub fn new(path: PathBuf, name: String, arrived: Timestamp, size: u64) -> Self {
        Self { path, name, arrived, arrival: Arrival::default(), size, packed: None }
    }

    /// A file anywhere on disk. If it cannot be read, its load names the cause.
    pub fn at(path: PathBuf) -> Self {
        let (name, metadata) = (name_of(&path), path.metadata().ok());
        let arrived = names::named_time(&name).or(metadata.as_ref().map(modified_at));
        let (name, size) = (names::without_gz(&name).to_owned(), metadata.map_or(0, |it| it.len()));
        Self::new(path, name, arrived.unwrap_or_default(), size)
    }

    /// How messages name the file.
    pub fn label(&self) -> String {
        match &self.packed {
            Some(packed) => member_label(&self.path, &packed.member),
            None => self.path.display().to_string(),
        }
    }

    pub(super) fn arrival_order(&self, other: &Self) -> Ordering {
        names::arrival_order((&self.name, self.arrived), (&other.name, other.arrived))
    }
}

impl Spool {
    /// The groups in `Parsed/`, oldest first.
    pub fn archived_days(&self) -> Result<Vec<Day>, SpoolError> {
        let mut days = BTreeSet::new();
        for entry in fs::read_dir(&self.parsed).context("list", &self.parsed)? {
            let name = entry.context("list", &self.parsed)?.file_name();
            let text = name.to_string_lossy();
            if names::is_feed(&name) {
                days.insert(Day::Undated);
            } else if let Some(stem) = text.strip_suffix(PACK_EXTENSION) {
                days.extend(names::date(stem).map(Day::On));
            } else {
                days.extend(
                    names::date(&text).filter(|_| !self.parsed.join(&name).is_file()).map(Day::On),
                );
            }
        }
        Ok(days.into_iter().collect())
    }

    /// All of a group's files. This reads the whole pack, if there is one.
    pub fn archived(&self, day: Day, pace: Pace) -> Result<DayListing, SpoolError> {
        self.archived_where(day, pace, |_, _| true)
    }

    /// Those of a group's files that are wanted, going by the name and the arrival time, if that is
    /// known yet. Without a pack, the others cost far less than in a listing.
    pub fn archived_where(
        &self,
        day: Day,
        pace: Pace,
        mut is_wanted: impl FnMut(&str, Option<Timestamp>) -> bool,
    ) -> Result<DayListing, SpoolError> {
        // Beside a pack, a file may be a namesake, and its own name says nothing.
        let has_pack = self.pack_fingerprint(day).is_some();
        // The folder comes first: a file leaves it only when it is in the pack.
        let loose = self.in_folder(day, |name, pushed| has_pack || is_wanted(name, pushed))?;
        let pack = self.pack_path(day).filter(|path| path.symlink_metadata().is_ok());
        let mut listing = DayListing::of(loose, pack.as_deref(), pace);
        arrival::set_for_archived(day, listing.files.iter_mut());
        listing.files.retain(|file| is_wanted(&file.name, Some(file.arrived)));
        Ok(listing)
    }

    /// The files in a group's folder, in arrival order, whether or not the pack has them too.
    pub fn loose_files(&self, day: Day) -> Result<Vec<ArchivedFile>, SpoolError> {
        let mut files = self.in_folder(day, |_, _| true)?;
        files.sort_by(ArchivedFile::arrival_order);
        arrival::set_for_archived(day, files.iter_mut());
        Ok(files)
    }

    /// In the order in which they came to the folder.
    pub(super) fn in_folder(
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
            let (name, pushed) = (names::without_gz(&name), names::named_time(&name));
            if !is_wanted(name, pushed) {
                continue;
            }
            let metadata = ignore_not_found(fs::metadata(&path).context("read", &path))?;
            if let Some(metadata) = metadata.filter(fs::Metadata::is_file) {
                let (name, size) = (name.to_owned(), metadata.len());
                let arrived = pushed.unwrap_or_else(|| modified_at(&metadata));
                let file = ArchivedFile::new(path, name, arrived, size);
                found.push((changed_at(&metadata), file));
            }
        }
        found
            .sort_unstable_by(|a, b| (a.0, a.1.path.as_os_str()).cmp(&(b.0, b.1.path.as_os_str())));
        Ok(found.into_iter().map(|(_, file)| file).collect())
    }

    /// When a group last gained or lost a file. `None` if the group is gone.
    pub fn archive_changed_at(&self, day: Day) -> Option<Timestamp> {
        let paths = [Some(self.day_folder(day)), self.pack_path(day)].into_iter().flatten();
        paths.filter_map(|path| Some(changed_at(&fs::metadata(path).ok()?))).max()
    }

    /// `None` for the kit's files, which are never packed.
    pub fn pack_path(&self, day: Day) -> Option<PathBuf> {
        let Day::On(date) = day else { return None };
        Some(self.pack_of(date))
    }

    pub(super) fn pack_of(&self, date: Date) -> PathBuf {
        self.parsed.join(format!("{date}{PACK_EXTENSION}"))
    }

    /// `None` if the group has no pack.
    pub fn pack_fingerprint(&self, day: Day) -> Option<Fingerprint> {
        Some(Fingerprint::of(&self.pack_path(day)?.metadata().ok()?))
    }
}
