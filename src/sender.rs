//! Posts a feed to a receiver as the provider does: as a multipart field named `xml`.

use std::io::{self, ErrorKind, Read};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use tokio_util::sync::CancellationToken;
use ureq::SendBody;
use ureq::http::HeaderMap;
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
/// Caps Retry-After, so that a wrong value cannot stop a sender for good.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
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
    /// Another attempt may succeed, but not before `retry_after`.
    #[error("{cause}")]
    Unavailable { cause: String, retry_after: Duration },
    /// The receiver itself refuses this feed, and may take others.
    #[error("{0}")]
    BadFeed(String),
    /// The URL, the token or a proxy is wrong, so the feed is not to blame.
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
        let (status, headers, reply) = self.exchange(feed, size).map_err(|error| {
            let cause = self.redacted(&error.to_string());
            SendError::Unavailable { cause, retry_after: Duration::ZERO }
        })?;
        let target = headers.get("location").filter(|_| (300..400).contains(&status));
        let said = match target.and_then(|it| self.url.join(it.to_str().ok()?).ok()) {
            // Without its query, in which a login page may repeat the token in another encoding.
            Some(it) => format!("a redirect to {}{}", it.origin().ascii_serialization(), it.path()),
            None => reply.clone(),
        };
        let cause = format!("status {status}, {}", self.redacted(&said));
        // A proxy gives the same statuses for faults of its own, such as plain HTTP on a TLS port.
        let is_receivers = reply.starts_with("Refused: ");
        let was_cut = is_receivers && reply.contains("Send it again");
        match status {
            200 if reply.contains("RECEIVED_OK") => Ok(()),
            400 | 413 if is_receivers && !was_cut => Err(SendError::BadFeed(cause)),
            _ if was_cut || matches!(status, 408 | 429 | 500..) => {
                Err(SendError::Unavailable { cause, retry_after: retry_after(&headers) })
            }
            _ => Err(SendError::Denied(cause)),
        }
    }

    fn exchange(
        &self,
        feed: impl Read,
        size: u64,
    ) -> Result<(u16, HeaderMap, String), ureq::Error> {
        // Random, so that no feed contains it.
        let boundary = format!("{:032x}", fastrand::u128(..));
        let head = format!("--{boundary}\r\nContent-Disposition: form-data; name=\"xml\"\r\n\r\n");
        let tail = format!("\r\n--{boundary}--\r\n");
        let bearer = self.token.as_ref().map(|token| format!("Bearer {token}"));
        // The form names no charset, so the receiver stores the bytes as they are.
        let headers = [
            ("content-type", Some(format!("multipart/form-data; boundary={boundary}"))),
            ("content-length", Some((size + (head.len() + tail.len()) as u64).to_string())),
            ("expect", (size > ASK_FIRST_BYTES).then(|| "100-continue".into())),
            ("authorization", bearer.or_else(|| basic_authorization(&self.url))),
            (NODE_HEADER, self.node.clone()),
        ];
        let mut request = self.agent.post(self.url.as_str());
        for (name, value) in headers.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            request = request.header(name, value);
        }
        let mut form = head.as_bytes().chain(Exactly(feed.take(size))).chain(tail.as_bytes());
        let mut reply = request.send(SendBody::from_reader(&mut form))?;
        let text = reply.body_mut().read_to_vec()?;
        Ok((
            reply.status().as_u16(),
            reply.headers().clone(),
            String::from_utf8_lossy(&text).into(),
        ))
    }

    /// Removes the token and password from a reply or an error, either of which may quote them.
    fn redacted(&self, text: &str) -> String {
        let in_query =
            self.url.query_pairs().find(|(name, _)| name == "token").map(|(_, token)| token);
        let password = self.url.password().map(|it| percent_decode_str(it).decode_utf8_lossy());
        let secrets = [
            self.url.query(),
            in_query.as_deref(),
            self.url.password(),
            password.as_deref(),
            self.token.as_deref(),
        ];
        let secrets = secrets.into_iter().flatten().filter(|secret| !secret.is_empty());
        let text = secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "…"));
        printable(&shortened(text.trim().trim_end_matches('.'), 200))
    }
}

/// The header for the URL's user and password. ureq would send them still percent-encoded.
pub fn basic_authorization(url: &Url) -> Option<String> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let decoded: Vec<u8> = percent_decode_str(&pair).collect();
    (pair != ":").then(|| format!("Basic {}", BASE64_STANDARD.encode(decoded)))
}

/// How long a reply asks its sender to wait. Zero if it does not say.
pub fn retry_after(headers: &HeaderMap) -> Duration {
    let header = headers.get("retry-after").and_then(|it| it.to_str().ok());
    header.and_then(|it| parse_retry_after(it, Timestamp::now())).unwrap_or_default()
}

/// Reads a Retry-After, which is a number of seconds or a date.
fn parse_retry_after(header: &str, now: Timestamp) -> Option<Duration> {
    let wait = match header.trim().parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => {
            let until = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header).ok()?;
            until.duration_since(now).try_into().ok()?
        }
    };
    Some(wait.min(MAX_RETRY_AFTER))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2026-03-21T15:00:00Z".parse().unwrap();
        let seconds = |header| parse_retry_after(header, now).map(|wait| wait.as_secs());
        assert_eq!(seconds("90"), Some(90));
        assert_eq!(seconds("Sat, 21 Mar 2026 15:02:00 GMT"), Some(120));
        assert_eq!(seconds("18446744073709551615"), Some(3600));
        assert_eq!(["Sat, 21 Mar 2026 14:00:00 GMT", "-1", "soon"].map(seconds), [None; 3]);
    }
}
