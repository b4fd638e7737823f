//! `/api/matches` and `/api/scoreboard`: match documents and lists.

use actix_web::http::header::{CACHE_CONTROL, EntityTag, HeaderName, HeaderValue};
use actix_web::web::{Bytes, Data, Path, Query, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse, ResponseError};
use serde::Deserialize;
use serde_json::json;

use super::refusal::Refusal;
use super::{Console, etag, get};
use crate::changes::Cursor;
use crate::matches::{Filter, Freshness, Match, MatchError, Reading, Side};
use crate::status;

const CURSOR: HeaderName = HeaderName::from_static("feedkeeper-cursor");

#[derive(Deserialize)]
struct Options {
    include: Option<Include>,
    min: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Include {
    Odds,
}

pub(super) fn routes(api: &mut ServiceConfig) {
    api.service(get("/api/matches", list))
        .service(get("/api/matches/{id}", document))
        .service(get("/api/scoreboard", scoreboard));
}

async fn document(
    console: Data<Console>,
    id: Path<i64>,
    options: Query<Options>,
    request: HttpRequest,
) -> Result<HttpResponse, Refusal> {
    let with_odds = options.include.is_some();
    let reading = console.matches.document(*id, with_odds, options.freshness()?).await?;
    let response = match reading.content {
        Some(_) => reply(&reading, &request),
        // With its cursor, a client can wait for a match that has not arrived.
        None => Refusal::from(MatchError::NotFound(*id)).error_response(),
    };
    Ok(with_cursor(response, reading.cursor))
}

async fn list(
    console: Data<Console>,
    filter: Query<Filter>,
    options: Query<Options>,
    request: HttpRequest,
) -> Result<HttpResponse, Refusal> {
    if options.include.is_some() {
        return Err(Refusal::Usage("a list has no odds. Ask for each match by its id".into()));
    }
    let reading = console.matches.list(filter.into_inner(), options.freshness()?).await?;
    Ok(with_cursor(reply(&reading, &request), reading.cursor))
}

async fn scoreboard(console: Data<Console>) -> Result<HttpResponse, Refusal> {
    let scores = console.scores(&status::snapshot(&console.monitor).await).await;
    let side = |side: &Side| {
        let [score, shootout] = [side.score, side.shootout].map(|it| it.map(|it| it.to_string()));
        json!({ "name": side.name, "score": score, "shootout": shootout })
    };
    let line = |game: &Match| {
        let sides = game.duel().filter(|sides| sides.iter().all(|side| side.name.is_some()));
        let stage = game.stage.as_ref().and_then(|stage| stage.name.as_deref());
        json!({
            "id": game.id,
            "name": game.name.as_deref().unwrap_or_default(),
            "start": game.start.map(|start| console.app.config.feed.time_zone.to_datetime(start)),
            "status_type": game.status.as_deref().unwrap_or_default(),
            "status": game.status_description.as_deref().unwrap_or_default(),
            "stage": stage.unwrap_or_default(),
            "sides": Vec::from_iter(sides.into_iter().flatten().map(side)),
        })
    };
    let matches = Vec::from_iter(scores.matches.as_ref().map_err(Clone::clone)?.iter().map(line));
    Ok(HttpResponse::Ok().json(json!({ "at": scores.at, "matches": matches })))
}

impl Options {
    fn freshness(&self) -> Result<Freshness, Refusal> {
        let Some(min) = &self.min else { return Ok(Freshness::Recent) };
        let problem = "`min` is not a cursor. Pass one from the change log, unchanged";
        min.parse().map(Freshness::Since).map_err(|_| Refusal::Usage(problem.into()))
    }
}

/// A cache may keep the reply, but must ask whether it is still current.
fn reply<T>(reading: &Reading<T>, request: &HttpRequest) -> HttpResponse {
    let mut response = HttpResponse::Ok();
    response.insert_header((CACHE_CONTROL, "no-cache"));
    let tag = EntityTag::new_strong(reading.digest.clone());
    etag::reply(response, request, tag, "application/json", Bytes::from_owner(reading.json.clone()))
}

fn with_cursor(mut response: HttpResponse, cursor: Option<Cursor>) -> HttpResponse {
    // A cursor is URL-safe, and so always a valid header.
    if let Some(cursor) = cursor.and_then(|it| HeaderValue::try_from(it.to_string()).ok()) {
        response.headers_mut().insert(CURSOR, cursor);
    }
    response
}

impl From<MatchError> for Refusal {
    fn from(error: MatchError) -> Self {
        match error {
            MatchError::Database(error) => error.into(),
            MatchError::Usage(problem) => Self::Usage(problem),
            MatchError::NotFound(_) => Self::NotFound(error.to_string()),
            MatchError::Missed(missed) => Self::Missed(missed),
        }
    }
}
