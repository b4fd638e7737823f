//! Checks the host, the origin and the token of a request. Probes and assets are exempt.
//!
//! The listener may have no token, and a browser sends a remembered token by itself. So a token is
//! not enough. The host check stops another site from reading through DNS rebinding, and the origin
//! check stops it from acting through a form or a script.

use actix_web::body::MessageBody;
use actix_web::dev::{RequestHead, ServiceRequest, ServiceResponse};
use actix_web::http::header::{ACCEPT, HOST, ORIGIN, SET_COOKIE};
use actix_web::http::uri::Authority;
use actix_web::middleware::Next;
use actix_web::web;
use url::Host;

use super::cookie::Cookies;
use super::openapi::is_data_route;
use super::refusal::Refusal;
use super::{Console, pages};
use crate::auth::Tokens;
use crate::config::Admin;

pub(super) struct Guard {
    tokens: Tokens,
    /// The admin tokens too.
    read_tokens: Tokens,
    cookies: Cookies,
    hosts: Vec<String>,
}

impl Guard {
    pub fn new(settings: &Admin) -> Self {
        Self {
            tokens: Tokens::new(&settings.token),
            read_tokens: Tokens::new(&[&settings.token[..], &settings.read_token].concat()),
            cookies: Cookies::new(&settings.token),
            hosts: settings.hosts.clone(),
        }
    }

    pub fn check(&self, head: &RequestHead) -> Result<(), Refusal> {
        let reads_data = head.method.is_safe() && is_data_route(head.uri.path());
        let tokens = if reads_data { &self.read_tokens } else { &self.tokens };
        if header(head, HOST.as_str()).is_some_and(|host| !self.is_ours(host)) {
            Err(Refusal::ForeignHost)
        } else if !head.method.is_safe() && is_cross_site(head) {
            Err(Refusal::CrossSite)
        } else if !tokens.accepts(head) && !self.cookies.accepts(head) {
            Err(Refusal::Token)
        } else {
            Ok(())
        }
    }

    /// Nobody else can point a plain address or `localhost` at this machine.
    fn is_ours(&self, host: &[u8]) -> bool {
        let Ok(authority) = Authority::try_from(host) else { return false };
        match Host::parse(authority.host().trim_end_matches('.')) {
            Ok(Host::Domain(name)) => name == "localhost" || self.hosts.contains(&name),
            address => address.is_ok(),
        }
    }
}

pub(super) async fn middleware(
    console: web::Data<Console>,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse> {
    let wants_page = wants_page(request.head());
    let response = match console.guard.check(request.head()) {
        Ok(()) => next.call(request).await?.map_into_boxed_body(),
        Err(refusal) => request.error_response(refusal),
    };
    let refusal = response.response().error().and_then(|error| error.as_error::<Refusal>());
    let mut response = match refusal.filter(|_| wants_page).map(pages::refused) {
        Some(page) => response.into_response(page),
        None => response,
    };
    if let Some(cookie) = console.guard.cookies.issue(response.request().head()) {
        response.headers_mut().insert(SET_COOKIE, cookie);
    }
    Ok(response)
}

/// Whether to show an error as a page. A page's relative links only work directly under `/`.
fn wants_page(head: &RequestHead) -> bool {
    head.uri.path().rfind('/') == Some(0)
        && header(head, ACCEPT.as_str()).is_some_and(|types| types.starts_with(b"text/html"))
}

/// Browsers send at least one of these headers with every POST, and scripts send neither.
fn is_cross_site(head: &RequestHead) -> bool {
    if let Some(site) = header(head, "sec-fetch-site") {
        return site != b"same-origin";
    }
    header(head, ORIGIN.as_str()).is_some_and(|origin| {
        let from = origin.strip_prefix(b"http://").or(origin.strip_prefix(b"https://"));
        from.zip(header(head, HOST.as_str()))
            .is_none_or(|(from, to)| !from.eq_ignore_ascii_case(to))
    })
}

fn header<'a>(head: &'a RequestHead, name: &str) -> Option<&'a [u8]> {
    head.headers.get(name).map(|value| value.as_bytes())
}
