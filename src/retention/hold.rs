//! Keeps retention and the readers of `Parsed/` apart, across processes, by a lock on the folder.
//! Readers share it for as long as they run. Retention takes it for moments, and never waits.

use std::fs::File;

use crate::app::{App, blocking};
use crate::spool::Day;

/// While a reader has one, no file in `Parsed/` is renamed or deleted.
pub struct Hold(Option<File>);

impl Hold {
    /// For a reader. A folder that cannot be locked is read without.
    pub async fn take(app: &App) -> Self {
        let parsed = app.spool.day_folder(Day::Undated);
        let lock = || File::open(parsed).ok().filter(|folder| folder.lock_shared().is_ok());
        Self(blocking(lock).await)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started shares the descriptor.
        let _ = self.0.as_ref().map(File::unlock);
    }
}
