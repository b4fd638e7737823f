//! Plays pushes to a receiver at a chosen pace, and sends each again until it is acknowledged.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Push;
use crate::sender::{self, SendError, Sender};

/// With exponential backoff, these span six seconds: enough for a receiver to restart.
const MAX_ATTEMPTS: u32 = 7;

#[derive(Debug, Clone, Copy)]
pub struct Pace {
    /// How many times faster than the match day's clock. `None` is as fast as the receiver answers.
    pub speed: Option<f64>,
    pub connections: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct Sent {
    /// The pushes that were acknowledged.
    pub pushes: u64,
    pub bytes: u64,
    /// The attempts that had to be made again.
    pub resent: u64,
    pub elapsed: Duration,
}

/// A receiver is named by its origin alone, since the rest of its URL may hold a token.
#[derive(Debug, thiserror::Error)]
pub enum SimulateError {
    #[error("the receiver's address is not an HTTP URL. Give one such as http://127.0.0.1:8080/")]
    NotAUrl,
    #[error(
        "{origin} refused a push: {cause}. Check the URL and its token against the receiver's [push] settings"
    )]
    Refused { origin: String, cause: String },
    #[error(
        "{origin} did not acknowledge a push in {MAX_ATTEMPTS} attempts: {cause}. Check that a receiver is running there, and read its log"
    )]
    Unacknowledged { origin: String, cause: String },
    #[error("cannot write {}: {source}. Give --output a new or empty folder that you may write to", path.display())]
    Unwritable { path: PathBuf, source: std::io::Error },
}

/// Blocks until every push is acknowledged, one is given up, or `stop` is cancelled.
pub fn send(
    url: &str,
    pushes: impl Iterator<Item = Push>,
    pace: &Pace,
    stop: &CancellationToken,
    on_sent: impl Fn() + Sync,
) -> Result<Sent, SimulateError> {
    let sender = Sender::new(url, pace.connections).ok_or(SimulateError::NotAUrl)?;
    let (stop, [acknowledged, bytes, resent]) = (stop.child_token(), Default::default());
    let run = Run { sender, stop, failure: Mutex::default(), acknowledged, bytes, resent };
    let started = Instant::now();
    std::thread::scope(|scope| {
        let (queue, queued) = sync_channel(0);
        // Only the worker threads hold the receiver, so sending fails once they have all ended.
        let queued = Arc::new(Mutex::new(queued));
        for queued in std::iter::repeat_n(queued, pace.connections.max(1)) {
            let (run, on_sent) = (&run, &on_sent);
            scope.spawn(move || run.run_worker(&queued, on_sent));
        }
        for push in pushes {
            let delay = sender::delay(push.at, pace.speed, started);
            if !sender::wait(delay, &run.stop) || queue.send(push).is_err() {
                break;
            }
        }
    });
    let sent = Sent {
        pushes: run.acknowledged.into_inner(),
        bytes: run.bytes.into_inner(),
        resent: run.resent.into_inner(),
        elapsed: started.elapsed(),
    };
    run.failure.into_inner().map_or(Ok(sent), Err)
}

/// What the sending threads share.
struct Run {
    sender: Sender,
    stop: CancellationToken,
    failure: Mutex<Option<SimulateError>>,
    acknowledged: AtomicU64,
    bytes: AtomicU64,
    resent: AtomicU64,
}

impl Run {
    fn run_worker(&self, queued: &Mutex<Receiver<Push>>, on_sent: &impl Fn()) {
        for push in std::iter::from_fn(|| queued.lock().recv().ok()) {
            match self.deliver(&push.xml) {
                Ok(true) => on_sent(),
                Ok(false) => return,
                Err(failure) => {
                    self.failure.lock().get_or_insert(failure);
                    return self.stop.cancel();
                }
            }
        }
    }

    /// False if told to stop before the push was acknowledged.
    fn deliver(&self, xml: &str) -> Result<bool, SimulateError> {
        let (origin, size, mut attempt) = (|| self.sender.origin(), xml.len() as u64, 1);
        while let Err(error) = self.sender.post(xml.as_bytes(), size) {
            let SendError::Unavailable { cause, .. } = error else {
                return Err(SimulateError::Refused { origin: origin(), cause: error.to_string() });
            };
            if attempt == MAX_ATTEMPTS {
                return Err(SimulateError::Unacknowledged { origin: origin(), cause });
            }
            if !sender::wait(sender::BACKOFF.pause_after(attempt), &self.stop) {
                return Ok(false);
            }
            attempt += 1;
            self.resent.fetch_add(1, Ordering::Relaxed);
        }
        self.acknowledged.fetch_add(1, Ordering::Relaxed);
        self.bytes.fetch_add(size, Ordering::Relaxed);
        Ok(true)
    }
}
