//! Lets pages on the hosts in `admin.allow_origins` read the data routes.

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::Method;
use actix_web::http::header::{self, HeaderValue};
use actix_web::middleware::Next;
use actix_web::{HttpResponse, web};

use super::Console;
use super::openapi::is_data_route;

const GRANTS: [(header::HeaderName, &str); 4] = [
    (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, HEAD"),
    (
        header::ACCESS_CONTROL_ALLOW_HEADERS,
        "Authorization, Cache-Control, If-None-Match, Last-Event-ID",
    ),
    (header::ACCESS_CONTROL_EXPOSE_HEADERS, "ETag, Feedkeeper-Cursor, Retry-After"),
    (header::ACCESS_CONTROL_MAX_AGE, "3600"),
];

/// It runs before the guard, because a browser sends no token when it asks for permission.
pub(super) async fn middleware(
    console: web::Data<Console>,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse> {
    let allowed = &console.app.config.admin.allow_origins;
    if allowed.is_empty() || !is_data_route(request.path()) {
        return Ok(next.call(request).await?.map_into_boxed_body());
    }
    let origin = request.headers().get(header::ORIGIN).cloned();
    let origin = origin.filter(|origin| allowed.iter().any(|it| it == "*" || it == origin));
    let mut response = if request.method() == Method::OPTIONS && origin.is_some() {
        request.into_response(HttpResponse::NoContent())
    } else {
        next.call(request).await?.map_into_boxed_body()
    };
    let headers = response.headers_mut();
    headers.append(header::VARY, HeaderValue::from_static("Origin"));
    if let Some(origin) = origin {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        for (name, value) in GRANTS {
            headers.insert(name, HeaderValue::from_static(value));
        }
    }
    Ok(response)
}
