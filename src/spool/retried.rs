//! Finds out what became of files that were retried.
//!
//! It goes by the folders alone, so it does not matter which process moved a file. A file keeps
//! the stem of its name, but may gain an arrival before it and a namesake's tag after it.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::error::ignore_not_found;
use super::inbox::{changed_at, file_metadata, for_each_feed_name};
use super::{Day, Spool, SpoolError, names};

/// The times of files lag behind the clock by up to a tick of the kernel's.
const FILE_CLOCK_LAG: Duration = Duration::from_millis(10);
/// How far back `Parsed/` is searched.
const SEARCHED: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fate {
    Waiting,
    SetAside,
    Loaded,
    /// Loaded, except for the records that are in `Error/` under this name.
    Skipped(String),
    /// Back in `Error/` under this name.
    FailedAgain(String),
    /// Discarded, or removed by hand.
    Gone,
    /// Gone, or in a day of `Parsed/` that is packed or too old to search.
    Unknown,
}

/// The files of one retry.
#[derive(Debug)]
pub struct Retry {
    since: Timestamp,
    files: Vec<Followed>,
}

#[derive(Debug)]
struct Followed {
    stem: String,
    /// What came to `Parsed/` before this is a namesake, or an earlier try.
    since: Timestamp,
    fate: Fate,
}

impl Retry {
    /// `waiting` are the names that the files got in the inbox, after `began`.
    pub fn new(began: Timestamp, waiting: &[String]) -> Self {
        let since = began - FILE_CLOCK_LAG;
        let follow = |name: &String| Followed {
            stem: names::lasting_stem(name),
            since,
            fate: Fate::Waiting,
        };
        Self { since, files: waiting.iter().map(follow).collect() }
    }

    /// As of the last [`Spool::follow`].
    pub fn fates(&self) -> impl ExactSizeIterator<Item = &Fate> {
        self.files.iter().map(|file| &file.fate)
    }
}

impl Spool {
    /// Brings the fates up to date.
    pub fn follow(&self, retry: &mut Retry) -> Result<(), SpoolError> {
        let mut open: Vec<_> =
            retry.files.iter_mut().filter(|it| it.fate != Fate::Loaded).collect();
        let now = Timestamp::now();
        let first = retry.since.clamp(now - SEARCHED, now);
        let times = (0..).map(|days| now - SignedDuration::from_hours(24 * days));
        let days: Vec<_> = times.map(Day::of).take_while(|day| *day >= Day::of(first)).collect();
        // Twice, because another retry can move a file against the order of the search.
        for _ in 0..2 {
            self.search(&mut open, &days)?;
        }
        let is_complete =
            first <= retry.since && days.iter().all(|day| self.pack_fingerprint(*day).is_none());
        for file in open.into_iter().filter(|it| it.fate != Fate::Gone) {
            file.fate = if is_complete { Fate::Gone } else { Fate::Unknown };
        }
        Ok(())
    }

    /// What became of the file that had this name in `Error/`.
    pub fn fate_of(&self, name: &str) -> Result<Fate, SpoolError> {
        let stem = names::lasting_stem(name);
        let file = Followed { stem, since: Timestamp::MIN, fate: Fate::Waiting };
        let since = names::arrival(name).unwrap_or(Timestamp::MIN);
        let mut retry = Retry { since, files: vec![file] };
        self.follow(&mut retry)?;
        Ok(retry.files.swap_remove(0).fate)
    }

    /// How many files of any retry are in the inbox.
    pub fn waiting_retries(&self) -> Result<usize, SpoolError> {
        let mut count = 0;
        for_each_retried(&self.inbox, |_| count += 1)?;
        Ok(count)
    }

    /// Searches the folders in the order in which a file moves, and leaves in `open` what is in none.
    fn search(&self, open: &mut Vec<&mut Followed>, days: &[Day]) -> Result<(), SpoolError> {
        if open.is_empty() {
            return Ok(());
        }
        let inbox = Listing::of(&self.inbox)?;
        settle(open, |file| {
            let is_aside = self.set_aside.contains(inbox.find(&file.stem, file.since)?);
            Some(if is_aside { Fate::SetAside } else { Fate::Waiting })
        });
        if open.is_empty() {
            return Ok(());
        }
        let (listed, errors) = (Timestamp::now(), Listing::of(&self.error)?);
        settle(open, |file| {
            let name = errors.find(&file.stem, file.since)?;
            // Skipped records that fail again leave their file in `Parsed/` all the same.
            if names::is_skipped(name) && names::arrival(&file.stem).is_some() {
                file.since = listed;
            }
            Some(Fate::FailedAgain(name.to_owned()))
        });
        for day in days {
            if open.is_empty() {
                break;
            }
            let folder = self.day_folder(*day);
            let parsed = Listing::of(&folder)?;
            settle(open, |file| {
                parsed.candidates(&file.stem).find(|name| parsed.came_after(name, file.since))?;
                let skipped = errors.find(&format!("{}{}", file.stem, names::SKIPPED), file.since);
                Some(skipped.map_or(Fate::Loaded, |name| Fate::Skipped(name.to_owned())))
            });
        }
        Ok(())
    }
}

/// Takes the files whose fate is found out of `open`.
fn settle(open: &mut Vec<&mut Followed>, find: impl Fn(&mut Followed) -> Option<Fate>) {
    open.retain_mut(|file| find(file).map(|fate| file.fate = fate).is_none());
}

fn for_each_retried(folder: &Path, mut visit: impl FnMut(String)) -> Result<(), SpoolError> {
    let listed = for_each_feed_name(folder, |name| {
        if name.as_encoded_bytes().starts_with(names::RETRY_PREFIX.as_bytes()) {
            visit(names::escaped(&name));
        }
    });
    ignore_not_found(listed).map(drop)
}

/// The retried files in a folder.
struct Listing<'a> {
    folder: &'a Path,
    names: Vec<String>,
    /// Positions in `names`, by each stem that the file may have had.
    by_stem: HashMap<String, Vec<usize>>,
}

impl<'a> Listing<'a> {
    fn of(folder: &'a Path) -> Result<Self, SpoolError> {
        let mut listing = Self { folder, names: Vec::new(), by_stem: HashMap::new() };
        for_each_retried(folder, |name| {
            for stem in names::earlier_stems(&name) {
                listing.by_stem.entry(stem).or_default().push(listing.names.len());
            }
            listing.names.push(name);
        })?;
        Ok(listing)
    }

    fn candidates(&self, stem: &str) -> impl Iterator<Item = &str> {
        self.by_stem.get(stem).into_iter().flatten().map(|at| self.names[*at].as_str())
    }

    /// The file with this very stem, or else one that has been renamed since.
    fn find(&self, stem: &str, since: Timestamp) -> Option<&str> {
        let same = self.candidates(stem).find(|name| names::lasting_stem(name) == stem);
        same.or_else(|| self.candidates(stem).find(|name| self.came_after(name, since)))
    }

    fn came_after(&self, name: &str, since: Timestamp) -> bool {
        file_metadata(&self.folder.join(name)).is_some_and(|it| changed_at(&it) >= since)
    }
}
