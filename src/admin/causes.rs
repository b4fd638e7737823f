//! Keeps the index of `Error/` up to date, so that a page waits only for the latest changes.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use crate::ingest::errors::{Group, Index};
use crate::spool::{Spool, SpoolError};
use crate::util::task::blocking;

/// The kernel queues the events of some 3,000 files. After more, the whole folder is read again.
const INTERVAL: Duration = Duration::from_secs(1);

pub(super) type Groups = Result<Arc<[Group]>, SpoolError>;

#[derive(Clone)]
pub struct Causes {
    spool: Arc<Spool>,
    index: Arc<Mutex<Index>>,
}

impl Causes {
    pub(super) fn new(spool: &Arc<Spool>) -> Self {
        Self { spool: Arc::clone(spool), index: Arc::default() }
    }

    pub(super) async fn groups(&self) -> Groups {
        self.with_index(Index::groups).await
    }

    /// Never returns.
    pub async fn keep_up(&self) {
        loop {
            // The status reports a folder that cannot be listed.
            if let Err(error) = self.with_index(Index::keep_up).await {
                tracing::debug!("cannot index Error/: {error}");
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }

    async fn with_index<T: Send + 'static>(&self, work: fn(&mut Index, &Spool) -> T) -> T {
        let (mut index, spool) = (Arc::clone(&self.index).lock_owned().await, self.spool.clone());
        blocking(move || work(&mut index, &spool)).await
    }
}
