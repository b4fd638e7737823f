//! `/api/changes`: the change log, in pages and as a stream.

mod feed;
mod stream;

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use actix_web::http::header::EntityTag;
use actix_web::web::{Data, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use utoipa::{IntoParams, OpenApi, ToSchema};

use self::feed::Feed;
use super::query::Query;
use super::refusal::Refusal;
use super::{Console, etag, get};
use crate::changes::{After, Cursor, Entry, Filter, Limits, LogReader, ReadError, Reset, Tail};
use crate::status::Freshness;
use crate::util::text::{digest, printable_json};

const DEFAULT_ENTRIES: usize = 1000;
/// Some 1,500 offers. It is all the memory that a client can pin by not reading its reply.
const PAGE_BYTES: usize = 1 << 20;
/// Within the minute after which proxies commonly give up.
const MAX_WAIT: Duration = Duration::from_secs(55);
/// Keeps a filter quick to apply and to look up.
const MAX_IDS: usize = 500;

#[derive(OpenApi)]
#[openapi(paths(page, stream::serve), components(schemas(stream::StreamError)))]
pub(super) struct Api;

pub(super) struct Changes {
    tail: Arc<Tail>,
    feed: Arc<Feed>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Selection {
    /// A cursor, `now` or `start`. The default is `start` for a page, and `now` for the stream.
    after: Option<String>,
    /// Up to 500 event ids, separated by commas.
    #[serde(rename = "match")]
    matches: Option<String>,
    /// Table names, separated by commas.
    table: Option<String>,
    /// Up to 500 row ids, separated by commas. Needs `table`.
    id: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Paging {
    /// How many entries at most. The default is 1,000, and a page also ends at about 1 MiB.
    #[param(value_type = Option<usize>, minimum = 1)]
    limit: Option<NonZero<usize>>,
    /// Hold an empty reply back for this many seconds, up to 55.
    #[param(minimum = 0)]
    wait: Option<f64>,
}

/// A page of the change log.
#[derive(Serialize, ToSchema)]
struct ChangePage {
    /// In the order of their commits.
    changes: Vec<Arc<Entry>>,
    /// Pass it as `after` to go on. It also moves past what the filter left out.
    #[schema(value_type = String)]
    next: Cursor,
    /// Ask again at once, even if this page is empty.
    more: bool,
    feed: Freshness,
}

impl Changes {
    pub fn new(tail: Arc<Tail>) -> Self {
        Self { tail, feed: Feed::new() }
    }
}

pub(super) fn routes(api: &mut ServiceConfig) {
    api.service(get("/api/changes", page)).service(get("/api/changes/stream", stream::serve));
}

/// A page of the change log
#[utoipa::path(
    get,
    path = "/api/changes",
    operation_id = "listChanges",
    tag = "changes",
    params(Selection, Paging),
    responses(
        (status = 200, description = "The entries after the cursor", body = ChangePage),
        (status = 410, description = "The reader has missed something", body = Reset),
    )
)]
async fn page(
    console: Data<Console>,
    selection: Query<Selection>,
    paging: Query<Paging>,
    http: HttpRequest,
) -> Result<HttpResponse, Refusal> {
    let wait = Duration::try_from_secs_f64(paging.wait.unwrap_or_default())
        .map_err(|_| Refusal::Usage("wait is no number of seconds. Correct it".into()))?;
    let deadline = Instant::now() + wait.min(MAX_WAIT);
    let entries = paging.limit.map_or(DEFAULT_ENTRIES, Into::into);
    let after = selection.after.as_deref().unwrap_or("start");
    let mut reader = open(&console, &selection, after).await?;
    let page = reader.page(Limits { entries, bytes: PAGE_BYTES }, deadline).await?;
    let reply = ChangePage {
        next: page.next,
        more: page.has_more(),
        changes: page.entries,
        feed: console.changes.feed.read(&console.monitor).await,
    };
    let body = one_line(&reply);
    let tag = EntityTag::new_strong(digest(body.as_bytes()));
    Ok(etag::reply(HttpResponse::Ok(), &http, tag, "application/json", body.into()))
}

async fn open(console: &Console, selection: &Selection, after: &str) -> Result<LogReader, Refusal> {
    let usage =
        |key: &str, problem: &dyn std::fmt::Display| Refusal::Usage(format!("{key}: {problem}"));
    let after: After = after.parse().map_err(|error| usage("after", &error))?;
    let items = |list: &Option<String>| -> Vec<String> {
        list.iter().flat_map(|list| list.split(',')).map(|item| item.trim().to_owned()).collect()
    };
    let ids = |key: &str, kind: &str, list: &Option<String>| {
        let ids: Result<Vec<i64>, _> = items(list).iter().map(|id| id.parse()).collect();
        ids.ok().filter(|ids| ids.len() <= MAX_IDS).ok_or_else(|| {
            usage(key, &format!("give up to {MAX_IDS} {kind} ids, separated by commas"))
        })
    };
    let filter = Filter {
        matches: ids("match", "event", &selection.matches)?,
        tables: items(&selection.table),
        ids: ids("id", "row", &selection.id)?,
    };
    if !filter.ids.is_empty() && filter.tables.is_empty() {
        return Err(usage(
            "id",
            &"each table has ids of its own. Add table, as in table=result&id=7",
        ));
    }
    let tail = &console.changes.tail;
    Ok(LogReader::open(tail, after, tail.log.resolve(filter).await?).await?)
}

/// JSON without anything that a client may take for a line end, such as U+2028 or U+0085. So feed
/// text cannot start a field or an event.
fn one_line(data: &impl Serialize) -> String {
    // Serializing these types cannot fail.
    let json = serde_json::to_string(data).unwrap_or_default();
    if json.is_ascii() { json } else { printable_json(&json) }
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
