//! The file `checkpoint` in the data folder: how far this node has loaded, as the node knows it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::config::Config;

/// Every version fills the same part of one sector, so it is written in place: whole or not at
/// all, without a sync, and even on a full disk.
const LENGTH: usize = 255;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Ledger {
    /// A copied data folder that is given a new id has loaded nothing yet.
    pub node: String,
    /// The last batch that is known to have committed.
    pub batch: i64,
    /// The latest arrival among the loaded files.
    pub latest: Timestamp,
    /// The most that any file has been behind `latest` when it was loaded. A dropped file waits
    /// to settle, and a clock can be set back.
    pub lateness: SignedDuration,
    /// The tables' signature when they were last seen at rest.
    pub tables: u64,
}

pub(super) fn path(config: &Config) -> PathBuf {
    config.data_dir.join("checkpoint")
}

impl Ledger {
    /// `None` in a new data folder, or if power failed before the first version was on disk.
    pub fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    pub fn write(&self, path: &Path) -> io::Result<()> {
        let line = format!("{:LENGTH$}\n", serde_json::to_string(self)?);
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        file.write_all_at(line.as_bytes(), 0)
    }

    pub fn note(&mut self, batch: i64, arrivals: impl IntoIterator<Item = Timestamp>) {
        self.batch = self.batch.max(batch);
        for arrived in arrivals {
            self.latest = self.latest.max(arrived);
            self.lateness = self.lateness.max(self.latest.duration_since(arrived));
        }
    }

    /// No file that was loaded after one that arrived at `time` arrived before this.
    pub fn earliest_after(&self, time: Timestamp) -> Timestamp {
        time.checked_sub(self.lateness).unwrap_or_default().max(Timestamp::UNIX_EPOCH)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_from_any_batch_covers_every_later_file_in_whatever_order_they_arrived() {
        let mut chance = fastrand::Rng::with_seed(1);
        let times = (1000..1200).map(|at| Timestamp::from_second(at - chance.i64(0..30)).unwrap());
        let (times, mut ledger): (Vec<_>, _) = (times.collect(), Ledger::default());
        (1..).zip(&times).for_each(|(batch, time)| ledger.note(batch, [*time]));
        for (at, dumped) in times.iter().enumerate() {
            let range = ledger.earliest_after(*dumped)..=ledger.latest;
            assert!(times[at..].iter().all(|time| range.contains(time)));
            assert!(dumped.duration_since(*range.start()).as_secs() < 30);
        }
    }

    #[test]
    fn a_short_version_replaces_the_longest() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("checkpoint");
        let (latest, lateness) = (Timestamp::MAX, SignedDuration::MAX);
        Ledger { node: "\"".repeat(32), batch: i64::MAX, latest, lateness, tables: u64::MAX }
            .write(&path)
            .unwrap();
        Ledger::default().write(&path).unwrap();
        assert_eq!(Ledger::read(&path), Some(Ledger::default()));
    }
}
