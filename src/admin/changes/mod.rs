//! `/api/changes`: the change log, in pages and as a stream.

mod stream;

use std::sync::Arc;
use std::time::Duration;

use actix_web::HttpResponse;
use actix_web::web::{Data, Query, ServiceConfig};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::refusal::Refusal;
use super::{Console, get};
use crate::changes::{After, Cursor, Entry, Limits, LogReader, ReadError, Tail};
use crate::status::{self, Freshness};
use crate::util::cache::{self, SharedCache};

const DEFAULT_ENTRIES: usize = 1000;
/// Some 1,500 offers. It is all the memory that a client can pin by not reading its reply.
const PAGE_BYTES: usize = 1 << 20;
/// Within the minute after which proxies commonly give up.
const MAX_WAIT: Duration = Duration::from_secs(55);
/// Keeps a filter quick to apply and to look up.
const MAX_MATCHES: usize = 500;
/// All readers share one reading of the status for this long.
const FRESHNESS_LIFETIME: Duration = Duration::from_millis(500);

pub(super) struct Changes {
    tail: Arc<Tail>,
    freshness: SharedCache<Freshness>,
}

#[derive(Deserialize)]
struct Request {
    after: Option<String>,
    #[serde(rename = "match")]
    matches: Option<String>,
    table: Option<String>,
    limit: Option<std::num::NonZero<usize>>,
    wait: Option<f64>,
}

#[derive(Serialize)]
struct PageReply<'a> {
    changes: &'a [Arc<Entry>],
    next: Cursor,
    more: bool,
    feed: Freshness,
}

impl Changes {
    pub fn new(tail: Arc<Tail>) -> Self {
        Self { tail, freshness: SharedCache::new(cache::Limits::fixed(FRESHNESS_LIFETIME)) }
    }
}

pub(super) fn routes(api: &mut ServiceConfig) {
    api.service(get("/api/changes", page)).service(get("/api/changes/stream", stream::serve));
}

async fn page(console: Data<Console>, request: Query<Request>) -> Result<HttpResponse, Refusal> {
    let wait = Duration::try_from_secs_f64(request.wait.unwrap_or_default())
        .map_err(|_| Refusal::Usage("wait is no number of seconds. Correct it".into()))?;
    let deadline = Instant::now() + wait.min(MAX_WAIT);
    let entries = request.limit.map_or(DEFAULT_ENTRIES, Into::into);
    let mut reader = open(&console, &request, request.after.as_deref().unwrap_or("start")).await?;
    let page = reader.page(Limits { entries, bytes: PAGE_BYTES }, deadline).await?;
    Ok(HttpResponse::Ok().json(PageReply {
        changes: &page.entries,
        next: page.next,
        more: page.has_more(),
        feed: freshness(&console).await,
    }))
}

async fn open(console: &Console, request: &Request, after: &str) -> Result<LogReader, Refusal> {
    let usage =
        |key: &str, problem: &dyn std::fmt::Display| Refusal::Usage(format!("{key}: {problem}"));
    let after: After = after.parse().map_err(|error| usage("after", &error))?;
    let items = |list: &Option<String>| -> Vec<String> {
        list.iter().flat_map(|list| list.split(',')).map(|item| item.trim().to_owned()).collect()
    };
    let matches: Result<Vec<_>, _> = items(&request.matches).iter().map(|id| id.parse()).collect();
    let matches = matches.ok().filter(|ids| ids.len() <= MAX_MATCHES).ok_or_else(|| {
        usage("match", &format!("give up to {MAX_MATCHES} event ids, separated by commas"))
    })?;
    let tail = &console.changes.tail;
    let filter = tail.log.filter(matches, &items(&request.table)).await?;
    Ok(LogReader::open(tail, after, filter).await?)
}

async fn freshness(console: &Console) -> Freshness {
    let read = async { Freshness::of(&status::snapshot(&console.monitor).await) };
    Freshness::clone(&*console.changes.freshness.get(read).await)
}

impl From<ReadError> for Refusal {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Off => Self::NotFound(error.to_string()),
            ReadError::NotReady => Self::Unavailable(error.to_string()),
            ReadError::Busy(_) => Self::Busy(error.to_string()),
            ReadError::UnknownTable(_) => Self::Usage(error.to_string()),
            ReadError::Missed(missed) => Self::Missed(missed),
            ReadError::Database(error) => error.into(),
        }
    }
}
