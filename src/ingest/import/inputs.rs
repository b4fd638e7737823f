//! Sorts what `import` is given into feed files, tar archives, and what it leaves out.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::feed::peek_for_tar;
use crate::spool::{ArchivedFile, SpoolError, list_recursively};

const ARCHIVE_ENDINGS: [&str; 3] = [".tar.gz", ".tgz", ".tar"];

#[derive(Clone)]
pub enum Input {
    Files(Vec<ArchivedFile>),
    Archive(PathBuf),
}

#[derive(Default)]
pub struct Inputs {
    /// In the order of loading.
    pub found: Vec<Input>,
    pub left_out: Vec<String>,
}

impl Inputs {
    /// A folder's archives come before its loose files, since it is old days that get packed.
    pub fn add(&mut self, path: &Path) -> Result<(), SpoolError> {
        if !path.is_dir() && path.exists() {
            self.add_file(path.to_owned());
            return Ok(());
        }
        let listing = list_recursively(path)?;
        for other in listing.others {
            if has_archive_name(&other) {
                self.add_file(other);
            } else {
                self.left_out.push(other.display().to_string());
            }
        }
        self.add_feed_files(listing.feed_files);
        Ok(())
    }

    /// A file that cannot be read counts as a feed file, whose load then names the cause.
    fn add_file(&mut self, path: PathBuf) {
        // A pipe can be read only once.
        if path.is_file()
            && File::open(&path).and_then(peek_for_tar).is_ok_and(|(is_tar, _)| is_tar)
        {
            self.found.push(Input::Archive(path));
        } else {
            self.add_feed_files(vec![path]);
        }
    }

    /// Neighbours are joined, so that they can share transactions.
    fn add_feed_files(&mut self, files: Vec<PathBuf>) {
        let files: Vec<_> = files.into_iter().map(ArchivedFile::at).collect();
        match self.found.last_mut() {
            _ if files.is_empty() => {}
            Some(Input::Files(earlier)) => earlier.extend(files),
            _ => self.found.push(Input::Files(files)),
        }
    }
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"."))
}

fn has_archive_name(path: &Path) -> bool {
    let name = path.as_os_str().as_bytes().to_ascii_lowercase();
    !is_hidden(path) && ARCHIVE_ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes()))
}
