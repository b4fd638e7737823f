//! Posts pushes as the provider does: a multipart field named `xml`, sent again until acknowledged.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use url::{Host, Url};

use super::Push;
use crate::util::text::{printable, shortened};

/// With exponential backoff, these span six seconds: enough for a receiver to restart.
const MAX_ATTEMPTS: u32 = 7;
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
/// A receiver acknowledges at once, so one that takes this long is stuck.
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
/// How soon a waiting sender notices that it should stop.
const STOP_POLL_INTERVAL: Duration = Duration::from_millis(25);
/// No simulated push contains this.
const BOUNDARY: &str = "feedkeeper-simulated-push";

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
    let sender = Sender::new(url, pace.connections, stop.child_token())?;
    let started = Instant::now();
    std::thread::scope(|scope| {
        let (queue, queued) = sync_channel(0);
        // Only the worker threads hold the receiver, so sending fails once they have all ended.
        let queued = Arc::new(Mutex::new(queued));
        for queued in std::iter::repeat_n(queued, pace.connections.max(1)) {
            let (sender, on_sent) = (&sender, &on_sent);
            scope.spawn(move || sender.run_worker(&queued, on_sent));
        }
        for push in pushes {
            let due = pace.speed.map_or(Duration::ZERO, |speed| {
                Duration::try_from_secs_f64(push.at.as_secs_f64() / speed).unwrap_or(Duration::MAX)
            });
            if !sender.wait(due.saturating_sub(started.elapsed())) || queue.send(push).is_err() {
                break;
            }
        }
    });
    let sent = Sent {
        pushes: sender.pushes.into_inner(),
        bytes: sender.bytes.into_inner(),
        resent: sender.resent.into_inner(),
        elapsed: started.elapsed(),
    };
    sender.failure.into_inner().map_or(Ok(sent), Err)
}

struct Sender {
    url: Url,
    agent: ureq::Agent,
    stop: CancellationToken,
    failure: Mutex<Option<SimulateError>>,
    pushes: AtomicU64,
    bytes: AtomicU64,
    resent: AtomicU64,
}

impl Sender {
    fn new(url: &str, connections: usize, stop: CancellationToken) -> Result<Self, SimulateError> {
        let url = Url::parse(url).map_err(|_| SimulateError::NotAUrl)?;
        let loopback = match (url.scheme(), url.host()) {
            ("http" | "https", Some(Host::Domain(name))) => name == "localhost",
            ("http" | "https", Some(Host::Ipv4(address))) => address.is_loopback(),
            ("http" | "https", Some(Host::Ipv6(address))) => address.is_loopback(),
            _ => return Err(SimulateError::NotAUrl),
        };
        let agent = ureq::Agent::config_builder()
            .proxy(if loopback { None } else { ureq::Proxy::try_from_env() })
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(connections)
            .max_idle_connections_per_host(connections)
            .timeout_global(Some(REPLY_TIMEOUT))
            .build()
            .new_agent();
        let [pushes, bytes, resent] = Default::default();
        Ok(Self { url, agent, stop, failure: Mutex::default(), pushes, bytes, resent })
    }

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
        let form = format!(
            "--{BOUNDARY}\r\nContent-Disposition: form-data; name=\"xml\"\r\n\r\n{xml}\r\n--{BOUNDARY}--\r\n"
        );
        let origin = || self.url.origin().ascii_serialization();
        let mut attempt = 1;
        loop {
            let cause = match self.post(&form) {
                Ok((200, reply)) if reply.contains("RECEIVED_OK") => break,
                Ok((status, reply)) => {
                    let cause = format!("status {status}, {}", self.redacted(&reply));
                    if !matches!(status, 408 | 429 | 500..) {
                        return Err(SimulateError::Refused { origin: origin(), cause });
                    }
                    cause
                }
                Err(error) => self.redacted(&error.to_string()),
            };
            if attempt == MAX_ATTEMPTS {
                return Err(SimulateError::Unacknowledged { origin: origin(), cause });
            }
            if !self.wait(FIRST_BACKOFF * (1 << (attempt - 1))) {
                return Ok(false);
            }
            attempt += 1;
            self.resent.fetch_add(1, Ordering::Relaxed);
        }
        self.pushes.fetch_add(1, Ordering::Relaxed);
        self.bytes.fetch_add(xml.len() as u64, Ordering::Relaxed);
        Ok(true)
    }

    fn post(&self, form: &str) -> Result<(u16, String), ureq::Error> {
        let mut reply = self
            .agent
            .post(self.url.as_str())
            .content_type(format!("multipart/form-data; boundary={BOUNDARY}"))
            .send(form)?;
        Ok((reply.status().as_u16(), reply.body_mut().read_to_string()?))
    }

    /// Removes the token and password from a reply or an error, either of which may quote the URL.
    fn redacted(&self, text: &str) -> String {
        let token =
            self.url.query_pairs().find(|(name, _)| name == "token").map(|(_, token)| token);
        let secrets = [self.url.query(), token.as_deref(), self.url.password()];
        let secrets = secrets.into_iter().flatten().filter(|secret| !secret.is_empty());
        let text = secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "…"));
        printable(&shortened(text.trim().trim_end_matches('.'), 200))
    }

    /// False if told to stop before the time had passed.
    fn wait(&self, time: Duration) -> bool {
        let started = Instant::now();
        while !self.stop.is_cancelled() {
            match time.saturating_sub(started.elapsed()) {
                Duration::ZERO => return true,
                left => std::thread::sleep(left.min(STOP_POLL_INTERVAL)),
            }
        }
        false
    }
}
