//! What is known of each day between rounds, so that a round with nothing to do lists no old day.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::SystemTime;

use jiff::civil::Date;
use jiff::tz::Offset;

use super::failed;
use super::judge::Judge;
use crate::app::{App, blocking};
use crate::spool::{ArchivedFile, Day, SpoolError};

/// The usual file systems give out space in blocks of this size, and most pushes need one or two.
const BLOCK: u64 = 4096;

#[derive(Default)]
pub struct Survey {
    pub days: BTreeMap<Day, Summary>,
    /// By whom the kept files were judged.
    judge: Option<Judge>,
}

pub struct Summary {
    /// The folder's, from before it was listed.
    modified: Option<SystemTime>,
    pub space: u64,
    /// The day of the oldest file that is not compressed.
    pub plain_since: Option<Date>,
    /// The day of the oldest file that is not known to be kept.
    pub unjudged_since: Option<Date>,
    oldest: Option<Date>,
    pub kept: Kept,
}

/// The files at the start of a list that were read and have to stay. It takes the same memory for
/// any number of them, since a feed with a new attribute puts drift into every file.
#[derive(Clone, Default)]
pub struct Kept {
    pub count: usize,
    names: DefaultHasher,
}

impl Survey {
    /// Lists the days whose folders have changed.
    pub async fn refresh(&mut self, app: &App) -> Result<(), SpoolError> {
        let spool = Arc::clone(&app.spool);
        let days = blocking(move || spool.archived_days()).await?;
        self.days.retain(|day, _| days.contains(day));
        for day in days {
            let folder = app.spool.day_folder(day);
            let modified = folder.metadata().map_err(failed("read", &folder))?.modified().ok();
            if self
                .days
                .get(&day)
                .is_some_and(|it| it.modified.is_some() && it.modified == modified)
            {
                continue;
            }
            let files = list(app, day).await?;
            let date = |file| date_of(day, file);
            let oldest = files.iter().map(date).min();
            let summary = Summary {
                modified,
                space: files.iter().map(space_of).sum(),
                plain_since: files.iter().filter(|file| is_plain(file)).map(date).min(),
                unjudged_since: oldest,
                oldest,
                kept: self.days.remove(&day).map(|it| it.kept).unwrap_or_default(),
            };
            self.days.insert(day, summary);
        }
        Ok(())
    }

    /// Under another judge, every kept file is to be read again.
    pub fn judged_by(&mut self, judge: &Judge) {
        if self.judge.replace(judge.clone()).as_ref() != Some(judge) {
            for summary in self.days.values_mut() {
                (summary.kept, summary.unjudged_since) = (Kept::default(), summary.oldest);
            }
        }
    }

    pub fn space(&self) -> u64 {
        self.days.values().map(|summary| summary.space).sum()
    }
}

impl Summary {
    /// A folder's time may be too coarse to show a change that we made right after listing it.
    pub fn doubt(&mut self) {
        self.modified = None;
    }

    pub fn has_files_before(&self, date: Date) -> bool {
        self.oldest.is_some_and(|oldest| oldest < date)
    }
}

impl Kept {
    pub fn add(&mut self, file: &ArchivedFile) {
        self.count += 1;
        file.path.hash(&mut self.names);
    }

    /// Itself if `files` still starts with these, and otherwise none.
    pub fn among(&self, files: &[ArchivedFile]) -> Self {
        let mut found = Self::default();
        files.iter().take(self.count).for_each(|file| found.add(file));
        if found.names.finish() == self.names.finish() { found } else { Self::default() }
    }
}

pub async fn list(app: &App, day: Day) -> Result<Vec<ArchivedFile>, SpoolError> {
    let spool = Arc::clone(&app.spool);
    blocking(move || spool.archived(day)).await
}

pub fn date_of(day: Day, file: &ArchivedFile) -> Date {
    match day {
        Day::On(date) => date,
        Day::Undated => Offset::UTC.to_datetime(file.arrived).date(),
    }
}

pub fn space_of(file: &ArchivedFile) -> u64 {
    file.size.next_multiple_of(BLOCK)
}

pub fn is_plain(file: &ArchivedFile) -> bool {
    file.path.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("gz"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kept_files_are_passed_over_only_while_the_list_starts_with_them() {
        let file = |name: char| ArchivedFile {
            path: name.to_string().into(),
            arrived: jiff::Timestamp::UNIX_EPOCH,
            size: 1,
        };
        let mut kept = Kept::default();
        "ab".chars().for_each(|name| kept.add(&file(name)));
        let passed_over =
            |names: &str| kept.among(&names.chars().map(file).collect::<Vec<_>>()).count;
        assert_eq!(["ab", "abc", "acb", "a", ""].map(passed_over), [2, 2, 0, 0, 0]);
    }
}
