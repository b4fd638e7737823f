//! The routes for matches, odds, standings and images. Each names a request, and `reply` does the
//! rest.

use actix_web::http::header::{CACHE_CONTROL, EntityTag, HeaderName, HeaderValue};
use actix_web::web::{Bytes, Data, Path, ServiceConfig};
use actix_web::{FromRequest, HttpRequest, HttpResponse, ResponseError};
use serde::Deserialize;
use utoipa::{IntoParams, OpenApi};

use super::query::Query;
use super::refusal::Refusal;
use super::{Console, etag, get};
use crate::matches::model::{MatchPage, OddsPage, PricePage, StandingPage};
use crate::matches::requests::{
    Document, DocumentOptions, Image, ListOptions, Market, Matches, OddsOptions, Offers,
    PriceOptions, Prices, Standings,
};
use crate::matches::{Filter, Freshness, Match, MatchError, Request};

const CURSOR: HeaderName = HeaderName::from_static("feedkeeper-cursor");
/// A page has many logos, and they rarely change.
const IMAGE_CACHING: HeaderValue = HeaderValue::from_static("private, max-age=3600");

type Reply = Result<HttpResponse, Refusal>;

#[derive(OpenApi)]
#[openapi(paths(matches, document, odds, prices, standings, image))]
pub(super) struct Api;

pub(super) fn routes(api: &mut ServiceConfig) {
    api.service(get("/api/matches", matches))
        .service(get("/api/matches/{id}", document))
        .service(get("/api/matches/{id}/odds", odds))
        .service(get("/api/matches/{id}/odds/history", prices))
        .service(get("/api/standings", standings))
        .service(get("/api/images/{id}", image));
}

/// What every route here takes, apart from images.
#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Common {
    /// The id of a `language_type`. Names are translated where a translation exists.
    language: Option<i64>,
    /// A cursor from the change log. The reply is never older than that.
    min: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Id {
    id: i64,
}

/// A page of matches, without their incidents and line-ups.
#[utoipa::path(get, path = "/api/matches", params(Filter, ListOptions, Market, Common),
    responses((status = 200, description = "Up to about 1 MiB", body = MatchPage)))]
async fn matches(
    Query(filter): Query<Filter>,
    Query(options): Query<ListOptions>,
    Query(market): Query<Market>,
    (console, http): (Data<Console>, HttpRequest),
) -> Reply {
    reply(&console, &http, Matches { filter, options, market }).await
}

/// One match.
#[utoipa::path(get, path = "/api/matches/{id}", params(Id, DocumentOptions, Market, Common),
    responses((status = 200, description = "The whole match", body = Match)))]
async fn document(
    path: Path<Id>,
    Query(options): Query<DocumentOptions>,
    Query(market): Query<Market>,
    (console, http): (Data<Console>, HttpRequest),
) -> Reply {
    reply(&console, &http, Document { id: path.id, options, market }).await
}

/// Every bookmaker's offers on a match, closed ones too.
#[utoipa::path(get, path = "/api/matches/{id}/odds", params(Id, OddsOptions, Market, Common),
    responses((status = 200, description = "Up to about 1 MiB", body = OddsPage)))]
async fn odds(
    path: Path<Id>,
    Query(options): Query<OddsOptions>,
    Query(market): Query<Market>,
    (console, http): (Data<Console>, HttpRequest),
) -> Reply {
    reply(&console, &http, Offers { id: path.id, options, market }).await
}

/// How the prices of a selection have moved. It needs the history of `bettingoffer`.
#[utoipa::path(get, path = "/api/matches/{id}/odds/history", params(Id, PriceOptions, Common),
    responses((status = 200, description = "Up to about 1 MiB", body = PricePage)))]
async fn prices(
    path: Path<Id>,
    Query(options): Query<PriceOptions>,
    (console, http): (Data<Console>, HttpRequest),
) -> Reply {
    reply(&console, &http, Prices { id: path.id, options }).await
}

/// The provider's tables for a stage.
#[utoipa::path(get, path = "/api/standings", params(Standings, Common),
    responses((status = 200, description = "Up to about 1 MiB", body = StandingPage)))]
async fn standings(
    Query(request): Query<Standings>,
    (console, http): (Data<Console>, HttpRequest),
) -> Reply {
    reply(&console, &http, request).await
}

/// An image, such as a side's `logo`.
#[utoipa::path(get, path = "/api/images/{id}", params(Id),
    responses((status = 200, description = "Any other kind of image is `application/octet-stream`",
        content(("image/png"), ("image/jpeg"), ("image/gif"), ("image/webp"), ("application/octet-stream")))))]
async fn image(path: Path<Id>, (console, http): (Data<Console>, HttpRequest)) -> Reply {
    let mut response = reply_with(&console, &http, Image(path.id), &Common::default()).await?;
    if !response.status().is_client_error() {
        response.headers_mut().insert(CACHE_CONTROL, IMAGE_CACHING);
    }
    Ok(response)
}

async fn reply(console: &Console, http: &HttpRequest, request: impl Request) -> Reply {
    let common = Query::<Common>::extract(http).await?;
    reply_with(console, http, request, &common).await
}

async fn reply_with(
    console: &Console,
    http: &HttpRequest,
    request: impl Request,
    common: &Common,
) -> Reply {
    let problem = "`min` is not a cursor. Pass one from the change log, unchanged";
    let min = common.min.as_deref().map(str::parse).transpose();
    let min = min.map_err(|_| Refusal::Usage(problem.into()))?;
    let freshness = min.map_or(Freshness::Recent, Freshness::Since);
    let reading = console.matches.get(request, common.language, freshness).await?;
    let mut response = match reading.content() {
        Ok(_) => {
            let mut response = HttpResponse::Ok();
            // A cache may keep the reply, but must ask whether it is still current.
            response.insert_header((CACHE_CONTROL, "no-cache"));
            let tag = EntityTag::new_strong(reading.digest.clone());
            let bytes = Bytes::from_owner(reading.bytes.clone());
            etag::reply(response, http, tag, reading.content_type, bytes)
        }
        // With its cursor, a client can wait for a match that has not arrived.
        Err(error) => Refusal::from(error).error_response(),
    };
    // A cursor is URL-safe, and so always a valid header.
    if let Some(cursor) = reading.cursor.and_then(|it| HeaderValue::try_from(it.to_string()).ok()) {
        response.headers_mut().insert(CURSOR, cursor);
    }
    Ok(response)
}

impl From<MatchError> for Refusal {
    fn from(error: MatchError) -> Self {
        match error {
            MatchError::Database(error) => error.into(),
            MatchError::Usage(problem) => Self::Usage(problem),
            MatchError::Missed(missed) => Self::Missed(missed),
            MatchError::NoMatch(_)
            | MatchError::NoOutcome { .. }
            | MatchError::NoImage(_)
            | MatchError::NoHistory => Self::NotFound(error.to_string()),
        }
    }
}
