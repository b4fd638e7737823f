//! Follows the log for all of a daemon's readers, and keeps its newest entries in memory.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Notify, Semaphore, watch};
use tokio_util::sync::CancellationToken;

use super::{After, Cursor, Entry, Filter, Limits, Log, Page, ReadError};
use crate::app::App;
use crate::db::DbError;

/// The daemon's own commits wake the tail at once. This is for those of other nodes and commands.
const POLL: Duration = Duration::from_millis(100);
/// About one full batch.
const WINDOW_BYTES: usize = 8 << 20;
/// A tail that is further behind skips to the end, as the window would not hold what lies between.
const MAX_BEHIND: i64 = 20_000;
/// Readers are told of an outage after this long, well before `database.timeout`.
const READ_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Tail {
    /// For readers behind the window. The tail has its own connection, so they cannot delay it.
    pub log: Log,
    pub(super) app: App,
    pub(super) window: watch::Sender<Result<Window, ReadError>>,
    /// A permit for each reader.
    pub(super) readers: Arc<Semaphore>,
    pub(super) stopped: CancellationToken,
    /// When the last finished read began.
    read_at: watch::Sender<Instant>,
    asked: Notify,
}

/// The entries from `from` to the end of the log, without gaps.
pub(super) struct Window {
    from: Cursor,
    entries: VecDeque<Arc<Entry>>,
    bytes: usize,
}

impl Tail {
    pub fn new(app: &App) -> Arc<Self> {
        Arc::new(Self {
            log: Log::new(&app.database),
            app: app.clone(),
            window: watch::Sender::new(Err(ReadError::NotReady)),
            readers: Semaphore::new(app.config.admin.max_readers.min(Semaphore::MAX_PERMITS))
                .into(),
            stopped: CancellationToken::new(),
            read_at: watch::Sender::new(Instant::now()),
            asked: Notify::new(),
        })
    }

    /// Reads the database only while there are readers.
    pub async fn run(&self, stop: &CancellationToken) {
        let (log, _ends_readers) = (Log::new(&self.app.database), self.stopped.drop_guard_ref());
        let follow = async {
            loop {
                let has_readers = self.window.receiver_count() > 0;
                tokio::select! {
                    () = self.asked.notified() => {}
                    () = self.app.committed.notified(), if has_readers => {}
                    () = tokio::time::sleep(POLL), if has_readers => {}
                }
                let started = Instant::now();
                let read = tokio::time::timeout(READ_TIMEOUT, self.catch_up(&log)).await;
                if let Err(error) = read.unwrap_or(Err(DbError::silent_for(READ_TIMEOUT).into())) {
                    self.window.send_modify(|window| *window = Err(self.explained(error)));
                }
                self.read_at.send_replace(started);
            }
        };
        stop.run_until_cancelled(follow).await;
    }

    /// Waits until the window has all that was committed before this call. Concurrent callers share
    /// a read, but never one that began before they asked.
    pub(super) async fn refresh(&self) {
        let (asked_at, mut read_at) = (Instant::now(), self.read_at.subscribe());
        self.asked.notify_one();
        self.stopped.run_until_cancelled(read_at.wait_for(|at| *at >= asked_at)).await;
    }

    async fn catch_up(&self, log: &Log) -> Result<(), ReadError> {
        let (all, limits) = (Filter::default(), Limits { entries: usize::MAX, bytes: usize::MAX });
        loop {
            let end = self.window.borrow().as_ref().ok().map(Window::end);
            let page = match log.page(end.map_or(After::Now, After::Cursor), &all, limits).await {
                // Each reader finds out for itself what it has missed.
                Err(ReadError::Missed(missed)) => {
                    self.skip_to(missed.next);
                    return Ok(());
                }
                page => page?,
            };
            if end.is_none() || page.head.seq - page.next.seq > MAX_BEHIND {
                self.skip_to(page.head);
                return Ok(());
            }
            self.window.send_if_modified(|window| {
                window.iter_mut().for_each(|window| window.extend(&page));
                !page.entries.is_empty()
            });
            if !page.has_more() {
                return Ok(());
            }
        }
    }

    fn skip_to(&self, from: Cursor) {
        self.window.send_modify(|it| *it = Ok(Window { from, entries: VecDeque::new(), bytes: 0 }));
    }

    /// A daemon that asks for the log turns it on as soon as it reaches the database.
    fn explained(&self, error: ReadError) -> ReadError {
        match error {
            ReadError::Off if self.app.config.changes.is_some() => ReadError::NotReady,
            error => error,
        }
    }
}

impl Window {
    pub fn end(&self) -> Cursor {
        self.entries.back().map_or(self.from, |entry| entry.cursor)
    }

    /// `None` if the window does not have the cursor.
    pub fn page(&self, after: Cursor, filter: &Filter, limits: Limits) -> Option<Page> {
        let passed = usize::try_from(after.seq - self.from.seq).ok()?;
        let found = match passed.checked_sub(1) {
            Some(last) => self.entries.get(last)?.cursor,
            None => self.from,
        };
        if found != after {
            return None;
        }
        let mut page = Page::empty(after, self.from.seq, self.end());
        for entry in self.entries.range(passed..) {
            if page.is_full(limits) {
                break;
            }
            page.scan(entry, filter);
        }
        Some(page)
    }

    fn extend(&mut self, page: &Page) {
        self.bytes += page.entries.iter().map(|entry| entry.weight()).sum::<usize>();
        self.entries.extend(page.entries.iter().cloned());
        while (self.bytes > WINDOW_BYTES || self.from.seq < page.floor)
            && let Some(oldest) = self.entries.pop_front()
        {
            (self.from, self.bytes) = (oldest.cursor, self.bytes - oldest.weight());
        }
    }
}
