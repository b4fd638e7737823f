//! Posts a feed to a receiver as the provider does: as a multipart field named `xml`.

use std::io::{self, ErrorKind, Read};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use ureq::SendBody;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use url::{Host, Url};

use crate::util::backoff::Backoff;
use crate::util::text::{printable, shortened};

/// Names the node whose archive a push comes from, so that this node's receiver can refuse it.
pub const NODE_HEADER: &str = "feedkeeper-node";

/// A receiver that is silent for this long is stuck. A large feed may take longer in all.
const TIMEOUT: Duration = Duration::from_secs(30);
/// A larger feed waits for the receiver's consent. Otherwise a refusal could close the connection
/// in mid-upload, and look like an outage.
const ASK_FIRST_BYTES: u64 = 64 * 1024;
pub const BACKOFF: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
/// How soon a waiting sender notices that it should stop.
const STOP_POLL_INTERVAL: Duration = Duration::from_millis(25);

pub struct Sender {
    url: Url,
    agent: ureq::Agent,
    /// Sent as a Bearer token.
    pub token: Option<String>,
    /// The value of [`NODE_HEADER`].
    pub node: Option<String>,
}

/// Why a feed was not acknowledged. The text holds no secret.
#[derive(Debug, thiserror::Error)]
pub enum SendError {
    /// Another attempt may succeed.
    #[error("{0}")]
    Unavailable(String),
    /// The receiver refuses this feed, and may take others.
    #[error("{0}")]
    BadFeed(String),
    /// The URL or the token is wrong, so no feed will be taken.
    #[error("{0}")]
    Denied(String),
}

impl Sender {
    /// `None` unless `url` is an HTTP or HTTPS URL.
    pub fn new(url: &str, connections: usize) -> Option<Self> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        let loopback = match url.host()? {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        let agent = ureq::Agent::config_builder()
            .proxy(if loopback { None } else { ureq::Proxy::try_from_env() })
            .tls_config(TlsConfig::builder().root_certs(root_certificates()).build())
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(connections)
            .max_idle_connections_per_host(connections)
            .timeout_connect(Some(TIMEOUT))
            .timeout_per_write(Some(TIMEOUT))
            .timeout_per_read(Some(TIMEOUT))
            .build()
            .new_agent();
        Some(Self { url, agent, token: None, node: None })
    }

    /// It may hold a token, so show [`Sender::origin`] instead.
    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Makes one attempt to send the `size` bytes of `feed`.
    pub fn post(&self, feed: impl Read, size: u64) -> Result<(), SendError> {
        let (status, reply) = self
            .exchange(feed, size)
            .map_err(|error| SendError::Unavailable(self.redacted(&error.to_string())))?;
        let cause = || format!("status {status}, {}", self.redacted(&reply));
        match status {
            200 if reply.contains("RECEIVED_OK") => Ok(()),
            408 | 429 | 500.. => Err(SendError::Unavailable(cause())),
            400 | 413 | 415 | 422 => Err(SendError::BadFeed(cause())),
            _ => Err(SendError::Denied(cause())),
        }
    }

    fn exchange(&self, feed: impl Read, size: u64) -> Result<(u16, String), ureq::Error> {
        // Random, so that no feed contains it.
        let boundary = format!("{:032x}", fastrand::u128(..));
        let head = format!("--{boundary}\r\nContent-Disposition: form-data; name=\"xml\"\r\n\r\n");
        let tail = format!("\r\n--{boundary}--\r\n");
        // The form names no charset, so the receiver stores the bytes as they are.
        let headers = [
            ("content-type", Some(format!("multipart/form-data; boundary={boundary}"))),
            ("content-length", Some((size + (head.len() + tail.len()) as u64).to_string())),
            ("expect", (size > ASK_FIRST_BYTES).then(|| "100-continue".into())),
            ("authorization", self.token.as_ref().map(|token| format!("Bearer {token}"))),
            (NODE_HEADER, self.node.clone()),
        ];
        let mut request = self.agent.post(self.url.as_str());
        for (name, value) in headers.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            request = request.header(name, value);
        }
        let mut form = head.as_bytes().chain(Exactly(feed.take(size))).chain(tail.as_bytes());
        let mut reply = request.send(SendBody::from_reader(&mut form))?;
        let text = reply.body_mut().read_to_vec()?;
        Ok((reply.status().as_u16(), String::from_utf8_lossy(&text).into_owned()))
    }

    /// Removes the token and password from a reply or an error, either of which may quote them.
    fn redacted(&self, text: &str) -> String {
        let in_query =
            self.url.query_pairs().find(|(name, _)| name == "token").map(|(_, token)| token);
        let secrets =
            [self.url.query(), in_query.as_deref(), self.url.password(), self.token.as_deref()];
        let secrets = secrets.into_iter().flatten().filter(|secret| !secret.is_empty());
        let text = secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "…"));
        printable(&shortened(text.trim().trim_end_matches('.'), 200))
    }
}

/// Fails if its source ends before the limit. ureq would wait for the declared length for ever.
struct Exactly<R>(io::Take<R>);

impl<R: Read> Read for Exactly<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() > 0 && !buffer.is_empty() => Err(ErrorKind::UnexpectedEof.into()),
            count => Ok(count),
        }
    }
}

/// The system's root certificates. A system without any, such as a bare container, gets the
/// built-in ones.
pub fn root_certificates() -> RootCerts {
    let found = rustls_native_certs::load_native_certs();
    for error in &found.errors {
        tracing::warn!("cannot read some of the system's certificate authorities: {error}");
    }
    if found.certs.is_empty() {
        return RootCerts::WebPki;
    }
    found.certs.iter().map(|it| Certificate::from_der(it).to_owned()).into()
}

/// How long until a push is due that first came `offset` after the start. No `speed` means at once.
pub fn delay(offset: Duration, speed: Option<f64>, started: Instant) -> Duration {
    let due = speed.map_or(Duration::ZERO, |speed| {
        Duration::try_from_secs_f64(offset.as_secs_f64() / speed).unwrap_or(Duration::MAX)
    });
    due.saturating_sub(started.elapsed())
}

/// False if told to stop before the time had passed.
pub fn wait(time: Duration, stop: &CancellationToken) -> bool {
    let started = Instant::now();
    while !stop.is_cancelled() {
        match time.saturating_sub(started.elapsed()) {
            Duration::ZERO => return true,
            left => std::thread::sleep(left.min(STOP_POLL_INTERVAL)),
        }
    }
    false
}
