//! Opens a day's unsent files in turn, although retention may pack them meanwhile.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{ErrorKind, Read};

use crate::spool::{
    ArchivedFile, Day, Extractor, FileRange, Fingerprint, IoContext, Pace, Spool, SpoolError,
};

/// A file's bytes as they are stored, and their number.
type Opened = (Box<dyn Read>, u64);

pub struct Unsent<'a> {
    spool: &'a Spool,
    day: Day,
    files: VecDeque<ArchivedFile>,
    /// What has been extracted, for the first of `files`.
    ranges: VecDeque<Option<FileRange>>,
    extractor: Extractor,
    /// The pack in which the files that are not packed were last looked for.
    searched: Option<Fingerprint>,
}

impl<'a> Unsent<'a> {
    pub fn new(spool: &'a Spool, day: Day, files: Vec<ArchivedFile>) -> Self {
        let (ranges, extractor) = Default::default();
        Self { spool, day, files: files.into(), ranges, extractor, searched: None }
    }

    pub fn first(&self) -> Option<&ArchivedFile> {
        self.files.front()
    }

    pub fn remove_first(&mut self) {
        self.files.pop_front();
        self.ranges.pop_front();
    }

    /// `None` if the file has been deleted.
    pub fn open_first(&mut self, pace: Pace) -> Result<Option<Opened>, SpoolError> {
        loop {
            if self.ranges.is_empty() {
                self.ranges = self.extractor.next_group(self.files.make_contiguous(), pace)?.into();
            }
            if let Some(Some(range)) = self.ranges.front() {
                return Ok(Some((Box::new(range.clone()), range.size())));
            }
            let Some(ArchivedFile { path, .. }) = self.files.front() else { return Ok(None) };
            let opened = File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
            // Once the file is packed, its path is gone or belongs to a namesake.
            let pack = self.spool.pack_fingerprint(self.day);
            if pack == self.searched {
                return match opened {
                    Ok((size, file)) => Ok(Some((Box::new(file), size))),
                    Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
                    Err(error) => Err(error).context("read", path),
                };
            }
            self.searched = pack;
            self.search_pack(pace)?;
        }
    }

    fn search_pack(&mut self, pace: Pace) -> Result<(), SpoolError> {
        let listed = self.spool.archived(self.day, pace)?.files.into_iter();
        // A listing that was stopped lacks the pack's files.
        pace().context("list", &self.spool.day_folder(self.day))?;
        let mut listed: HashMap<_, _> =
            listed.map(|file| ((file.name.clone(), file.arrived), file)).collect();
        for file in &mut self.files {
            if let Some(found) = listed.remove(&(file.name.clone(), file.arrived)) {
                *file = found;
            }
        }
        self.ranges.clear();
        Ok(())
    }
}
