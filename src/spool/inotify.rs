//! Reads the kernel's events for the inbox, on a thread of its own.

use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::Spool;
use super::events::{Events, WriteState};

/// Each push causes six events. With this pause, one read takes those of many.
const READ_PAUSE: Duration = Duration::from_millis(2);
const BUFFER_BYTES: usize = 32 << 10;

/// Watches until it is dropped, or the folder is deleted.
pub(super) struct Inotify {
    queue: Arc<OwnedFd>,
    watch: i32,
    reader: JoinHandle<()>,
}

impl Inotify {
    pub fn start(spool: Arc<Spool>) -> io::Result<Self> {
        let queue = Arc::new(inotify::init(CreateFlags::CLOEXEC)?);
        let wanted = WatchFlags::CREATE
            | WatchFlags::MODIFY
            | WatchFlags::CLOSE_WRITE
            | WatchFlags::MOVE
            | WatchFlags::DELETE;
        let (watch, shared) = (inotify::add_watch(&queue, &spool.inbox, wanted)?, queue.clone());
        let reader = thread::Builder::new().name("inotify".into()).spawn(move || {
            if let Err(error) = read(&shared, &spool.events) {
                tracing::warn!("cannot read the inbox's events, and will watch it anew: {error}");
            }
        })?;
        Ok(Self { queue, watch, reader })
    }

    pub fn has_ended(&self) -> bool {
        self.reader.is_finished()
    }
}

impl Drop for Inotify {
    fn drop(&mut self) {
        // This ends the reader. It fails only if the watch has ended already.
        let _ = inotify::remove_watch(&self.queue, self.watch);
    }
}

fn read(queue: &OwnedFd, events: &Events) -> Result<(), Errno> {
    let mut buffer = vec![MaybeUninit::uninit(); BUFFER_BYTES];
    let mut reader = inotify::Reader::new(queue, &mut buffer);
    loop {
        let event = match reader.next() {
            Err(Errno::INTR) => continue,
            event => event?,
        };
        let name = OsStr::from_bytes(event.file_name().unwrap_or_default().to_bytes());
        match event.events().difference(ReadFlags::ISDIR) {
            ReadFlags::IGNORED => return Ok(()),
            ReadFlags::CREATE => events.changed(name, Some(WriteState::Created)),
            ReadFlags::MODIFY => events.changed(name, Some(WriteState::Writing)),
            ReadFlags::CLOSE_WRITE | ReadFlags::MOVED_TO => {
                events.changed(name, Some(WriteState::Finished));
            }
            ReadFlags::DELETE | ReadFlags::MOVED_FROM => events.changed(name, None),
            _ => events.lost(),
        }
        if reader.is_buffer_empty() {
            thread::sleep(READ_PAUSE);
        }
    }
}
