//! Answers 304 to a client that already has the content.

use actix_web::http::StatusCode;
use actix_web::http::header::{ETag, EntityTag, IfNoneMatch};
use actix_web::web::Bytes;
use actix_web::{HttpMessage, HttpRequest, HttpResponse, HttpResponseBuilder};

pub(super) fn reply(
    mut response: HttpResponseBuilder,
    request: &HttpRequest,
    tag: EntityTag,
    content_type: &str,
    content: Bytes,
) -> HttpResponse {
    let is_known = request.get_header().is_some_and(|known| match known {
        IfNoneMatch::Any => true,
        IfNoneMatch::Items(tags) => tags.iter().any(|known| is_same(known, &tag)),
    });
    response.insert_header(ETag(tag));
    if is_known {
        response.status(StatusCode::NOT_MODIFIED).finish()
    } else {
        response.content_type(content_type).body(content)
    }
}

/// A proxy that compresses a reply changes its tag: nginx weakens it, and Apache adds the encoding.
fn is_same(known: &EntityTag, ours: &EntityTag) -> bool {
    matches!(known.tag().strip_prefix(ours.tag()), Some("" | "-gzip" | "-br"))
}
