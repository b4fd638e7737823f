//! Makes pushes durable.
//!
//! Invariants:
//! - Bytes are synced under a hidden name, and only then renamed: a named push is whole.
//! - Naming, renaming and announcing happen under one lock, so pushes appear in name order.
//! - `commit` returns after a folder sync that *began* after its rename. Pushes that are renamed
//!   while one sync runs share the next; a lone push starts its own at once.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use parking_lot::{Condvar, Mutex, MutexGuard};
use tempfile::NamedTempFile;

use super::durable::{self, UPLOAD_PREFIX};
use super::error::if_present;
use super::{Doing, InboxFile, Spool, SpoolError, names};

/// Most pushes fit, and so reach the disk in one visit to a blocking thread. It is small
/// because hundreds of uploads may each hold one.
const BUFFER: usize = 64 * 1024;
/// A waiting name further ahead than any clock's error must not drag new names into the future.
const CLOCK_ERROR: SignedDuration = SignedDuration::from_hours(24);
pub const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(Debug, Default)]
pub(super) struct Store {
    /// The time in the newest name.
    newest: Mutex<Timestamp>,
    rounds: Mutex<Rounds>,
    round_ended: Condvar,
}

/// Counts the syncs of the inbox folder, of which one runs at a time.
#[derive(Debug, Default)]
struct Rounds {
    begun: u64,
    ended: u64,
    last_failed: u64,
}

/// A push on its way to the inbox. Dropping it leaves nothing behind.
#[derive(Debug)]
pub struct Upload {
    spool: Arc<Spool>,
    draft: Option<NamedTempFile>,
    buffer: Vec<u8>,
    magic: [u8; 2],
    size: u64,
}

impl Upload {
    pub fn new(spool: Arc<Spool>) -> Self {
        Self { spool, draft: None, buffer: Vec::new(), magic: [0; 2], size: 0 }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub async fn write(&mut self, bytes: &[u8]) -> Result<(), SpoolError> {
        for (slot, byte) in self.magic.iter_mut().skip(self.size.min(2) as usize).zip(bytes) {
            *slot = *byte;
        }
        self.size += bytes.len() as u64;
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= BUFFER {
            self.draft = Some(self.flush(|_, draft| Ok(draft)).await?);
        }
        Ok(())
    }

    /// Returns once the push would survive a power cut.
    pub async fn commit(mut self) -> Result<InboxFile, SpoolError> {
        let gzip = self.magic == GZIP_MAGIC;
        self.flush(move |spool, draft| spool.publish(draft, gzip)).await
    }

    /// Writes the buffer out, and runs `then` on the same blocking thread.
    async fn flush<T: Send + 'static>(
        &mut self,
        then: impl FnOnce(&Spool, NamedTempFile) -> Result<T, SpoolError> + Send + 'static,
    ) -> Result<T, SpoolError> {
        let (spool, draft) = (self.spool.clone(), self.draft.take());
        let bytes = std::mem::take(&mut self.buffer);
        let work = tokio::task::spawn_blocking(move || {
            let create = || durable::hidden_file(&spool.inbox, UPLOAD_PREFIX);
            let mut draft = draft.map_or_else(create, Ok)?;
            draft.as_file_mut().write_all(&bytes).doing("store a push in", &spool.inbox)?;
            then(&spool, draft)
        });
        work.await.doing("store a push in", &self.spool.inbox)?
    }
}

impl Spool {
    /// Removes unfinished uploads, and makes new names sort after the waiting ones.
    pub(super) fn resume_storing(&self) -> Result<(), SpoolError> {
        let horizon = Timestamp::now() + CLOCK_ERROR;
        let mut newest = self.store.newest.lock();
        for entry in fs::read_dir(&self.inbox).doing("list", &self.inbox)? {
            let entry = entry.doing("list", &self.inbox)?;
            let name = names::spelled(&entry.file_name());
            if name.starts_with(UPLOAD_PREFIX) {
                if_present(fs::remove_file(entry.path()).doing("delete", &entry.path()))?;
            } else if let Some(arrived) = names::push_time(&name).filter(|it| *it < horizon) {
                *newest = arrived.max(*newest);
            }
        }
        Ok(())
    }

    fn publish(&self, draft: NamedTempFile, gzip: bool) -> Result<InboxFile, SpoolError> {
        draft.as_file().sync_all().doing("store a push in", &self.inbox)?;
        let mut draft = draft.into_temp_path();
        let mut newest = self.store.newest.lock();
        let file = loop {
            let next = Timestamp::now().as_microsecond().max(newest.as_microsecond() + 1);
            *newest = Timestamp::from_microsecond(next).unwrap_or(Timestamp::MAX);
            let name = names::of_push(*newest, gzip);
            match durable::rename_new(&draft, &self.inbox_path(&name)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                renamed => renamed.doing("store a push in", &self.inbox)?,
            }
            break InboxFile { name, arrived: *newest };
        };
        draft.disable_cleanup(true);
        self.notices.arrived(&file.name);
        drop(newest);
        self.share_folder_sync().map(|()| file)
    }

    fn share_folder_sync(&self) -> Result<(), SpoolError> {
        let mut rounds = self.store.rounds.lock();
        let needed = rounds.begun + 1;
        while rounds.ended < needed {
            if rounds.begun > rounds.ended {
                self.store.round_ended.wait(&mut rounds);
                continue;
            }
            rounds.begun += 1;
            let synced = MutexGuard::unlocked(&mut rounds, || durable::sync_folder(&self.inbox));
            rounds.ended += 1;
            self.store.round_ended.notify_all();
            return synced.inspect_err(|_| rounds.last_failed = needed);
        }
        // Syncing again proves nothing: the kernel reports a failure once, and drops the data.
        if rounds.last_failed >= needed {
            return Err(SpoolError::io("sync", &self.inbox, io::Error::other("the disk failed")));
        }
        Ok(())
    }
}
