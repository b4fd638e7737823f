//! A lock on `Parsed/` that keeps retention from changing it while any process reads it.
//! Readers share it for as long as they run. Retention takes it briefly, and never waits.

use std::fs::{File, TryLockError};

use super::{Day, IoContext, Spool, SpoolError};
use crate::util::task::blocking;

/// While a reader has one, no file in `Parsed/` is renamed or deleted.
pub struct ParsedLock(Option<File>);

impl ParsedLock {
    /// For a reader. If the folder cannot be locked, retention cannot lock it either.
    pub async fn shared(spool: &Spool) -> Self {
        let parsed = spool.day_folder(Day::Undated);
        let lock = || File::open(parsed).ok().filter(|folder| folder.lock_shared().is_ok());
        Self(blocking(lock).await)
    }

    /// Whether a command holds the lock. Retention's own lock does not count.
    pub fn has_reader(spool: &Spool) -> bool {
        let is_taken = matches!(Self::exclusive(spool), Ok(None));
        is_taken && {
            let probe = Self(File::open(spool.day_folder(Day::Undated)).ok());
            probe.0.as_ref().is_some_and(|folder| folder.try_lock_shared().is_ok())
        }
    }

    /// For retention. `None` while there is a reader.
    pub fn exclusive(spool: &Spool) -> Result<Option<Self>, SpoolError> {
        let parsed = spool.day_folder(Day::Undated);
        let folder = File::open(&parsed).context("open", &parsed)?;
        match folder.try_lock() {
            Ok(()) => Ok(Some(Self(Some(folder)))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).context("lock", &parsed),
        }
    }
}

impl Drop for ParsedLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started shares the descriptor.
        let _ = self.0.as_ref().map(File::unlock);
    }
}
