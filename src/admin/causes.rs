//! `Error/` by cause, which is read again only when the folder has changed.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::ingest::errors::{self, Group};
use crate::spool::Spool;

/// Two changes within this can leave a folder with the same time.
const TIME_RESOLUTION: Duration = Duration::from_secs(2);

/// The groups, or why the folder cannot be listed.
pub(super) type Causes = Result<Vec<Group>, String>;

#[derive(Clone)]
pub(super) struct Listed {
    pub causes: Arc<Causes>,
    /// The folder's time, if any later change is sure to alter it.
    changed_at: Option<Timestamp>,
}

impl Listed {
    pub fn read(spool: &Spool, last: Option<&Self>) -> Self {
        let settled = Timestamp::now() - TIME_RESOLUTION;
        let changed_at = spool.errors_changed_at().filter(|time| *time < settled);
        if let Some(last) = last.filter(|it| changed_at.is_some() && it.changed_at == changed_at) {
            return last.clone();
        }
        let causes = errors::list(spool).map(errors::grouped).map_err(|it| it.to_string());
        Self { changed_at: changed_at.filter(|_| causes.is_ok()), causes: Arc::new(causes) }
    }
}
