//! The routes for programs: readiness, the metrics and `/api/`.

use actix_web::body::SizedStream;
use actix_web::http::StatusCode;
use actix_web::http::header::{CONTENT_DISPOSITION, HeaderName};
use actix_web::web::{BytesMut, Data, Path, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse};
use futures_util::stream::try_unfold;
use indexmap::IndexMap;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::io::AsyncReadExt;

use super::refusal::Refusal;
use super::selection::Selection;
use super::{Console, get, post};
use crate::admin::query::Query;
use crate::ingest::errors::{self, Action};
use crate::spool::SpoolError;
use crate::status::{self, Span};
use crate::util::task::blocking;
use crate::{backup, receiver};

/// A download is streamed in chunks of this size, so that a large file needs little memory.
const CHUNK_BYTES: usize = 64 * 1024;
const PRUNED_BEFORE: HeaderName = HeaderName::from_static("feedkeeper-pruned-before");

type Reply = Result<HttpResponse, Refusal>;

#[derive(Deserialize)]
struct HistoryQuery {
    as_of: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct ChartQuery {
    #[serde(default)]
    pub span: ChartSpan,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum ChartSpan {
    #[default]
    Hour,
    Day,
}

impl From<ChartSpan> for Span {
    fn from(span: ChartSpan) -> Self {
        match span {
            ChartSpan::Hour => Self::Hour,
            ChartSpan::Day => Self::Day,
        }
    }
}

pub(super) fn routes(api: &mut ServiceConfig) {
    api.service(get("/api/status", status))
        .service(get("/api/series", series))
        .service(get("/api/history/{table}/{id}", history))
        .service(post("/api/pause", |console| set_paused(console, true)))
        .service(post("/api/resume", |console| set_paused(console, false)))
        .service(get("/api/errors", list_errors))
        .service(post("/api/errors/retry", |console, files| act(console, files, Action::Retry)))
        .service(post("/api/errors/discard", |console, files| act(console, files, Action::Discard)))
        .service(get("/api/errors/{name}", show_error))
        .service(get("/api/errors/{name}/download", download));
}

/// Anyone may ask whether the daemon is ready. The reason names paths, so it needs authorization.
pub(super) async fn readiness(console: Data<Console>, request: HttpRequest) -> HttpResponse {
    let app = console.app.clone();
    let (status, text) =
        match blocking(move || receiver::readiness(&app.config.push, &app.spool)).await {
            Ok(()) => (StatusCode::OK, "ready\n".into()),
            Err(why) if console.guard.check(request.head()).is_ok() => {
                (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {why}\n"))
            }
            Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n".into()),
        };
    HttpResponse::build(status).content_type("text/plain; charset=utf-8").body(text)
}

pub(super) async fn metrics(console: Data<Console>) -> HttpResponse {
    HttpResponse::Ok()
        .content_type("text/plain; version=0.0.4; charset=utf-8")
        .body(status::prometheus(&console.monitor).await)
}

async fn status(console: Data<Console>) -> Reply {
    ok(status::snapshot(&console.monitor).await)
}

async fn series(console: Data<Console>, query: Query<ChartQuery>) -> Reply {
    ok(status::series(&console.monitor, query.span.into()).await)
}

async fn history(
    console: Data<Console>,
    row: Path<(String, i64)>,
    query: Query<HistoryQuery>,
) -> Reply {
    let found = backup::history(&console.app, &row.0, row.1, query.as_of.as_deref()).await?;
    let named = |row| found.columns.iter().zip(row).collect::<IndexMap<_, _>>();
    let mut reply = HttpResponse::Ok();
    for warning in found.warnings() {
        reply.append_header(("Feedkeeper-Warning", warning));
    }
    if let Some(cut) = found.pruned_before.as_deref().filter(|_| found.reaches_pruned) {
        reply.insert_header((PRUNED_BEFORE, cut));
    }
    Ok(reply.json(found.rows.iter().map(named).collect::<Vec<_>>()))
}

async fn set_paused(console: Data<Console>, paused: bool) -> Reply {
    let was_paused = console.set_paused(paused).await?;
    ok(json!({ "paused": paused, "was_paused": was_paused }))
}

async fn list_errors(console: Data<Console>) -> Reply {
    let spool = console.app.spool.clone();
    ok(blocking(move || errors::list(&spool)).await?)
}

async fn show_error(console: Data<Console>, name: Path<String>) -> Reply {
    let spool = console.app.spool.clone();
    ok(blocking(move || errors::show(&spool, &name, errors::DEFAULT_CONTEXT_LINES)).await?)
}

async fn act(console: Data<Console>, files: Selection, action: Action) -> Reply {
    let outcome = files.act(&console, action).await?;
    let all_done = outcome.failed.is_empty();
    let status = if all_done { StatusCode::OK } else { StatusCode::INTERNAL_SERVER_ERROR };
    Ok(HttpResponse::build(status).json(outcome))
}

/// The file is never served as XML, because a browser would run any script in it.
async fn download(console: Data<Console>, name: Path<String>) -> Reply {
    let spool = console.app.spool.clone();
    let found = blocking(move || spool.error_file(&name)).await?;
    let file = tokio::fs::File::open(&found.path).await;
    let file =
        file.map_err(|source| SpoolError::Io { action: "read", path: found.path, source })?;
    let chunks = try_unfold(file.take(found.size), async |mut file| {
        let mut chunk = BytesMut::with_capacity(CHUNK_BYTES);
        let length = file.read_buf(&mut chunk).await?;
        std::io::Result::Ok((length > 0).then(|| (chunk.freeze(), file)))
    });
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-.".contains(it);
    let plain = found.name.replace(|it| !is_plain(it), "_");
    let exact = utf8_percent_encode(&found.name, NON_ALPHANUMERIC);
    let disposition = format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}");
    Ok(HttpResponse::Ok()
        .content_type("application/octet-stream")
        .insert_header((CONTENT_DISPOSITION, disposition))
        .body(SizedStream::new(found.size, chunks)))
}

fn ok(body: impl Serialize) -> Reply {
    Ok(HttpResponse::Ok().json(body))
}
