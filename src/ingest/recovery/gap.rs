//! The file `gap.json` in the data folder, which exists for as long as a replay is needed.

use std::fs::{self, File};
use std::path::PathBuf;
use std::{fmt, io};

use jiff::{RoundMode, Timestamp, TimestampRound, Unit};
use serde::{Deserialize, Serialize};

use super::local;
use crate::app::App;
use crate::config::Config;
use crate::spool::{SpoolError, write_atomically};

/// Files in `Parsed/` that the database may have lost: those that arrived in this range, inclusive.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub from: Timestamp,
    pub to: Timestamp,
    pub noticed: Timestamp,
}

/// What is left to replay since the database was restored, if anything.
pub fn gap(app: &App) -> Option<Gap> {
    read(&app.config)
}

/// Records that every file that arrived in this range has been loaded again. `None` is an open end.
pub fn replayed(app: &App, from: Option<Timestamp>, to: Option<Timestamp>) {
    // A replay up to the present also covers the files that a wrong clock dated in the future.
    let to = to.filter(|to| *to < Timestamp::now());
    let (from, to) = (from.unwrap_or(Timestamp::MIN), to.unwrap_or(Timestamp::MAX));
    if gap(app).is_some()
        && let Err(error) = change(&app.config, |gap| gap?.without(from, to))
    {
        tracing::warn!("the status will go on asking for this replay: {error}");
    }
}

pub(super) fn read(config: &Config) -> Option<Gap> {
    let path = path(config);
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound || !path.exists() => return None,
        bytes => bytes.unwrap_or_default(),
    };
    // An unreadable or damaged file still means that a replay is needed.
    let everything = || Gap::new(Timestamp::UNIX_EPOCH, Timestamp::now());
    Some(serde_json::from_slice(&bytes).unwrap_or_else(|_| everything()))
}

/// Updates the gap under a lock on the checkpoint file, since the daemon widens it and `replay`
/// narrows it.
pub(super) fn change(
    config: &Config,
    change: impl FnOnce(Option<Gap>) -> Option<Gap>,
) -> Result<Option<Gap>, SpoolError> {
    let _lock = File::open(local::path(config)).and_then(|file| file.lock().map(|()| file));
    let (before, path) = (read(config), path(config));
    let after = change(before);
    match after {
        _ if after == before => {}
        Some(gap) => write_atomically(&path, format!("{}\n", serde_json::json!(gap)).as_bytes())?,
        None => fs::remove_file(&path).map_err(|source: io::Error| SpoolError::Io {
            action: "delete",
            path,
            source,
        })?,
    }
    Ok(after)
}

fn path(config: &Config) -> PathBuf {
    config.data_dir.join("gap.json")
}

impl Gap {
    /// Widened to whole seconds, since people read and type it.
    pub(super) fn new(from: Timestamp, to: Timestamp) -> Self {
        let round = |time: Timestamp, mode| {
            time.round(TimestampRound::new().smallest(Unit::Second).mode(mode)).unwrap_or(time)
        };
        let noticed = round(Timestamp::now(), RoundMode::Floor);
        Self { from: round(from, RoundMode::Floor), to: round(to, RoundMode::Ceil), noticed }
    }

    pub(super) fn extended_to(self, time: Timestamp) -> Self {
        Self { to: self.to.max(Self::new(time, time).to), ..self }
    }

    /// The gap that is left after a replay. A replay that covers neither end leaves all of it.
    fn without(self, from: Timestamp, to: Timestamp) -> Option<Self> {
        match (from <= self.from, to >= self.to) {
            (true, true) => None,
            (true, false) => Some(Self { from: self.from.max(to), ..self }),
            (false, true) => Some(Self { to: self.to.min(from), ..self }),
            (false, false) => Some(self),
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "the database was restored from an older dump, or emptied, and lacks files that were \
             loaded before. Once the restore has finished, run `feedkeeper replay --from {} --to {}`",
            self.from, self.to
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replay_closes_only_what_it_covered() {
        let time = |second| Timestamp::from_second(second).unwrap();
        let left = |from, to| {
            let left = Gap::new(time(10), time(20)).without(time(from), time(to));
            left.map(|gap| (gap.from.as_second(), gap.to.as_second()))
        };
        assert_eq!([left(10, 20), left(0, 30)], [None, None]);
        assert_eq!([left(5, 15), left(15, 25)], [Some((15, 20)), Some((10, 15))]);
        assert_eq!([left(0, 5), left(12, 18), left(25, 30)], [Some((10, 20)); 3]);
    }
}
