//! `Error/` by cause, in memory. An update reads only the reasons that have changed.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::causes::{Causes, Group, Member, grouped_members};
use super::describe;
use crate::spool::{ErrorFile, ErrorWatch, Spool, SpoolError, arrival_order};

/// After events were lost, the whole folder is read unasked for a tenth of the time at most.
const COOLDOWN_FACTOR: u32 = 9;
/// It is also read now and then, since a reason may have been unreadable for a moment.
const LIFETIME_FACTOR: u32 = 600;
/// Makes the lifetime a minute at least.
const MIN_READ_TIME: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Index {
    /// `None` while the index is out of date.
    watch: Option<ErrorWatch>,
    /// When the whole folder was last read, and how long that took.
    read: Option<(Instant, Duration)>,
    /// Oldest first.
    files: Vec<Arc<Member>>,
    causes: Causes,
    groups: Option<Arc<[Group]>>,
}

impl Index {
    pub fn groups(&mut self, spool: &Spool) -> Result<Arc<[Group]>, SpoolError> {
        if !self.apply_changes(spool) {
            self.read_all(spool)?;
        }
        let grouped = || grouped_members(self.files.iter().cloned()).into();
        Ok(Arc::clone(self.groups.get_or_insert_with(grouped)))
    }

    /// Does ahead of time what [`Self::groups`] would have to.
    pub fn keep_up(&mut self, spool: &Spool) -> Result<(), SpoolError> {
        let factor = if self.apply_changes(spool) { LIFETIME_FACTOR } else { COOLDOWN_FACTOR };
        let is_due = self.read.is_none_or(|(at, took)| at.elapsed() > took * factor);
        if is_due { self.read_all(spool) } else { Ok(()) }
    }

    /// Says whether the index is now up to date.
    fn apply_changes(&mut self, spool: &Spool) -> bool {
        match self.watch.as_mut().and_then(|watch| watch.changes(spool)) {
            Some(changes) if changes.is_empty() => {}
            Some(changes) => {
                let (names, files): (HashSet<_>, Vec<_>) = changes.into_iter().unzip();
                self.files.retain(|file| !names.contains(&file.name));
                self.add(spool, files.into_iter().flatten());
            }
            None => self.watch = None,
        }
        self.watch.is_some()
    }

    fn read_all(&mut self, spool: &Spool) -> Result<(), SpoolError> {
        *self = Self::default();
        // The watch comes first, so that no change falls between it and the listing.
        let (started, watch) = (Instant::now(), ErrorWatch::start(spool));
        self.add(spool, spool.errors()?.into_iter());
        self.watch = Some(watch);
        self.read = Some((Instant::now(), started.elapsed().max(MIN_READ_TIME)));
        Ok(())
    }

    fn add(&mut self, spool: &Spool, files: impl Iterator<Item = ErrorFile>) {
        self.groups = None;
        self.causes.forget_unused();
        let entries = files.filter_map(|file| describe(spool, file).ok());
        self.files.extend(entries.map(|entry| self.causes.member(entry)));
        self.files
            .sort_by(|a, b| arrival_order((&a.name, a.rejected_at), (&b.name, b.rejected_at)));
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::config::Config;
    use crate::feed::Fault;
    use crate::ingest::errors::{grouped, list};

    fn spool_in(folder: &tempfile::TempDir) -> (Spool, std::path::PathBuf) {
        let config = Config { data_dir: folder.path().into(), ..Config::default() };
        fs::create_dir_all(config.error_dir()).unwrap();
        (Spool::open(&config).unwrap(), config.error_dir())
    }

    #[test]
    fn after_any_change_the_index_equals_a_fresh_listing() {
        let folder = tempfile::tempdir().unwrap();
        let ((spool, error), mut index) = (spool_in(&folder), Index::default());
        let mut random = fastrand::Rng::with_seed(1);
        for step in 0..1500 {
            let name = ["a.xml", "a.xml.gz", "retry-a.xml", "7.xml", "notes"][random.usize(..5)];
            let (file, reason) = (error.join(name), error.join(format!("{name}.reason.txt")));
            let fault = Fault::new(format!("cause {}", random.u8(..3)), "Mend it.");
            // A step may find its file or the folder missing.
            let _ = match random.u8(..40) {
                0..12 => fs::write(file, " ".repeat(step)),
                12..24 => fs::write(reason, fault.reason()),
                24..28 => fs::remove_file(file),
                28..31 => fs::remove_file(reason),
                31..34 => fs::rename(file, error.join("a.xml")),
                34 => fs::rename(&error, folder.path().join(step.to_string())),
                35 => fs::remove_dir_all(&error),
                _ => fs::create_dir(&error),
            };
            if random.bool() {
                let listed = grouped(list(&spool).unwrap());
                assert_eq!(*index.groups(&spool).unwrap(), *listed, "step {step}");
            }
        }
    }

    #[test]
    fn a_change_is_seen_after_more_events_than_the_kernel_queues() {
        let folder = tempfile::tempdir().unwrap();
        let ((spool, error), mut index) = (spool_in(&folder), Index::default());
        index.keep_up(&spool).unwrap();
        let queued = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
        // Two names, because the kernel merges an event with an equal one before it.
        for step in 0..queued.trim().parse().unwrap() {
            fs::write(error.join(["a", "b"][step % 2]), "").unwrap();
        }
        fs::write(error.join("1.xml"), "").unwrap();
        index.keep_up(&spool).unwrap();
        assert_eq!(index.groups(&spool).unwrap()[0].files[0].name, "1.xml");
    }

    #[test]
    fn a_file_that_has_not_changed_is_not_read_again() {
        let folder = tempfile::tempdir().unwrap();
        let ((spool, error), mut index) = (spool_in(&folder), Index::default());
        let [before, after] = ["1.xml", "2.xml"].map(|name| {
            fs::write(error.join(name), "").unwrap();
            index.groups(&spool).unwrap()
        });
        assert_eq!(after[0].files.len(), 2);
        assert!(Arc::ptr_eq(&before[0].files[0], &after[0].files[0]));
    }
}
