//! Finds the archived files that have not been sent yet.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use super::journal::{Journal, key};
use crate::spool::period::Period;
use crate::spool::{ArchivedFile, Day, Pace, Spool, SpoolError};

/// File systems round times, so a folder can change twice under one time within this span.
const TIME_RESOLUTION: Duration = Duration::from_secs(3);

pub struct Backlog<'a> {
    spool: &'a Spool,
    journal: Journal,
    period: Period,
    pace: Pace<'a>,
    /// Days with nothing to send, and when they had last changed.
    finished: BTreeMap<Day, Timestamp>,
    /// The day, arrival time and key of the newest sent file.
    newest: Option<(Day, Timestamp, String)>,
    /// Whether the last search found nothing.
    is_caught_up: bool,
    /// The times after which files may have been deleted before any listing showed them.
    pub gaps: Vec<Timestamp>,
    /// Why packs were left out, for the caller to report. Each day's is here only once.
    pub damage: Vec<SpoolError>,
    damaged_days: BTreeSet<Day>,
}

impl<'a> Backlog<'a> {
    pub fn new(
        spool: &'a Spool,
        mut journal: Journal,
        period: Period,
        pace: Pace<'a>,
    ) -> Result<Self, SpoolError> {
        let mut newest = None;
        if let Some(day) = journal.days()?.pop_last() {
            let sent = journal.sent(day)?.0.iter();
            newest = sent.map(|(arrived, name)| (day, *arrived, name.clone())).max();
        }
        let (finished, gaps, damage, damaged_days) = Default::default();
        Ok(Self {
            spool,
            journal,
            period,
            pace,
            finished,
            newest,
            is_caught_up: false,
            gaps,
            damage,
            damaged_days,
        })
    }

    /// The first day that has unsent files, and those files in order. Files that arrived between
    /// `cutoff` and now are left out.
    pub fn next(
        &mut self,
        cutoff: Option<Timestamp>,
    ) -> Result<Option<(Day, Vec<ArchivedFile>)>, SpoolError> {
        // The days are listed first. If a later day exists, the earlier one has all its pushes.
        let archived = self.spool.archived_days()?;
        let mut days = self.journal.days()?;
        days.extend(archived.iter().filter(|day| self.period.touches(**day)));
        for day in days {
            let changed_at = self.spool.archive_changed_at(day);
            if changed_at.is_some() && self.finished.get(&day) == changed_at.as_ref() {
                continue;
            }
            let now = Timestamp::now();
            let mut files = self.unsent_in_order(day)?;
            // A file that a wrong clock dated in the future has already arrived.
            let is_new =
                |arrived| cutoff.is_some_and(|it| (it..Timestamp::now()).contains(&arrived));
            files.retain(|file| !is_new(file.arrived));
            if !files.is_empty() {
                self.is_caught_up = false;
                return Ok(Some((day, files)));
            }
            // A listing of the days can miss one whose folder gives way to its pack meanwhile.
            if archived.binary_search(&day).is_err() && changed_at.is_none() {
                self.journal.forget(day)?;
            }
            let is_settled = |at: &_| now.duration_since(*at).unsigned_abs() > TIME_RESOLUTION;
            self.finished.extend(changed_at.filter(is_settled).map(|at| (day, at)));
        }
        self.is_caught_up = true;
        Ok(None)
    }

    pub fn mark_sent(&mut self, day: Day, file: &ArchivedFile) -> Result<(), SpoolError> {
        self.newest = self.newest.take().max(Some((day, file.arrived, key(&file.name))));
        self.journal.add(day, file)
    }

    /// A listing can miss a file that is archived meanwhile, and yet show a later one. A second
    /// listing has every file that was archived before those of the first.
    fn unsent_in_order(&mut self, day: Day) -> Result<Vec<ArchivedFile>, SpoolError> {
        let first: HashSet<_> = self.unsent(day)?.into_iter().map(|file| file.arrived).collect();
        if first.is_empty() {
            return Ok(Vec::new());
        }
        let mut files = self.unsent(day)?;
        if let Some(last) = files.iter().rposition(|file| first.contains(&file.arrived)) {
            files.truncate(last + 1);
        }
        Ok(files)
    }

    fn unsent(&mut self, day: Day) -> Result<Vec<ArchivedFile>, SpoolError> {
        let sent = self.journal.sent(day)?;
        let mut missing = self.newest.as_ref().filter(|newest| newest.0 == day);
        let listing = self.spool.archived_where(day, self.pace, |name, arrived| {
            missing.take_if(|(.., newest)| *newest == key(name));
            arrived.is_none_or(|arrived| !sent.contains(name, arrived))
        })?;
        let mut files = listing.files;
        files.retain(|file| self.period.holds(day, file.arrived));
        if let Some((error, pack)) = listing.pack_error.zip(self.spool.pack_path(day)) {
            let error = SpoolError::from_archive(&pack, error);
            // Waiting does not mend a damaged pack, so it must not hold up the later days.
            if !matches!(error, SpoolError::DamagedArchive { .. }) {
                return Err(error);
            }
            self.damage.extend(self.damaged_days.insert(day).then_some(error));
            return Ok(files);
        }
        // Retention deletes the oldest files first. So it has overtaken us only if this one is gone.
        if let Some(&(_, arrived, _)) = missing {
            self.gaps.extend((!self.is_caught_up).then_some(arrived));
            self.newest = None;
        }
        Ok(files)
    }
}
