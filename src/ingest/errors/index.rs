//! `Error/` by cause, in memory. An update reads only the reasons that have changed.

use std::collections::HashSet;
use std::sync::Arc;

use super::causes::{Causes, Group, Member, grouped_members};
use super::describe;
use crate::spool::{ErrorFile, ErrorWatch, Spool, SpoolError, arrival_order};

#[derive(Default)]
pub struct Index {
    /// Without one, every update reads the whole folder.
    watch: Option<ErrorWatch>,
    /// Oldest first.
    files: Vec<Arc<Member>>,
    causes: Causes,
    groups: Option<Arc<[Group]>>,
}

impl Index {
    pub fn groups(&mut self, spool: &Spool) -> Result<Arc<[Group]>, SpoolError> {
        self.update(spool)?;
        let grouped = || grouped_members(self.files.iter().cloned()).into();
        Ok(Arc::clone(self.groups.get_or_insert_with(grouped)))
    }

    pub fn update(&mut self, spool: &Spool) -> Result<(), SpoolError> {
        match self.watch.as_mut().and_then(|watch| watch.changes(spool)) {
            Some(changes) if changes.is_empty() => {}
            Some(changes) => {
                let (names, files): (HashSet<_>, Vec<_>) = changes.into_iter().unzip();
                self.files.retain(|file| !names.contains(&file.name));
                self.add(spool, files.into_iter().flatten());
            }
            None => {
                *self = Self::default();
                // First, so that no change falls between the listing and the watch.
                let watch = ErrorWatch::start(spool);
                self.add(spool, spool.errors()?.into_iter());
                self.watch = watch;
            }
        }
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
