//! Makes pushes durable.
//!
//! Invariants:
//! - Bytes are synced under a hidden name, and only then renamed: a named push is whole.
//! - Naming, renaming and announcing happen under one lock, so pushes appear in name order.
//! - `commit` returns after a folder sync that *began* after its rename. Pushes that are renamed
//!   while one sync runs share the next; a lone push starts its own at once.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use parking_lot::{Condvar, Mutex, MutexGuard};
use tempfile::NamedTempFile;

use super::arrival::MICROSECOND;
use super::durable::{self, UPLOAD_PREFIX};
use super::error::ignore_not_found;
use super::{InboxFile, IoContext, Spool, SpoolError, names};
use crate::feed::GZIP_MAGIC;

/// Most pushes fit, and so need only one call on a blocking thread. The buffer is small
/// because hundreds of uploads may each hold one.
const BUFFER_BYTES: usize = 64 * 1024;
/// A waiting push dated further ahead than this is ignored when new pushes are named.
const MAX_CLOCK_ERROR: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Default)]
pub(super) struct UploadState {
    /// The time in the newest name.
    newest: Mutex<Timestamp>,
    syncs: Mutex<FolderSyncs>,
    sync_ended: Condvar,
}

/// Counts the syncs of the inbox folder, of which one runs at a time.
#[derive(Debug, Default)]
struct FolderSyncs {
    begun: u64,
    ended: u64,
    last_failed: u64,
}

/// A push on its way to the inbox. Dropping it leaves nothing behind.
#[derive(Debug)]
pub struct Upload {
    spool: Arc<Spool>,
    temp_file: Option<NamedTempFile>,
    buffer: Vec<u8>,
    magic: [u8; 2],
    size: u64,
}

impl Upload {
    pub fn new(spool: Arc<Spool>) -> Self {
        Self { spool, temp_file: None, buffer: Vec::new(), magic: [0; 2], size: 0 }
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
        if self.buffer.len() >= BUFFER_BYTES {
            self.temp_file = Some(self.flush(|_, temp_file| Ok(temp_file)).await?);
        }
        Ok(())
    }

    /// Runs `read` on a blocking thread, with the path of what has been written so far.
    pub async fn read<T: Send + 'static>(
        &mut self,
        read: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, SpoolError> {
        let reading = self.flush(|_, temp_file| {
            read(temp_file.path())
                .context("read", temp_file.path())
                .map(|result| (temp_file, result))
        });
        let (temp_file, result) = reading.await?;
        self.temp_file = Some(temp_file);
        Ok(result)
    }

    /// Like [`Upload::commit`], but into `Error/`: for a fault that cannot be seen without the
    /// request.
    pub async fn reject(mut self, reason: String) -> Result<InboxFile, SpoolError> {
        let gzip = self.magic == GZIP_MAGIC;
        self.flush(move |spool, temp_file| spool.publish_rejected(&temp_file, gzip, &reason)).await
    }

    /// Returns once the push would survive a power cut.
    pub async fn commit(mut self) -> Result<InboxFile, SpoolError> {
        let gzip = self.magic == GZIP_MAGIC;
        self.flush(move |spool, temp_file| spool.publish(temp_file, gzip)).await
    }

    /// Writes the buffer out, and runs `then` on the same blocking thread.
    async fn flush<T: Send + 'static>(
        &mut self,
        then: impl FnOnce(&Spool, NamedTempFile) -> Result<T, SpoolError> + Send + 'static,
    ) -> Result<T, SpoolError> {
        let (spool, temp_file) = (self.spool.clone(), self.temp_file.take());
        let bytes = std::mem::take(&mut self.buffer);
        let work = tokio::task::spawn_blocking(move || {
            let create = || durable::hidden_file(&spool.inbox, UPLOAD_PREFIX);
            let mut temp_file = temp_file.map_or_else(|| spool.with_inbox(create), Ok)?;
            temp_file.as_file_mut().write_all(&bytes).context("store a push in", &spool.inbox)?;
            then(&spool, temp_file)
        });
        work.await.context("store a push in", &self.spool.inbox)?
    }
}

/// The time for the next push's name.
fn next_push_time(spool: &Spool, newest: &mut Timestamp) -> Timestamp {
    let next = spool.next_arrival(*newest).as_microsecond();
    *newest = Timestamp::from_microsecond(next).unwrap_or(Timestamp::MAX);
    *newest
}

impl Spool {
    /// Fixes the arrival of a file that is being queued behind one that came at `previous`. That is
    /// now, unless a later push already waits, which the file must not overtake.
    pub fn take(&self, file: &mut InboxFile, previous: Timestamp) {
        let mut newest = self.uploads.newest.lock();
        file.arrived = match file.arrived.max(previous + MICROSECOND) {
            earliest if earliest < *newest => earliest,
            _ => next_push_time(self, &mut newest).max(previous + MICROSECOND),
        };
    }

    /// Removes unfinished uploads, and makes new names sort after the waiting ones.
    pub(super) fn recover_uploads(&self) -> Result<(), SpoolError> {
        let horizon = Timestamp::now() + MAX_CLOCK_ERROR;
        let mut newest = self.uploads.newest.lock();
        for entry in fs::read_dir(&self.inbox).context("list", &self.inbox)? {
            let entry = entry.context("list", &self.inbox)?;
            let name = names::escaped(&entry.file_name());
            if name.starts_with(UPLOAD_PREFIX) {
                ignore_not_found(fs::remove_file(entry.path()).context("delete", &entry.path()))?;
            } else if let Some(arrived) = names::push_time(&name).filter(|time| *time < horizon) {
                *newest = arrived.max(*newest);
            }
        }
        Ok(())
    }

    fn publish(&self, temp_file: NamedTempFile, gzip: bool) -> Result<InboxFile, SpoolError> {
        temp_file.as_file().sync_all().context("store a push in", &self.inbox)?;
        let mut temp_file = temp_file.into_temp_path();
        let mut newest = self.uploads.newest.lock();
        let file = loop {
            let name = names::push_name(next_push_time(self, &mut newest), gzip);
            match durable::rename_no_replace(&temp_file, &self.inbox_path(&name)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
                renamed => renamed.context("store a push in", &self.inbox)?,
            }
            break InboxFile { name, arrived: *newest };
        };
        temp_file.disable_cleanup(true);
        self.events.arrived(&file.name);
        drop(newest);
        self.flood.count_push(Instant::now());
        self.group_sync_inbox().map(|()| file)
    }

    fn publish_rejected(
        &self,
        temp_file: &NamedTempFile,
        gzip: bool,
        reason: &str,
    ) -> Result<InboxFile, SpoolError> {
        temp_file.as_file().sync_all().context("store a push in", &self.inbox)?;
        durable::create_folder(&self.error)?;
        let arrived = next_push_time(self, &mut self.uploads.newest.lock());
        let name = names::push_name(arrived, gzip);
        let reason_path = self.error.join(format!("{name}{}", names::REASON_SUFFIX));
        durable::write_atomically(&reason_path, reason.as_bytes())?;
        durable::move_file(temp_file.path(), &self.error, std::iter::once(name.clone()))?;
        durable::sync_folder(&self.error).map(|()| InboxFile { name, arrived })
    }

    fn group_sync_inbox(&self) -> Result<(), SpoolError> {
        let mut syncs = self.uploads.syncs.lock();
        let needed = syncs.begun + 1;
        while syncs.ended < needed {
            if syncs.begun > syncs.ended {
                self.uploads.sync_ended.wait(&mut syncs);
                continue;
            }
            syncs.begun += 1;
            let synced = MutexGuard::unlocked(&mut syncs, || durable::sync_folder(&self.inbox));
            syncs.ended += 1;
            self.uploads.sync_ended.notify_all();
            return synced.inspect_err(|_| syncs.last_failed = needed);
        }
        // Syncing again proves nothing: the kernel reports a failure once, and drops the data.
        if syncs.last_failed >= needed {
            return Err(SpoolError::io("sync", &self.inbox, io::Error::other("the disk failed")));
        }
        Ok(())
    }
}
