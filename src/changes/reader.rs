//! One request's way through the log: from the tail's window if possible, else from the database.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::{Instant, timeout_at};

use super::tail::Window;
use super::{After, Cursor, Filter, Limits, Page, ReadError, Tail};

pub struct LogReader {
    tail: Arc<Tail>,
    window: watch::Receiver<Result<Window, ReadError>>,
    after: After,
    filter: Filter,
    _permit: OwnedSemaphorePermit,
}

impl LogReader {
    /// Its first page has all that was committed before this call.
    pub async fn open(tail: &Arc<Tail>, after: After, filter: Filter) -> Result<Self, ReadError> {
        let permit = Arc::clone(&tail.readers).try_acquire_owned();
        let _permit = permit.map_err(|_| ReadError::Busy(tail.app.config.admin.max_readers))?;
        tail.app.metrics.change_readers.inc();
        let window = tail.window.subscribe();
        let mut reader = Self { tail: Arc::clone(tail), window, after, filter, _permit };
        let opened_at = std::time::Instant::now();
        tail.refresh().await;
        if after == After::Now {
            let end = reader.window.borrow().as_ref().ok().map(Window::end);
            reader.after = end.map_or(After::Then(opened_at), After::Cursor);
        }
        Ok(reader)
    }

    /// How far the log has been scanned. `None` until `start` or `now` has been looked up.
    pub fn position(&self) -> Option<Cursor> {
        if let After::Cursor(cursor) = self.after { Some(cursor) } else { None }
    }

    /// Looks up `start` or `now`, without reading any entry.
    pub async fn locate(&mut self) -> Result<(), ReadError> {
        self.window.borrow().as_ref().map_err(Clone::clone)?;
        if self.position().is_none() {
            self.after = After::Cursor(self.read(Limits { entries: 0, bytes: 0 }).await?.next);
        }
        Ok(())
    }

    pub fn is_stopped(&self) -> bool {
        self.tail.stopped.is_cancelled()
    }

    /// Returns as soon as there are entries, and with none at `deadline` or when the daemon stops.
    /// After [`ReadError::Missed`], the reader goes on from the end of the log.
    pub async fn page(&mut self, limits: Limits, deadline: Instant) -> Result<Page, ReadError> {
        loop {
            let page = self.read(limits).await.inspect_err(|error| {
                if let ReadError::Missed(missed) = error {
                    self.after = After::Cursor(missed.next);
                }
            })?;
            self.after = After::Cursor(page.next);
            if !page.entries.is_empty() || Instant::now() >= deadline {
                return Ok(page);
            }
            if !page.has_more() {
                let changed = self.tail.stopped.run_until_cancelled(self.window.changed());
                if !matches!(timeout_at(deadline, changed).await, Ok(Some(_))) {
                    return Ok(page);
                }
            }
        }
    }

    async fn read(&mut self, limits: Limits) -> Result<Page, ReadError> {
        let position = self.position();
        let recent = {
            let window = self.window.borrow_and_update();
            let window = window.as_ref().map_err(Clone::clone)?;
            position.and_then(|cursor| window.page(cursor, &self.filter, limits))
        };
        if let Some(page) = recent {
            return Ok(page);
        }
        // Waiting for one's turn can take long. Only the tail can tell that from an outage.
        let mut window = self.window.clone();
        let outage = async {
            let failed = window.wait_for(Result::is_err).await.ok()?;
            failed.as_ref().err().cloned()
        };
        // Boxed, so that the readers which only wait stay small.
        let page = Box::pin(self.tail.log.page(self.after, &self.filter, limits));
        tokio::select! {
            page = page => page,
            Some(error) = outage => Err(error),
        }
    }
}

impl Drop for LogReader {
    fn drop(&mut self) {
        self.tail.app.metrics.change_readers.dec();
    }
}
