//! Keeps a browser signed in after it has opened a page with `?token=`.

use actix_web::dev::RequestHead;
use actix_web::http::header::{COOKIE, HeaderValue};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::auth::Tokens;
use crate::config::Secret;

/// Each admin token, with the `name=value` that stands for it.
pub(super) struct Cookies(Vec<(Tokens, String)>);

impl Cookies {
    pub fn new(tokens: &[Secret]) -> Self {
        let cookie = |token: &Secret| {
            let digest = Sha256::new_with_prefix("console cookie").chain_update(token.expose());
            let digest = BASE64_URL_SAFE_NO_PAD.encode(digest.finalize());
            // A host's ports share their cookies, so consoles with other tokens need other names.
            let (name, value) = digest.split_at(6);
            (Tokens::new(std::slice::from_ref(token)), format!("feedkeeper-{name}={value}"))
        };
        Self(tokens.iter().map(cookie).collect())
    }

    pub fn accepts(&self, head: &RequestHead) -> bool {
        let lines = head.headers.get_all(COOKIE).map(HeaderValue::as_bytes);
        lines.flat_map(|line| line.split(|byte| *byte == b';')).any(|sent| {
            self.0.iter().any(|(_, cookie)| cookie.as_bytes().ct_eq(sent.trim_ascii()).into())
        })
    }

    /// The `Set-Cookie` for a page whose address holds an admin token.
    ///
    /// Without `Path`, it covers just the prefix that a proxy serves the console under. `Lax` lets
    /// a link from a chat open the console, and keeps the cookie from another site's POST.
    pub fn issue(&self, head: &RequestHead) -> Option<HeaderValue> {
        let is_page = head.uri.path().rfind('/') == Some(0);
        head.uri.query()?.split('&').find(|pair| is_page && pair.starts_with("token="))?;
        let (_, cookie) = self.0.iter().find(|(token, _)| token.accepts(head))?;
        let is_https =
            head.headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        let secure = if is_https { "; Secure" } else { "" };
        format!("{cookie}; HttpOnly; SameSite=Lax{secure}").parse().ok()
    }
}
