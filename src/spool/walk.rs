//! Finds the feed files below a path, for `import` and `schema accept`.

use std::cmp::Ordering;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::{IoContext, SpoolError, names};

#[derive(Default)]
pub struct Listing {
    /// Each folder's files come before its subfolders, both in natural order. In `Parsed/`, that
    /// puts the kit's files before the days that followed them.
    pub feed_files: Vec<PathBuf>,
    /// All other files and the hidden folders, sorted by path.
    pub others: Vec<PathBuf>,
}

/// Follows links, but skips link loops and the contents of hidden folders.
pub fn list_recursively(folder: &Path) -> Result<Listing, SpoolError> {
    fs::metadata(folder).context("read", folder)?;
    let mut listing = Listing::default();
    let mut walk = WalkDir::new(folder).follow_links(true).sort_by(load_order).into_iter();
    while let Some(entry) = walk.next() {
        let path = match entry {
            Ok(entry) if !entry.file_type().is_dir() => entry.into_path(),
            Ok(entry) if entry.depth() > 0 && entry.file_name().as_bytes().starts_with(b".") => {
                walk.skip_current_dir();
                entry.into_path()
            }
            Ok(_) => continue,
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) => {
                let path = error.path().unwrap_or(folder).to_owned();
                if let Some(source) = error.into_io_error().filter(|_| path.is_dir()) {
                    return Err(SpoolError::io("list", &path, source));
                }
                // A broken link is listed like a file, so that the caller reports it by name.
                path
            }
        };
        if path.file_name().is_some_and(names::is_feed) {
            listing.feed_files.push(path);
        } else {
            listing.others.push(path);
        }
    }
    listing.others.sort_unstable();
    Ok(listing)
}

fn load_order(a: &DirEntry, b: &DirEntry) -> Ordering {
    // Entries are sorted before their links are followed.
    let is_folder = |entry: &DirEntry| {
        entry.file_type().is_dir() || (entry.path_is_symlink() && entry.path().is_dir())
    };
    let name = |entry: &DirEntry| names::escaped(entry.file_name());
    is_folder(a).cmp(&is_folder(b)).then_with(|| names::natural_order(&name(a), &name(b)))
}
