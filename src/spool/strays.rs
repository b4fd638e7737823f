//! Finds entries in the inbox that will never be loaded.

use std::fs::{self, DirEntry, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use super::error::ignore_not_found;
use super::inbox::{changed_at, file_metadata};
use super::incomplete::ABANDONED_AFTER;
use super::{IoContext, SpoolError, durable, names};
use crate::config::Config;

const MAX_LISTED: usize = 20;
/// These belong to the folder itself, and nobody expects them to load.
const IGNORED_NAMES: [&str; 5] = [".htaccess", ".gitignore", ".gitkeep", ".keep", "lost+found"];
const ARCHIVE_EXTENSIONS: [&str; 9] = ["zip", "gz", "tgz", "tar", "bz2", "xz", "zst", "7z", "rar"];
const TEMPORARY_EXTENSIONS: [&str; 6] =
    ["part", "filepart", "partial", "tmp", "temp", "crdownload"];

#[derive(Debug, Clone, Default, Serialize)]
pub struct Strays {
    pub count: u64,
    /// The first twenty by name.
    pub listed: Vec<Stray>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Stray {
    pub name: String,
    /// Why it does not load, and what to do. It continues a sentence that starts with the name.
    pub advice: String,
}

impl Strays {
    /// A sentence for each one that is listed, and one for the rest. Names are not escaped.
    pub fn sentences(&self) -> Vec<String> {
        let listed = self.listed.iter().map(|stray| format!("\"{}\" {}", stray.name, stray.advice));
        let rest = self.count - self.listed.len() as u64;
        let rest = (rest > 0).then(|| format!("{rest} more in the inbox will never load either"));
        listed.chain(rest).collect()
    }
}

/// The inbox's entries that will never load and have been there for a minute. Creates nothing.
pub fn strays(config: &Config) -> Result<Strays, SpoolError> {
    let (inbox, mut strays) = (config.inbox_dir(), Strays::default());
    for entry in
        ignore_not_found(fs::read_dir(&inbox).context("list", &inbox))?.into_iter().flatten()
    {
        if let Some(stray) = examine(config, &entry.context("list", &inbox)?) {
            strays.count += 1;
            strays.listed.insert(strays.listed.partition_point(|it| *it < stray), stray);
            strays.listed.truncate(MAX_LISTED);
        }
    }
    Ok(strays)
}

fn examine(config: &Config, entry: &DirEntry) -> Option<Stray> {
    let (name, path) = (names::escaped(&entry.file_name()), entry.path());
    // Skip pushes without a `stat` call, because a backlog has many.
    let is_push =
        names::push_time(&name).is_some() && entry.file_type().is_ok_and(|it| it.is_file());
    let loads = names::is_feed(name.as_ref()) && (is_push || file_metadata(&path).is_some());
    if loads || name.starts_with(durable::TEMP_PREFIX) || IGNORED_NAMES.contains(&&*name) {
        return None;
    }
    let extension =
        name.rsplit_once('.').map_or(String::new(), |(_, ending)| ending.to_lowercase());
    let (since, advice) = match fs::metadata(&path) {
        // It has gone since the listing.
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => return None,
        found if !found.as_ref().is_ok_and(Metadata::is_file) && is_configured(config, &path) => {
            return None;
        }
        Err(error) => (
            entry.metadata().ok().map(|link| changed_at(&link)),
            format!("cannot be opened: {error}. Fix the link or its disk, or remove it"),
        ),
        Ok(found) => {
            // Folders and archives count from their creation, because no change makes them load.
            let created = found.created().ok().and_then(|time| time.try_into().ok());
            let changed = Some(changed_at(&found));
            let (since, advice) = if found.is_dir() {
                (created, FOLDER_ADVICE)
            } else if !found.is_file() {
                (changed, "is not a regular file. Remove it")
            } else if name.starts_with('.') || TEMPORARY_EXTENSIONS.contains(&&*extension) {
                (changed, ABANDONED_ADVICE)
            } else if ARCHIVE_EXTENSIONS.contains(&&*extension) {
                (created.or(changed), ARCHIVE_ADVICE)
            } else {
                (changed, MISNAMED_ADVICE)
            };
            (since, advice.to_owned())
        }
    };
    // A time in the future must not hide it.
    let is_new = |since| Timestamp::now().duration_since(since).unsigned_abs() < ABANDONED_AFTER;
    (!since.is_some_and(is_new)).then_some(Stray { name, advice })
}

const FOLDER_ADVICE: &str =
    "is a folder, and only files directly in the inbox load. Move its files up, and remove it";
const ABANDONED_ADVICE: &str = "has a hidden or temporary name, and is no longer being written. If it is \
                         a whole feed, rename it to NAME.xml; otherwise remove it";
const ARCHIVE_ADVICE: &str = "is packed, and only .xml and .xml.gz files load. Unpack its feed files \
                       into the inbox, and remove it";
const MISNAMED_ADVICE: &str =
    "does not end in .xml or .xml.gz. If it is a feed, rename it; otherwise remove it";

/// Whether `path` is one of our folders, or holds one.
fn is_configured(config: &Config, path: &Path) -> bool {
    let ours = [&config.data_dir, &config.parsed_dir(), &config.error_dir(), &config.reports_dir()];
    let resolved = |path: &Path| path.canonicalize().unwrap_or_else(|_| PathBuf::from(path));
    ours.iter()
        .any(|folder| folder.starts_with(path) || resolved(folder).starts_with(resolved(path)))
}
