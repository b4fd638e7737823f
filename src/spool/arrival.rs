//! Gives each file its arrival, which decides between records of the same version.
//!
//! A push has it in its name. Any other file gets it in its name when it leaves the inbox. What
//! the kit or an earlier release left has it in no name, and is placed by where it lies.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::archived::PACK_EXTENSION;
use super::period::bounds_of;
use super::{ArchivedFile, Day, InboxFile, Spool, SpoolError, names};
use crate::feed::Arrival;

pub const MICROSECOND: SignedDuration = SignedDuration::from_micros(1);
/// Files of unknown arrival are moved back by about a century, which keeps their order.
const LONG_BEFORE: SignedDuration = SignedDuration::from_hours(100 * 8766);

/// Before all files whose arrival is known.
pub fn long_before(time: Timestamp) -> Timestamp {
    time.saturating_sub(LONG_BEFORE).unwrap_or(Timestamp::MIN)
}

impl InboxFile {
    pub fn arrival(&self) -> Arrival {
        let time = match names::arrival(&self.name) {
            Some(named) => named,
            None if self.is_retry() => long_before(self.arrived),
            None => self.arrived,
        };
        Arrival { is_new: !self.is_retry(), ..of_file(&self.name, time) }
    }

    /// The name under which the file leaves the inbox.
    pub(super) fn name_with_arrival(&self) -> String {
        names::with_arrival(&self.name, self.arrival().microsecond)
    }
}

impl Spool {
    /// The file in `Parsed/` that has this arrival in its name. A pack is too slow to search.
    pub fn archived_by_arrival(&self, time: Timestamp) -> Result<Option<PathBuf>, SpoolError> {
        let files = self.in_folder(Day::of(time), |name, _| names::arrival(name) == Some(time))?;
        Ok(files.into_iter().next().map(|file| file.path))
    }
}

fn of_file(name: &str, time: Timestamp) -> Arrival {
    Arrival {
        microsecond: time.as_microsecond(),
        is_skipped: names::is_skipped(name),
        is_new: false,
    }
}

/// Takes all files of a day in `Parsed/`, in the order of its listing.
pub(super) fn set_for_archived<'a>(
    day: Day,
    files: impl DoubleEndedIterator<Item = &'a mut ArchivedFile>,
) {
    let (first, mut last) = bounds_of(day);
    for file in files.rev() {
        let known = names::arrival(&file.name);
        let is_retry = file.name.starts_with(names::RETRY_PREFIX);
        let number = names::kit_number(&file.name).and_then(|it| it.try_into().ok());
        let after =
            |start: Timestamp, number| start.checked_add(SignedDuration::from_micros(number));
        let time = known.unwrap_or_else(|| match (day, number) {
            (Day::Undated, Some(number)) => {
                after(long_before(Timestamp::UNIX_EPOCH), number).unwrap_or_default()
            }
            _ if is_retry || day == Day::Undated => long_before(file.arrived),
            _ => {
                let time = number.map_or(file.arrived, |it| after(first, it).unwrap_or(last));
                // A copy can give many files the same time, or one after their day.
                let time = time.max(first).min(last);
                last = time.checked_sub(MICROSECOND).unwrap_or(time);
                time
            }
        });
        file.arrival = of_file(&file.name, time);
    }
}

/// Gives files that come from an archive their arrival there. The others arrive from `next` on.
pub fn set_for_imported(files: &mut [ArchivedFile], next: &mut Timestamp) {
    let mut has_days = HashMap::<PathBuf, bool>::new();
    for member in files.iter().filter_map(|file| Some(Path::new(&file.packed.as_ref()?.member))) {
        let day = member.ancestors().find(|it| day_named(it).is_some());
        has_days.extend(day.and_then(Path::parent).map(|folder| (folder.to_owned(), true)));
    }
    let mut days = BTreeMap::<Day, Vec<_>>::new();
    for file in files {
        let day = archived_day(file, &mut has_days);
        match (day, names::arrival(&file.name)) {
            (Some(day), _) => days.entry(day).or_default().push(file),
            (None, Some(named)) => file.arrival = of_file(&file.name, named),
            (None, None) => {
                file.arrival = Arrival { is_new: true, ..of_file(&file.name, *next) };
                *next += MICROSECOND;
            }
        }
    }
    for (day, mut files) in days {
        files.sort_by(|one, other| one.arrival_order(other));
        if let (Day::On(date), true) =
            (day, files.iter().all(|it| names::arrival(&it.name).is_none()))
        {
            tracing::warn!(
                "the files under {date} count as archived on that day, and lose to later arrivals of \
                 their version. If they are new, import them from a folder with another name"
            );
        }
        set_for_archived(day, files.into_iter());
    }
}

/// The day whose folder or pack holds the file. The kit's files lie beside the days.
fn archived_day(file: &ArchivedFile, has_days: &mut HashMap<PathBuf, bool>) -> Option<Day> {
    let path = match &file.packed {
        Some(packed) => PathBuf::from(&packed.member),
        None => std::path::absolute(&file.path).ok()?,
    };
    let folder = path.parent()?;
    let lists_a_day = || {
        let mut entries = folder.read_dir().into_iter().flatten().flatten();
        entries.any(|entry| day_named(&entry.path()).is_some())
    };
    let day = day_named(folder).or_else(|| day_named(&file.path));
    day.or_else(|| {
        names::kit_number(&file.name)?;
        let has_days = has_days.entry(folder.to_owned());
        has_days.or_insert_with(|| file.packed.is_none() && lists_a_day()).then_some(Day::Undated)
    })
}

fn day_named(path: &Path) -> Option<Day> {
    let name = path.file_name()?.to_str()?;
    names::date(name.strip_suffix(PACK_EXTENSION).unwrap_or(name)).map(Day::On)
}

impl Day {
    pub fn of(time: Timestamp) -> Self {
        Self::On(Offset::UTC.to_datetime(time).date())
    }
}
