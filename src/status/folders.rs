//! Reads the backlog, `Error/` and the disk. A large folder is listed again only if it has changed.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;

use super::model::{Backlog, Disk, Errors};
use crate::app::App;
use crate::spool::clock::is_ahead;
use crate::spool::{Strays, strays};
use crate::util::cache::{Cached, Limits};

/// A folder's mtime may be this coarse, so a more recent mtime could hide a second change.
const MTIME_RESOLUTION: Duration = Duration::from_secs(2);
/// Writing to a file changes its mtime but not its folder's, so every listing expires.
const MAX_LISTING_AGE: Duration = Duration::from_secs(60);
/// A folder with this few files is listed every time, because that is cheap.
const SMALL_FOLDER: u64 = 200;

pub struct FolderCache {
    inbox: Listing<(Backlog, Strays)>,
    error: Listing<Errors>,
    /// How many files were set aside at the last read.
    set_aside: usize,
}

struct Listing<T> {
    summary: Cached<T>,
    /// The folder's mtime at the last listing, and the time of that listing.
    listed: Option<(SystemTime, Instant)>,
}

impl FolderCache {
    pub fn new(limits: Limits) -> Self {
        Self { inbox: Listing::new(limits), error: Listing::new(limits), set_aside: 0 }
    }

    /// `set_aside` has the names that another process has set aside.
    pub(super) fn read(
        &mut self,
        app: &App,
        is_daemon: bool,
        set_aside: &HashSet<String>,
        last_push: Option<Timestamp>,
    ) -> ((Backlog, Strays), Errors, Option<Disk>) {
        // Setting a file aside does not change its folder.
        let count = app.spool.set_aside.count() + set_aside.len();
        if std::mem::replace(&mut self.set_aside, count) != count {
            self.inbox.listed = None;
        }
        let (before, strays) = &self.inbox.summary.value;
        let (inbox_files, error_files) =
            (before.files + before.set_aside + strays.count, self.error.summary.value.files);
        let (mut backlog, strays) = self
            .inbox
            .get(&app.config.inbox_dir(), inbox_files, || inbox(app, set_aside, last_push));
        let errors = self.error.get(&app.config.error_dir(), error_files, || errors(app));
        // The user who runs `status` may lack the daemon's permissions, so only the daemon checks.
        if is_daemon && backlog.error.is_none() {
            backlog.error = app.spool.check_inbox_writable().err().map(|it| it.to_string());
        }
        // A disk that cannot be measured takes no push either.
        let disk = app.spool.disk().map_err(|it| backlog.error.get_or_insert(it.to_string())).ok();
        let disk = disk.and_then(|disk| Disk::new(disk.free, disk.total, &app.config.push));
        ((backlog, strays), errors, disk)
    }
}

impl<T: Clone + Default> Listing<T> {
    fn new(limits: Limits) -> Self {
        Self { summary: Cached::new(limits), listed: None }
    }

    fn get(&mut self, folder: &Path, files_before: u64, list: impl FnOnce() -> T) -> T {
        let changed = folder.metadata().and_then(|metadata| metadata.modified()).ok();
        let is_same = self.listed.is_some_and(|(then, listed)| {
            Some(then) == changed && listed.elapsed() < MAX_LISTING_AGE
        });
        if files_before <= SMALL_FOLDER || (!is_same && self.summary.is_stale()) {
            let started = Instant::now();
            let settled = changed.filter(|it| it.elapsed().is_ok_and(|age| age > MTIME_RESOLUTION));
            self.listed = settled.map(|changed| (changed, started));
            self.summary.value = list();
            self.summary.refreshed(started);
        }
        self.summary.value.clone()
    }
}

fn inbox(
    app: &App,
    set_aside: &HashSet<String>,
    last_push: Option<Timestamp>,
) -> (Backlog, Strays) {
    let mut backlog = Backlog::default();
    let listed = app.spool.for_each_waiting(|file| {
        if app.spool.set_aside.contains(&file.name) || set_aside.contains(&file.name) {
            backlog.set_aside += 1;
            return;
        }
        backlog.files += 1;
        let since = app.spool.waiting_since(&file, last_push);
        backlog.oldest_at = Some(backlog.oldest_at.map_or(since, |it| it.min(since)));
        if backlog.oldest_complete_at.is_none_or(|it| since < it)
            && !app.spool.is_unfinished(&file.name)
        {
            backlog.oldest_complete_at = Some(since);
        }
    });
    match listed.and_then(|()| strays(&app.config)) {
        Ok(strays) => (backlog, strays),
        Err(error) => {
            (Backlog { error: Some(error.to_string()), ..Backlog::default() }, Strays::default())
        }
    }
}

fn errors(app: &App) -> Errors {
    match app.spool.recent_errors() {
        Ok((files, recent)) => {
            let newest = recent
                .iter()
                .max_by_key(|file| (!is_ahead(file.rejected_at), file.rejected_at, &file.name));
            Errors {
                files,
                newest: newest.map(|file| file.name.clone()),
                newest_at: newest.map(|file| file.rejected_at),
                error: None,
            }
        }
        Err(error) => Errors { error: Some(error.to_string()), ..Errors::default() },
    }
}
