//! What the folders say. A folder is listed again only if it has changed.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use super::costly::Costly;
use super::{Backlog, Disk, Errors};
use crate::app::App;

/// A folder's time may be this coarse, so a younger one could hide a second change.
const COARSEST_TIME: Duration = Duration::from_secs(2);
/// A file that is still being written grows younger without its folder changing.
const LIST_ANYWAY: Duration = Duration::from_secs(60);
/// A listing this short is always repeated: it costs next to nothing.
const FEW_FILES: u64 = 200;

#[derive(Default)]
pub struct Folders {
    inbox: Listing<Backlog>,
    error: Listing<Errors>,
}

#[derive(Default)]
struct Listing<T> {
    summary: Costly<T>,
    /// The folder's time when it was listed, and when that was.
    listed: Option<(SystemTime, Instant)>,
}

impl Folders {
    pub(super) fn look(&mut self, app: &App) -> (Backlog, Errors, Option<Disk>) {
        let (inbox_files, error_files) =
            (self.inbox.summary.value.files, self.error.summary.value.files);
        let mut backlog = self.inbox.get(&app.config.inbox_dir(), inbox_files, || backlog(app));
        let errors = self.error.get(&app.config.error_dir(), error_files, || errors(app));
        // Whoever runs `status` need not be allowed what the daemon is.
        if app.monitor.is_daemon() && backlog.error.is_none() {
            backlog.error = app.spool.check_inbox_writable().err().map(|it| it.to_string());
        }
        // Some network file systems report no size at all.
        let disk = app.spool.disk().ok().filter(|disk| disk.total > 0).map(|disk| Disk {
            free_bytes: disk.free,
            total_bytes: disk.total,
            reserve_bytes: app.config.push.min_free_of(disk.total),
        });
        (backlog, errors, disk)
    }
}

impl<T: Clone> Listing<T> {
    fn get(&mut self, folder: &Path, files_before: u64, list: impl FnOnce() -> T) -> T {
        let changed = folder.metadata().and_then(|metadata| metadata.modified()).ok();
        let is_same = self
            .listed
            .is_some_and(|(then, listed)| Some(then) == changed && listed.elapsed() < LIST_ANYWAY);
        if files_before <= FEW_FILES || (!is_same && self.summary.is_due()) {
            let started = Instant::now();
            let settled = changed.filter(|it| it.elapsed().is_ok_and(|age| age > COARSEST_TIME));
            self.listed = settled.map(|changed| (changed, started));
            self.summary.value = list();
            self.summary.rest_after(started);
        }
        self.summary.value.clone()
    }
}

fn backlog(app: &App) -> Backlog {
    let mut backlog = Backlog::default();
    let listed = app.spool.for_each_waiting(|file| {
        backlog.files += 1;
        backlog.oldest_at = Some(backlog.oldest_at.map_or(file.arrived, |it| it.min(file.arrived)));
    });
    match listed {
        Ok(()) => backlog,
        Err(error) => Backlog { error: Some(error.to_string()), ..Backlog::default() },
    }
}

fn errors(app: &App) -> Errors {
    match app.spool.errors() {
        Ok(files) => {
            let newest = files.iter().max_by_key(|file| file.filed);
            Errors {
                files: files.len() as u64,
                newest: newest.map(|file| file.name.clone()),
                newest_at: newest.map(|file| file.filed),
                error: None,
            }
        }
        Err(error) => Errors { error: Some(error.to_string()), ..Errors::default() },
    }
}
