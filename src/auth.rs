//! Checks a request's token, given as `?token=`, a Bearer token or a Basic password.

use actix_web::dev::RequestHead;
use actix_web::http::header::AUTHORIZATION;
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};

use crate::config::Secret;

/// Holds SHA-256 digests. They all have one length, so timing does not reveal a token's length.
pub struct Tokens(Vec<[u8; 32]>);

impl Tokens {
    pub fn new(tokens: &[Secret]) -> Self {
        Self(tokens.iter().map(|token| Sha256::digest(token.expose()).into()).collect())
    }

    /// With no tokens, every request is admitted.
    pub fn accepts(&self, head: &RequestHead) -> bool {
        if self.0.is_empty() {
            return true;
        }
        let mut known = Choice::from(0);
        for offered in offered_tokens(head) {
            let digest: [u8; 32] = Sha256::digest(offered).into();
            for token in &self.0 {
                known |= token.ct_eq(&digest);
            }
        }
        known.into()
    }
}

/// Only the first of each kind counts, so that one request cannot try many guesses.
fn offered_tokens(head: &RequestHead) -> Vec<Vec<u8>> {
    let mut pairs = head.uri.query().unwrap_or_default().split('&');
    let mut offered = Vec::new();
    if let Some(token) = pairs.find_map(|pair| pair.strip_prefix("token=")) {
        // A `+` means a space in a form, but itself in a pasted base64 token. Both are tried.
        offered.push(percent_decode_str(token).collect());
        offered.push(percent_decode_str(&token.replace('+', " ")).collect());
    }
    offered.extend(authorization(head));
    offered
}

fn authorization(head: &RequestHead) -> Option<Vec<u8>> {
    let header = str::from_utf8(head.headers.get(AUTHORIZATION)?.as_bytes()).ok()?;
    let (scheme, value) = header.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => {
            let pair = BASE64_STANDARD.decode(value.trim()).ok()?;
            pair.splitn(2, |byte| *byte == b':').nth(1).map(Vec::from)
        }
        _ => None,
    }
}
