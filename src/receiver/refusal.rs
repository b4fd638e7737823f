//! Why a push was not accepted, for the sender and for the operator.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::http::header::{ALLOW, ContentType, RETRY_AFTER, WWW_AUTHENTICATE};
use bytesize::ByteSize;
use parking_lot::Mutex;

use crate::spool::SpoolError;

/// Long enough for a burst to pass, short enough for a live score.
const RETRY_SECONDS: &str = "5";
/// One line for each kind in this time, so that a scanner cannot fill the disk through the log.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// The message is for the sender, and holds nothing of the request or of our paths.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("this address may not push. Ask the operator to add it to push.allow")]
    Address,
    #[error("only pushes are served here. Send the feed with POST")]
    Method,
    #[error(
        "the token is missing or wrong. Send push.token as ?token=, a Bearer token or a Basic password"
    )]
    Token,
    #[error(
        "the push is larger than {0}. Ask the operator to raise push.max_size or to import the file"
    )]
    TooLarge(ByteSize),
    #[error("the form has more than {0} fields named xml. Send each feed in a push of its own")]
    TooManyFeeds(usize),
    #[error("the push is empty. Send the feed as the body, or as a form field named xml")]
    Empty,
    #[error("the upload was cut off before its end. Send it again")]
    Truncated,
    #[error("the form is cut off or damaged, so its xml field may not be whole. Send it again")]
    BrokenForm,
    #[error("the xml field's own Content-Length is not its length in bytes. Correct or omit it")]
    WrongFieldLength,
    #[error("the upload stalled for longer than push.timeout. Send it again")]
    Stalled,
    #[error("too many uploads are under way (push.max_uploads). Send it again shortly")]
    Busy,
    #[error("the daemon is stopping, and cannot wait for the rest. Send it again shortly")]
    Stopping,
    #[error(
        "this node forwarded the push itself. Forward to another receiver, or delete node-id in this one's data folder if that is a copy"
    )]
    Loop,
    #[error("the disk is nearly full. Send it again later")]
    DiskLow { free: ByteSize, reserve: ByteSize },
    #[error("the push could not be stored. Send it again later")]
    Storage(#[from] SpoolError),
}

impl Refusal {
    /// The `reason` in metrics and logs.
    pub fn label(&self) -> &'static str {
        self.kind().0
    }

    fn kind(&self) -> (&'static str, StatusCode) {
        match self {
            Self::Address => ("address", StatusCode::FORBIDDEN),
            Self::Method => ("method", StatusCode::METHOD_NOT_ALLOWED),
            Self::Token => ("token", StatusCode::UNAUTHORIZED),
            Self::TooLarge(_) | Self::TooManyFeeds(_) => {
                ("too_large", StatusCode::PAYLOAD_TOO_LARGE)
            }
            Self::Empty => ("empty", StatusCode::BAD_REQUEST),
            Self::Truncated | Self::BrokenForm | Self::WrongFieldLength => {
                ("cut", StatusCode::BAD_REQUEST)
            }
            Self::Stalled => ("timeout", StatusCode::REQUEST_TIMEOUT),
            Self::Busy => ("busy", StatusCode::SERVICE_UNAVAILABLE),
            Self::Stopping => ("stopping", StatusCode::SERVICE_UNAVAILABLE),
            Self::Loop => ("loop", StatusCode::CONFLICT),
            Self::DiskLow { .. } => ("disk_low", StatusCode::SERVICE_UNAVAILABLE),
            Self::Storage(_) => ("storage", StatusCode::SERVICE_UNAVAILABLE),
        }
    }

    pub fn reply(&self) -> HttpResponse {
        let status = self.kind().1;
        let extra_header = match status {
            StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, RETRY_SECONDS)),
            StatusCode::METHOD_NOT_ALLOWED => Some((ALLOW, "POST")),
            // Some clients send a URL's password only once challenged.
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Basic realm=\"feedkeeper\"")),
            _ => None,
        };
        let mut reply = HttpResponse::build(status);
        if let Some(header) = extra_header {
            reply.insert_header(header);
        }
        reply
            .force_close()
            .insert_header(ContentType::plaintext())
            .body(format!("Refused: {self}.\n"))
    }

    pub fn for_operator(&self) -> String {
        match self {
            Self::Storage(error) => error.to_string(),
            Self::DiskLow { free, reserve } => format!(
                "the inbox's disk has {free} free, and pushes must leave {reserve}. Free some \
                 space, or lower push.min_free"
            ),
            other => other.to_string(),
        }
    }
}

/// For each kind of refusal: when it was last logged, and how often it has occurred since.
#[derive(Default)]
pub(super) struct RefusalLog(Mutex<HashMap<Discriminant<Refusal>, (Instant, u64)>>);

impl RefusalLog {
    pub fn record(&self, sender: Option<IpAddr>, refusal: &Refusal) {
        let reason = refusal.label();
        let Some(unlogged) = self.throttle(refusal, Instant::now()) else { return };
        let unlogged = (unlogged > 0).then_some(unlogged);
        let (sender, why) = (sender.map(tracing::field::display), refusal.for_operator());
        match refusal {
            // Mostly health probes and crawlers, but also a sender that uses PUT.
            Refusal::Method => tracing::info!(sender, reason, unlogged, "refused a request: {why}"),
            Refusal::Storage(_) | Refusal::DiskLow { .. } => {
                tracing::error!(sender, reason, unlogged, "refused a push: {why}");
            }
            _ => tracing::warn!(sender, reason, unlogged, "refused a push: {why}"),
        }
    }

    /// `None` if this refusal is suppressed. Otherwise, the number suppressed since the last line.
    fn throttle(&self, refusal: &Refusal, now: Instant) -> Option<u64> {
        let (kind, mut kinds) = (discriminant(refusal), self.0.lock());
        match kinds.get_mut(&kind) {
            Some((logged, unlogged)) if now < *logged + LOG_INTERVAL => {
                *unlogged += 1;
                None
            }
            _ => Some(kinds.insert(kind, (now, 0)).map_or(0, |(_, unlogged)| unlogged)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_one_refusal_is_counted_and_hides_no_other() {
        let (log, start) = (RefusalLog::default(), Instant::now());
        let logged =
            [Refusal::Truncated, Refusal::Truncated, Refusal::Truncated, Refusal::WrongFieldLength]
                .map(|refusal| log.throttle(&refusal, start));
        assert_eq!(logged, [Some(0), None, None, Some(0)]);
        assert_eq!(log.throttle(&Refusal::Truncated, start + LOG_INTERVAL), Some(2));
    }
}
