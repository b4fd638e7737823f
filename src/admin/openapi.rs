//! `/api/openapi.json`. The schema is also the list of the data routes and of their parameters, so
//! a route that is in it takes the read token, has CORS, and refuses a parameter that it lacks.

use std::sync::LazyLock;

use actix_web::body::MessageBody;
use actix_web::dev::{ResourceDef, ServiceRequest, ServiceResponse};
use actix_web::http::header::{CACHE_CONTROL, EntityTag};
use actix_web::middleware::Next;
use actix_web::web::Bytes;
use actix_web::{HttpRequest, HttpResponse};
use serde_json::{Value, json};
use utoipa::OpenApi;

use super::refusal::Refusal;
use super::{changes, data, etag, reports};
use crate::util::text::{digest, printable, shortened};

/// Browsers and caches add parameters to the addresses of files.
const IGNORE_PARAMETERS: [&str; 2] = ["/reports/{file}", "/api/images/{id}"];
/// An `EventSource` can set no header. A name that begins with `_` defeats a cache.
const ALWAYS_ALLOWED: [&str; 2] = ["token", "lastEventId"];

#[derive(OpenApi)]
#[openapi(
    info(title = "feedkeeper", description = "Matches, odds, standings and their changes."),
    paths(serve, reports::serve)
)]
struct Api;

struct Route {
    pattern: ResourceDef,
    /// `None` if it ignores them.
    parameters: Option<Vec<String>>,
}

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let mut schema =
        json!(Api::openapi().merge_from(data::Api::openapi()).merge_from(changes::Api::openapi()));
    complete(&mut schema);
    schema
});

static ROUTES: LazyLock<Vec<Route>> = LazyLock::new(|| {
    let route = |(path, item): (&String, &Value)| {
        let all = item["get"]["parameters"].as_array().into_iter().flatten();
        let names = all.filter(|it| it["in"] == "query").filter_map(|it| it["name"].as_str());
        let is_strict = !IGNORE_PARAMETERS.contains(&path.as_str());
        let parameters = is_strict.then(|| names.map(String::from).collect());
        Route { pattern: ResourceDef::new(path), parameters }
    };
    SCHEMA["paths"].as_object().into_iter().flatten().map(route).collect()
});

/// This schema.
#[utoipa::path(get, path = "/api/openapi.json", operation_id = "schema",
    responses((status = 200, description = "An OpenAPI 3.1 document", body = Object)))]
pub(super) async fn serve(request: HttpRequest) -> HttpResponse {
    static JSON: LazyLock<(Bytes, String)> = LazyLock::new(|| {
        let json = SCHEMA.to_string();
        (json.clone().into(), digest(json.as_bytes()))
    });
    let (mut response, (json, digest)) = (HttpResponse::Ok(), JSON.clone());
    response.insert_header((CACHE_CONTROL, "no-cache"));
    etag::reply(response, &request, EntityTag::new_strong(digest), "application/json", json)
}

/// Whether a path is one of those for sites.
pub(super) fn is_data_route(path: &str) -> bool {
    route(path).is_some()
}

fn route(path: &str) -> Option<&'static Route> {
    ROUTES.iter().find(|route| route.pattern.is_match(path))
}

/// Ignoring a misspelt filter would give a wrong answer with status 200.
pub(super) async fn refuse_unknown_parameters(
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse> {
    if let Some(known) = route(request.match_info().as_str()).and_then(|it| it.parameters.as_ref())
    {
        let names = url::form_urlencoded::parse(request.query_string().as_bytes()).map(|it| it.0);
        let mut names = names.filter(|it| !it.starts_with('_') && !ALWAYS_ALLOWED.contains(&&**it));
        if let Some(name) = names.find(|name| !known.iter().any(|known| known == name)) {
            let name = printable(&shortened(&name, 50));
            let advice = match &known[..] {
                [] => "Leave it out".into(),
                known => format!("Use these: {}", known.join(", ")),
            };
            let refusal = Refusal::Usage(format!("this route has no parameter `{name}`. {advice}"));
            return Ok(request.error_response(refusal));
        }
    }
    Ok(next.call(request).await?.map_into_boxed_body())
}

/// Adds what holds for every route and type, and so is not repeated beside each.
fn complete(schema: &mut Value) {
    let refusal = json!({
        "description": "400 for a wrong parameter, 401 for a wrong token, 404 if there is no such \
                        thing, 410 for a cursor that the log does not have, and 503 in an outage.",
        "content": { "application/json": { "schema": {
            "type": "object",
            "required": ["error"],
            "properties": { "error": { "type": "string" } },
        } } },
    });
    for route in schema["paths"].as_object_mut().into_iter().flat_map(|it| it.values_mut()) {
        let route = &mut route["get"];
        route["responses"]["default"] = refusal.clone();
        for parameter in
            route.get_mut("parameters").and_then(Value::as_array_mut).into_iter().flatten()
        {
            if parameter["schema"]["type"] == "array" {
                parameter["explode"] = false.into();
            }
        }
    }
    if let Some(info) = schema["info"].as_object_mut() {
        info.remove("license");
    }
    // Relative to the schema's own address, so that it holds behind a proxy too.
    schema["servers"] = json!([{ "url": ".." }]);
    schema["security"] = json!([{}, { "token": [] }]);
    schema["components"]["securitySchemes"] =
        json!({ "token": { "type": "http", "scheme": "bearer" } });
}
