//! The folders: the inbox, `Parsed/` and `Error/`.
//!
//! Invariants:
//! - A push gets its name only once its bytes are durable, so a named push is whole.
//! - No move overwrites a file, and at every moment a moving file is in at least one folder.
//! - A file in `Error/` has had its reason since before it got there.
//!
//! Calls block, unless they are `async`.

mod archive;
mod durable;
mod error;
mod inbox;
mod names;
mod notices;
mod rejects;
mod scan;
mod store;
#[cfg(test)]
mod tests;
mod walk;
mod watch;

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

pub use archive::{ArchivedFile, Day, Moved};
pub use durable::write_atomically;
use error::Doing;
pub use error::SpoolError;
pub use inbox::{Fingerprint, InboxFile};
pub use rejects::ErrorFile;
pub use store::{GZIP_MAGIC, Upload};
pub use walk::feed_files_in;
pub use watch::{Change, Watch};

use crate::config::Config;

#[derive(Debug)]
pub struct Spool {
    data: PathBuf,
    inbox: PathBuf,
    parsed: PathBuf,
    error: PathBuf,
    /// Folders that have received files since the last [`Spool::sync_moves`].
    unsynced: Mutex<BTreeSet<PathBuf>>,
    store: store::Store,
    notices: notices::Notices,
}

/// Proof of being the inbox's only daemon, until dropped.
#[derive(Debug)]
pub struct SpoolLock(File);

impl Drop for SpoolLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// The inbox's disk, in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub struct Disk {
    pub free: u64,
    pub total: u64,
}

impl Spool {
    pub fn open(config: &Config) -> Result<Self, SpoolError> {
        let create = |folder: &Path| {
            let folder = std::path::absolute(folder).doing("find", folder)?;
            durable::create_folder(&folder)?;
            folder.canonicalize().doing("find", &folder)
        };
        let data = create(&config.data_dir)?;
        let inbox = create(&config.inbox_dir())?;
        let parsed = create(&config.parsed_dir())?;
        let error = create(&config.error_dir())?;
        if inbox == parsed || inbox == error {
            return Err(SpoolError::SharedFolder { path: inbox });
        }
        if parsed == error {
            return Err(SpoolError::SharedFolder { path: parsed });
        }
        let (unsynced, store, notices) = Default::default();
        Ok(Self { data, inbox, parsed, error, unsynced, store, notices })
    }

    /// Claims the inbox for this daemon, and clears the uploads that an earlier one left unfinished.
    pub fn lock(&self) -> Result<SpoolLock, SpoolError> {
        // The folder itself is locked, so there is no lock file for anyone to tidy away.
        let folder = File::open(&self.inbox).doing("open", &self.inbox)?;
        folder.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => SpoolError::Locked { path: self.inbox.clone() },
            TryLockError::Error(source) => SpoolError::io("lock", &self.inbox, source),
        })?;
        let lock = SpoolLock(folder);
        self.resume_storing()?;
        Ok(lock)
    }

    /// A random name for this data folder, the same for as long as the folder lasts.
    pub fn node_id(&self) -> Result<String, SpoolError> {
        let path = self.data.join("node-id");
        if !path.exists() {
            let mut draft = durable::draft_in(&self.data)?;
            writeln!(draft, "{:016x}", fastrand::u64(..)).doing("write", &path)?;
            draft.as_file().sync_all().doing("write", &path)?;
            match draft.persist_noclobber(&path) {
                Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(SpoolError::io("create", &path, lost.error));
                }
                _ => durable::sync_folder(&self.data)?,
            }
        }
        let text = fs::read_to_string(&path).doing("read", &path)?;
        let id = text.trim_start_matches('\u{feff}').trim();
        if !(1..=32).contains(&id.len()) || !id.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(SpoolError::NodeId { path });
        }
        Ok(id.to_owned())
    }

    pub fn disk(&self) -> Result<Disk, SpoolError> {
        let disk = rustix::fs::statvfs(&self.inbox).doing("measure the disk of", &self.inbox)?;
        let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
        Ok(Disk { free: bytes(disk.f_bavail), total: bytes(disk.f_blocks) })
    }

    /// Fails if this process may not create files in the inbox.
    pub fn check_inbox_writable(&self) -> Result<(), SpoolError> {
        use rustix::fs::Access;
        rustix::fs::access(&self.inbox, Access::WRITE_OK | Access::EXEC_OK)
            .doing("write to", &self.inbox)
    }
}
