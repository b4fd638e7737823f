//! Keeps retention and the readers of `Parsed/` apart, across processes, by a lock on the folder.
//! Readers share it for as long as they run. Retention takes it for moments, and never waits.

use std::fs::{File, TryLockError};

use super::{Delay, failed};
use crate::app::{App, blocking};
use crate::spool::{Day, Spool};

/// While a reader has one, no file in `Parsed/` is renamed or deleted.
pub struct Hold(Option<File>);

impl Hold {
    /// For a reader. A folder that cannot be locked is one in which retention does nothing.
    pub async fn take(app: &App) -> Self {
        let parsed = app.spool.day_folder(Day::Undated);
        let lock = || File::open(parsed).ok().filter(|folder| folder.lock_shared().is_ok());
        Self(blocking(lock).await)
    }

    pub(super) fn exclusive(spool: &Spool) -> Result<Self, Delay> {
        let parsed = spool.day_folder(Day::Undated);
        let folder = File::open(&parsed).map_err(failed("open", &parsed))?;
        match folder.try_lock() {
            Ok(()) => Ok(Self(Some(folder))),
            Err(TryLockError::WouldBlock) => Err(Delay::Reader),
            Err(TryLockError::Error(error)) => Err(failed("lock", &parsed)(error).into()),
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started shares the descriptor.
        let _ = self.0.as_ref().map(File::unlock);
    }
}
