//! Reads a `Content-Type` as leniently as PHP does.

use actix_web::http::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use bytesize::ByteSize;

/// The form field that holds the feed.
pub(super) const FEED_FIELD: &str = "xml";
/// Room for boundaries, part headers and small fields beside the feed.
const FORM_OVERHEAD: u64 = 64 * 1024;

/// What the `Content-Type` claims. `curl -d @file` calls anything a URL-encoded form.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum BodyType {
    Multipart,
    UrlEncoded,
    Other,
}

impl BodyType {
    pub fn of(headers: &HeaderMap) -> Self {
        let value = headers.get(CONTENT_TYPE).map(|value| value.as_bytes().to_ascii_lowercase());
        match value {
            Some(value) if value.starts_with(b"multipart/") => Self::Multipart,
            Some(value) if value.starts_with(b"application/x-www-form-urlencoded") => {
                Self::UrlEncoded
            }
            _ => Self::Other,
        }
    }

    /// The longest body that could hold a feed of no more than `max_size`.
    pub fn max_body_size(self, max_size: ByteSize) -> u64 {
        match self {
            Self::Multipart => max_size.as_u64().saturating_add(FORM_OVERHEAD),
            Self::UrlEncoded => max_size.as_u64().saturating_mul(3).saturating_add(FORM_OVERHEAD),
            Self::Other => max_size.as_u64(),
        }
    }
}

pub(super) fn charset(headers: &HeaderMap) -> Option<String> {
    parameter(headers, "charset").map(|name| name.trim_matches('\'').to_owned())
}

/// Headers with the boundary in quotes. The parser needs them around `=` or `/`, and some senders
/// leave them out.
pub(super) fn for_multipart(headers: &HeaderMap) -> HeaderMap {
    let quoted = parameter(headers, "boundary").and_then(|boundary| {
        HeaderValue::from_str(&format!("multipart/form-data; boundary=\"{boundary}\"")).ok()
    });
    quoted.map(|value| (CONTENT_TYPE, value)).into_iter().collect()
}

fn parameter<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let header = headers.get(CONTENT_TYPE)?.to_str().ok()?;
    let after_name = &header[header.to_ascii_lowercase().find(name)? + name.len()..];
    let value = after_name.trim_start().strip_prefix('=')?.trim_start();
    match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split([';', ',']).next().map(str::trim_end),
    }
}
