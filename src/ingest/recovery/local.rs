//! The file `checkpoint` in the data folder: how far this node has loaded, as the node knows it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::sql::DbCheckpoint;
use crate::config::Config;
use crate::spool::SpoolError;

/// The content is padded to fill one sector, so it can be overwritten in place: atomically, without
/// a sync, and even on a full disk.
const LENGTH: usize = 511;
/// A dropped file that waits to settle is delayed by no more than this.
const USUAL_LATENESS: SignedDuration = SignedDuration::from_secs(30);
/// As many as fit in the sector.
const MAX_LATE: usize = 8;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct LocalCheckpoint {
    /// A copied data folder that is given a new id has loaded nothing yet.
    pub node: String,
    /// The last batch that is known to have committed.
    pub batch: i64,
    /// The latest arrival among the loaded files.
    pub latest: Timestamp,
    /// The most that any file has been behind `latest` when it was loaded, apart from `late`.
    pub lateness: SignedDuration,
    /// Batches with a file that was unusually far behind: an old file, or one after the clock was
    /// set back. Each entry matters only to a dump from before it. Both fields rise along the list.
    #[serde(default)]
    pub late: Vec<Late>,
    /// The tables' signature when they were last seen to be stable.
    pub tables: u64,
}

/// A batch, and its earliest arrival in seconds since 1970.
type Late = (i64, i64);

pub(super) fn path(config: &Config) -> PathBuf {
    config.data_dir.join("checkpoint")
}

impl LocalCheckpoint {
    /// `None` in a new data folder, or if power failed before the first version was on disk.
    pub fn read(path: &Path) -> Result<Option<Self>, SpoolError> {
        let bytes = match fs::read(path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(source) => {
                return Err(SpoolError::Io { action: "read", path: path.into(), source });
            }
        };
        let in_folder = serde_json::from_slice(&bytes).inspect_err(|error| {
            tracing::warn!(
                ?path,
                "the checkpoint file is damaged ({error}), so an earlier restore may go unnoticed"
            );
        });
        Ok(in_folder.ok().map(Self::migrated))
    }

    /// Format 1 kept an old file's lateness for ever, although it matters only to earlier dumps.
    fn migrated(mut self) -> Self {
        if self.lateness > SignedDuration::from_hours(1) {
            self.lateness = USUAL_LATENESS;
            self.note_late((self.batch, 0));
        }
        self
    }

    pub fn write(&self, path: &Path) -> io::Result<()> {
        let line = format!("{:LENGTH$}\n", serde_json::to_string(self)?);
        let file = File::options().write(true).create(true).truncate(false).open(path)?;
        file.write_all_at(line.as_bytes(), 0)
    }

    pub fn record(&mut self, batch: i64, arrivals: impl IntoIterator<Item = Timestamp>) {
        self.batch = self.batch.max(batch);
        for arrived in arrivals {
            self.latest = self.latest.max(arrived);
            match self.latest.duration_since(arrived) {
                behind if behind <= USUAL_LATENESS => self.lateness = self.lateness.max(behind),
                _ => self.note_late((batch, arrived.as_second().max(0))),
            }
        }
    }

    fn note_late(&mut self, new: Late) {
        // A later batch with an earlier file makes the other entry redundant.
        let covers = |one: &Late, other: &Late| one.0 >= other.0 && one.1 <= other.1;
        let late = &mut self.late;
        if late.iter().any(|old| covers(old, &new)) {
            return;
        }
        late.retain(|old| !covers(&new, old));
        late.insert(late.partition_point(|old| *old < new), new);
        if late.len() > MAX_LATE {
            // Merge the two neighbours for which the replay range grows least, relative to its
            // length.
            let now = late[MAX_LATE].1 + 3600;
            let growth = |at: &usize| (now - late[at - 1].1) * 1000 / (now - late[*at].1);
            let at = (1..=MAX_LATE).min_by_key(growth).unwrap_or(1);
            let (batch, _) = late.remove(at);
            late[at - 1].0 = batch;
        }
    }

    /// The earliest arrival time of any file that was loaded after `checkpoint`.
    pub fn earliest_after(&self, checkpoint: DbCheckpoint) -> Timestamp {
        let usual = checkpoint.loaded_until.checked_sub(self.lateness).unwrap_or_default();
        let late = self.late.iter().find(|(batch, _)| *batch > checkpoint.batch);
        let late = late.map(|(_, second)| Timestamp::from_second(*second).unwrap_or_default());
        late.map_or(usual, |late| late.min(usual)).max(Timestamp::UNIX_EPOCH)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Records one file per batch. Returns where a replay would start for a dump after each batch.
    fn starts(seconds: &[i64]) -> Vec<i64> {
        let times = || seconds.iter().map(|it| Timestamp::from_second(*it).unwrap());
        let mut in_folder = LocalCheckpoint::default();
        (1..).zip(times()).for_each(|(batch, time)| in_folder.record(batch, [time]));
        let checkpoints =
            (1..).zip(times()).map(|(batch, loaded_until)| DbCheckpoint { batch, loaded_until });
        checkpoints.map(|checkpoint| in_folder.earliest_after(checkpoint).as_second()).collect()
    }

    #[test]
    fn a_range_from_any_batch_covers_every_later_file_in_whatever_order_they_arrived() {
        let mut random = fastrand::Rng::with_seed(1);
        for max_behind in [30, 300, 30_000] {
            let arrivals = (10_000..10_500).map(|at| at * 10 - random.i64(0..max_behind));
            let arrivals: Vec<_> = arrivals.collect();
            for (at, start) in starts(&arrivals).into_iter().enumerate() {
                assert!(arrivals[at..].iter().all(|arrived| *arrived >= start));
                assert!(max_behind > 30 || arrivals[at] - start < 30);
            }
        }
    }

    #[test]
    fn an_old_file_or_a_wrong_clock_widens_only_the_ranges_of_earlier_dumps() {
        assert_eq!(starts(&[5000, 7, 5100, 5200]), [7, 7, 5100, 5200]);
        assert_eq!(starts(&[5000, 900_000, 5100, 5200]), [5000, 5100, 5100, 5200]);
        // However many other files are late after it.
        let (year, hour) = (365 * 86_400, 3600);
        let pairs = (0..1000).flat_map(|at| [year + at * hour, year + at * hour - 100]);
        let arrivals: Vec<_> = [year, 7].into_iter().chain(pairs).collect();
        assert!(starts(&arrivals)[2..].iter().all(|start| *start >= year - 100));
    }

    #[test]
    fn a_lateness_stored_by_format_1_does_not_widen_later_dumps() {
        let stored = LocalCheckpoint {
            batch: 7,
            lateness: SignedDuration::from_hours(9000),
            ..LocalCheckpoint::default()
        };
        let (in_folder, loaded_until) =
            (stored.migrated(), Timestamp::from_second(90_000).unwrap());
        let start =
            |batch| in_folder.earliest_after(DbCheckpoint { batch, loaded_until }).as_second();
        assert_eq!([6, 7].map(start), [0, 89_970]);
    }

    #[test]
    fn a_short_version_replaces_the_longest() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("checkpoint");
        let (latest, lateness) = (Timestamp::MAX, SignedDuration::MAX);
        let (node, late) = ("\"".repeat(32), vec![(i64::MAX, latest.as_second()); MAX_LATE]);
        LocalCheckpoint { node, batch: i64::MAX, latest, lateness, late, tables: u64::MAX }
            .write(&path)
            .unwrap();
        LocalCheckpoint::default().write(&path).unwrap();
        assert_eq!(LocalCheckpoint::read(&path).unwrap(), Some(LocalCheckpoint::default()));
    }
}
