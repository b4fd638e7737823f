//! The folders: the inbox, `Parsed/` and `Error/`.
//!
//! Invariants:
//! - A push gets its name only once its bytes are durable, so a named push is whole.
//! - No move overwrites a file, and at every moment a moving file is in at least one folder.
//! - A file in `Error/` has had its reason since before it got there.
//!
//! Calls block, unless they are `async`.

mod archived;
pub mod arrival;
pub mod clock;
mod day_listing;
mod durable;
mod error;
mod error_folder;
mod error_watch;
mod events;
mod extract;
mod flood;
mod inbox;
mod incomplete;
mod members;
mod name_set;
mod names;
mod pace;
mod pack;
pub mod parsed;
pub mod parsed_lock;
pub mod period;
mod retried;
mod scan;
mod set_aside;
mod strays;
mod upload;
mod walk;
mod watch;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::config::Config;

pub use archived::ArchivedFile;
pub use day_listing::DayListing;
pub use durable::write_atomically;
pub use error::{IoContext, SpoolError};
pub use error_folder::ErrorFile;
pub use error_watch::ErrorWatch;
pub use extract::{Extractor, FileRange};
pub use flood::FLOOD_PAUSE;
pub use inbox::{Fingerprint, InboxFile};
pub use members::{Archive, for_each_member, member_label};
pub use name_set::NameSet;
pub use names::arrival_order;
pub use pace::{Pace, until_stopped};
pub use parsed::{Day, Moved};
pub use retried::{Fate, Retry};
pub use set_aside::{FailingRecord, SetAside};
pub use strays::{Strays, strays};
pub use upload::Upload;
pub use walk::list_recursively;
pub use watch::{Change, Watch};

#[derive(Debug)]
pub struct Spool {
    pub set_aside: SetAside,
    pub flood: flood::Flood,
    data: PathBuf,
    inbox: PathBuf,
    parsed: PathBuf,
    error: PathBuf,
    /// Folders that have received files since the last [`Spool::sync_moves`].
    unsynced: Mutex<BTreeSet<PathBuf>>,
    uploads: upload::UploadState,
    events: events::Events,
    incomplete: incomplete::IncompleteFiles,
    clock: clock::SteadyClock,
    max_size: u64,
}

/// An exclusive lock on a folder, released when dropped.
#[derive(Debug)]
pub struct SpoolLock(File);

impl Drop for SpoolLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// In bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub struct Disk {
    pub free: u64,
    pub total: u64,
}

impl Disk {
    fn of(folder: &Path) -> Result<Self, SpoolError> {
        let disk = rustix::fs::statvfs(folder).context("measure the disk of", folder)?;
        let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
        Ok(Self { free: bytes(disk.f_bavail), total: bytes(disk.f_blocks) })
    }
}

impl Spool {
    /// Pushes can be taken without `Parsed/` and `Error/`, so neither has to be usable yet.
    pub fn open(config: &Config) -> Result<Self, SpoolError> {
        let create = |folder: &Path| {
            let folder = std::path::absolute(folder).context("find", folder)?;
            durable::create_folder(&folder)?;
            folder.canonicalize().context("find", &folder)
        };
        let data = create(&config.data_dir)?;
        let inbox = create(&config.inbox_dir())?;
        let create_later = |folder: &Path| {
            create(folder).or_else(|error| {
                tracing::warn!("{error}. Until then, its files stay in the inbox");
                std::path::absolute(folder).context("find", folder)
            })
        };
        let parsed = create_later(&config.parsed_dir())?;
        let error = create_later(&config.error_dir())?;
        if inbox == parsed || inbox == error {
            return Err(SpoolError::SharedFolder { path: inbox });
        }
        if parsed == error {
            return Err(SpoolError::SharedFolder { path: parsed });
        }
        let (unsynced, uploads, events, incomplete) = Default::default();
        let clock = clock::SteadyClock::new(inbox::FOLLOW_CLOCK_AFTER);
        let max_size = config.push.max_size.as_u64();
        Ok(Self {
            set_aside: SetAside::default(),
            flood: flood::Flood::default(),
            data,
            inbox,
            parsed,
            error,
            unsynced,
            uploads,
            events,
            incomplete,
            clock,
            max_size,
        })
    }

    /// Claims the inbox for this daemon, and deletes the uploads that an earlier one left
    /// unfinished.
    pub fn lock(&self) -> Result<SpoolLock, SpoolError> {
        // The folder itself is locked, so there is no lock file for anyone to tidy away.
        let folder = File::open(&self.inbox).context("open", &self.inbox)?;
        folder.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => SpoolError::Locked { path: self.inbox.clone() },
            TryLockError::Error(source) => SpoolError::io("lock", &self.inbox, source),
        })?;
        let lock = SpoolLock(folder);
        self.recover_uploads()?;
        Ok(lock)
    }

    /// A random name for this data folder, the same for as long as the folder lasts.
    pub fn node_id(&self) -> Result<String, SpoolError> {
        let path = self.data.join("node-id");
        if !path.exists() {
            let mut temp_file = durable::temp_file_in(&self.data)?;
            writeln!(temp_file, "{:016x}", fastrand::u64(..)).context("write", &path)?;
            temp_file.as_file().sync_all().context("write", &path)?;
            match temp_file.persist_noclobber(&path) {
                Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(SpoolError::io("create", &path, failed.error));
                }
                _ => durable::sync_folder(&self.data)?,
            }
        }
        let text = fs::read_to_string(&path).context("read", &path)?;
        let id = text.trim_start_matches('\u{feff}').trim();
        if !(1..=32).contains(&id.len()) || !id.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(SpoolError::NodeId { path });
        }
        Ok(id.to_owned())
    }

    /// The inbox's disk.
    pub fn disk(&self) -> Result<Disk, SpoolError> {
        Disk::of(&self.inbox)
    }

    pub fn parsed_disk(&self) -> Result<Disk, SpoolError> {
        Disk::of(&self.parsed)
    }

    /// Makes the inbox again if someone has removed it. A missing parent may be a missing mount,
    /// under which nothing must be created.
    pub fn ensure_inbox(&self) -> Result<(), SpoolError> {
        match self.inbox.parent() {
            Some(parent) if parent.is_dir() => durable::create_folder(&self.inbox),
            _ => Ok(()),
        }
    }

    /// Runs `work`, and if that fails, again with an inbox that is sure to exist.
    pub fn with_inbox<T>(&self, work: impl Fn() -> Result<T, SpoolError>) -> Result<T, SpoolError> {
        work().or_else(|_| self.ensure_inbox().and_then(|()| work()))
    }

    pub fn sync_inbox(&self) -> Result<(), SpoolError> {
        self.ensure_inbox().and_then(|()| durable::sync_folder(&self.inbox))
    }

    /// Fails if this process may not create files in the inbox.
    pub fn check_inbox_writable(&self) -> Result<(), SpoolError> {
        use rustix::fs::Access;
        rustix::fs::access(&self.inbox, Access::WRITE_OK | Access::EXEC_OK)
            .context("write to", &self.inbox)
    }
}
