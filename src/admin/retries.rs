//! The console's latest retries, so that a page can follow the files of one.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::spool::Retry;

const MAX_RETRIES: usize = 100;
/// About 40 MB. The latest retry is kept whatever its size.
const MAX_FILES: usize = 300_000;

/// The latest first.
#[derive(Default)]
pub(super) struct Retries(Mutex<VecDeque<Kept>>);

struct Kept {
    id: u64,
    files: usize,
    retry: Arc<Mutex<Retry>>,
}

impl Retries {
    /// The id is random, so that a page from before a restart follows no other retry.
    pub fn add(&self, retry: Retry) -> u64 {
        let (id, files) = (fastrand::u64(..), retry.fates().len());
        let (mut kept, mut total) = (self.0.lock(), files);
        kept.truncate(MAX_RETRIES - 1);
        kept.retain(|it| {
            total += it.files;
            total <= MAX_FILES
        });
        kept.push_front(Kept { id, files, retry: Arc::new(Mutex::new(retry)) });
        id
    }

    pub fn get(&self, id: u64) -> Option<Arc<Mutex<Retry>>> {
        self.0.lock().iter().find(|it| it.id == id).map(|it| it.retry.clone())
    }
}
