//! `/api/changes/stream`: server-sent events.
//!
//! A browser gives up for good on any status but 200, so whatever will pass is sent as an event.
//! The next events are read only when the socket has taken the last ones.

use std::convert::Infallible;
use std::fmt::Write;
use std::time::Duration;

use actix_web::http::Method;
use actix_web::web::{Bytes, Data, Query};
use actix_web::{HttpRequest, HttpResponse};
use serde::Serialize;
use tokio::time::{Instant, sleep};

use super::{Request, freshness, open};
use crate::admin::Console;
use crate::admin::refusal::Refusal;
use crate::changes::{Cursor, Limits, LogReader, ReadError};
use crate::util::test_hooks;

const HEARTBEAT: Duration = Duration::from_secs(10);
/// After a reset or a failed read. A restore resets many times, and each makes a site reload.
const PAUSE: Duration = Duration::from_secs(1);
/// Small, since each stalled reader keeps one such piece in its write buffer.
const PIECE: Limits = Limits { entries: usize::MAX, bytes: 32 << 10 };

struct Stream {
    console: Data<Console>,
    reader: LogReader,
    heartbeat_at: Instant,
    has_failed: bool,
    is_in_outage: bool,
}

pub(super) async fn serve(
    console: Data<Console>,
    http: HttpRequest,
    request: Query<Request>,
) -> Result<HttpResponse, Refusal> {
    let last_seen = http.headers().get("last-event-id").filter(|id| !id.is_empty());
    let last_seen = last_seen.map(|id| String::from_utf8_lossy(id.as_bytes()));
    let after = last_seen.as_deref().or(request.after.as_deref()).unwrap_or("now");
    let mut response = HttpResponse::Ok();
    response
        .content_type("text/event-stream; charset=utf-8")
        .insert_header(("X-Accel-Buffering", "no"))
        .insert_header(("Cache-Control", "no-store, no-transform"));

    let mut reader = match open(&console, &request, after).await {
        Ok(reader) => reader,
        Err(refusal @ Refusal::Busy(_)) => return Ok(response.body(come_back("busy", &refusal))),
        Err(refusal @ Refusal::Database(_)) => {
            return Ok(response.body(come_back("outage", &refusal)));
        }
        Err(refusal) => return Err(refusal),
    };
    // Any other failure is met again by the first read, and sent as an event.
    if let Err(off @ ReadError::Off) = reader.locate().await {
        return Err(off.into());
    }
    if http.method() == Method::HEAD {
        return Ok(response.finish());
    }
    let heartbeat_at = Instant::now();
    let stream = Stream { console, reader, heartbeat_at, has_failed: false, is_in_outage: false };
    Ok(response.streaming(futures_util::stream::unfold(stream, async |mut stream| {
        let events = stream.next_events().await?;
        Some((Ok::<_, Infallible>(Bytes::from(events)), stream))
    })))
}

impl Stream {
    /// `None` once the daemon stops.
    async fn next_events(&mut self) -> Option<String> {
        let mut events = String::new();
        while events.is_empty() {
            if self.reader.is_stopped() {
                return None;
            }
            if Instant::now() >= self.heartbeat_at {
                // Boxed, so that the readers which only wait stay small.
                let feed = Box::pin(freshness(&self.console)).await;
                self.heartbeat_at = Instant::now() + test_hooks::wait(HEARTBEAT);
                push(&mut events, "alive", self.reader.position(), &feed);
                break;
            }
            if self.has_failed {
                sleep(PAUSE).await;
            }
            let was_in_outage = std::mem::take(&mut self.is_in_outage);
            let deadline = if was_in_outage { Instant::now() } else { self.heartbeat_at };
            let page = self.reader.page(PIECE, deadline).await;
            self.has_failed = page.is_err();
            match page {
                Ok(page) => {
                    for entry in page.entries {
                        push(&mut events, "change", Some(entry.cursor), &entry);
                    }
                }
                Err(ReadError::Missed(missed)) => {
                    push(&mut events, "reset", Some(missed.next), &missed.to_json());
                }
                Err(error) => {
                    self.is_in_outage = true;
                    if !was_in_outage {
                        push(&mut events, "outage", None, &Refusal::from(error).to_json());
                    }
                }
            }
            if was_in_outage && !self.is_in_outage {
                self.heartbeat_at = Instant::now();
            }
        }
        Some(events)
    }
}

/// A whole stream. The delay is random, so that a crowd does not return all at once.
fn come_back(event: &str, refusal: &Refusal) -> String {
    let mut events = format!("retry: {}\n", fastrand::u32(3000..10_000));
    push(&mut events, event, None, &refusal.to_json());
    events
}

/// JSON escapes line ends, so feed text cannot start a field or an event.
fn push(events: &mut String, event: &str, id: Option<Cursor>, data: &impl Serialize) {
    // Neither writing to a string nor serializing these types can fail.
    let data = serde_json::to_string(data).unwrap_or_default();
    let _ = match id {
        Some(id) => write!(events, "event: {event}\nid: {id}\ndata: {data}\n\n"),
        None => write!(events, "event: {event}\ndata: {data}\n\n"),
    };
}
