//! `/api/changes/stream`: server-sent events.
//!
//! A browser gives up for good on any status but 200, so whatever will pass is sent as an event.
//! The next events are read only when the socket has taken the last ones.

use std::convert::Infallible;
use std::fmt::{Display, Write};
use std::time::Duration;

use actix_web::http::Method;
use actix_web::web::{Bytes, Data};
use actix_web::{HttpRequest, HttpResponse};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use utoipa::ToSchema;

use super::{Selection, one_line, open};
use crate::admin::Console;
use crate::admin::query::Query;
use crate::admin::refusal::Refusal;
use crate::changes::{Limits, LogReader, ReadError};
use crate::util::test_hooks;

const HEARTBEAT: Duration = Duration::from_secs(10);
/// After a reset or a failed read. A restore resets many times, and each makes a site reload.
const PAUSE: Duration = Duration::from_secs(1);
/// Small, since each stalled reader keeps one such piece in its write buffer.
const PIECE: Limits = Limits { entries: usize::MAX, bytes: 32 << 10 };

struct Stream {
    console: Data<Console>,
    reader: LogReader,
    /// Where the client asked to start.
    after: String,
    fresh: watch::Receiver<bool>,
    /// What `fresh` was at the last heartbeat.
    was_fresh: bool,
    heartbeat_at: Instant,
    has_failed: bool,
    is_in_outage: bool,
}

/// What a client that cannot set headers sends in place of `Last-Event-ID`.
#[derive(Deserialize)]
pub(super) struct Resume {
    #[serde(rename = "lastEventId")]
    last_event_id: Option<String>,
}

/// The data of the events `outage` and `busy`.
#[derive(Serialize, ToSchema)]
pub(super) struct StreamError {
    /// The cause and the next step, in words.
    error: String,
}

/// The change log as server-sent events
///
/// The data of `change` is a `ChangeEntry`, of `alive` a `Feed`, of `reset` a `Reset`, and of
/// `outage` and `busy` a `StreamError`. Every event has an id to resume from, and `Last-Event-ID`
/// overrides `after`. `alive` comes at once, every 10 seconds, and when `fresh` changes.
#[utoipa::path(
    get,
    path = "/api/changes/stream",
    operation_id = "streamChanges",
    tag = "changes",
    params(Selection),
    responses(
        (status = 200, description = "The events", content_type = "text/event-stream", body = String),
    )
)]
pub(super) async fn serve(
    console: Data<Console>,
    http: HttpRequest,
    selection: Query<Selection>,
    resume: Query<Resume>,
) -> Result<HttpResponse, Refusal> {
    let last_seen = http.headers().get("last-event-id").filter(|id| !id.is_empty());
    let last_seen = last_seen.map(|id| String::from_utf8_lossy(id.as_bytes()));
    let last_seen = last_seen.as_deref().or(resume.last_event_id.as_deref());
    let after =
        last_seen.filter(|id| !id.is_empty()).or(selection.after.as_deref()).unwrap_or("now");
    let mut response = HttpResponse::Ok();
    response
        .content_type("text/event-stream; charset=utf-8")
        .insert_header(("X-Accel-Buffering", "no"))
        .insert_header(("Cache-Control", "no-store, no-transform"));

    // `open` checks `after` first, so it is safe as an event's id.
    let mut reader = match open(&console, &selection, after).await {
        Ok(reader) => reader,
        Err(refusal @ Refusal::Busy(_)) => {
            return Ok(response.body(come_back("busy", after, &refusal)));
        }
        Err(refusal @ Refusal::Database(_)) => {
            return Ok(response.body(come_back("outage", after, &refusal)));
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
    let stream = Stream {
        fresh: console.changes.feed.watch(&console.monitor),
        console,
        reader,
        after: after.to_owned(),
        was_fresh: false,
        heartbeat_at: Instant::now(),
        has_failed: false,
        is_in_outage: false,
    };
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
                let mut feed =
                    Box::pin(self.console.changes.feed.read(&self.console.monitor)).await;
                self.was_fresh = feed.fresh;
                feed.fresh &= !self.is_in_outage;
                self.heartbeat_at = Instant::now() + test_hooks::wait(HEARTBEAT);
                push(&mut events, "alive", self.id(), &feed);
                break;
            }
            if self.has_failed {
                sleep(PAUSE).await;
            }
            let deadline = if self.is_in_outage { Instant::now() } else { self.heartbeat_at };
            let page = tokio::select! {
                biased;
                Ok(_) = self.fresh.wait_for(|fresh| *fresh != self.was_fresh) => {
                    self.heartbeat_at = Instant::now();
                    continue;
                }
                page = self.reader.page(PIECE, deadline) => page,
            };
            let was_in_outage = std::mem::take(&mut self.is_in_outage);
            self.has_failed = page.is_err();
            match page {
                Ok(page) => {
                    for entry in page.entries {
                        push(&mut events, "change", entry.cursor, &entry);
                    }
                }
                Err(ReadError::Missed(missed)) => {
                    push(&mut events, "reset", missed.next, &missed.to_json());
                }
                Err(error) => {
                    self.is_in_outage = true;
                    if !was_in_outage {
                        push(
                            &mut events,
                            "outage",
                            self.id(),
                            &StreamError { error: error.to_string() },
                        );
                    }
                }
            }
            if was_in_outage && !self.is_in_outage {
                self.heartbeat_at = Instant::now();
            }
        }
        Some(events)
    }

    /// Where to resume. Some clients forget their place at an event without an id.
    fn id(&self) -> String {
        self.reader.position().map_or_else(|| self.after.clone(), |cursor| cursor.to_string())
    }
}

/// A whole stream. The delay is random, so that a crowd does not return all at once.
fn come_back(event: &str, after: &str, refusal: &Refusal) -> String {
    let mut events = format!("retry: {}\n", fastrand::u32(3000..10_000));
    push(&mut events, event, after, &StreamError { error: refusal.to_string() });
    events
}

fn push(events: &mut String, event: &str, id: impl Display, data: &impl Serialize) {
    // Writing to a string cannot fail.
    let _ = write!(events, "event: {event}\nid: {id}\ndata: {}\n\n", one_line(data));
}
