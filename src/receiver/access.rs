//! Who may push: the allow list, trusted proxies and tokens.

use std::net::{IpAddr, SocketAddr};

use actix_web::dev::RequestHead;
use actix_web::http::header::{AUTHORIZATION, X_FORWARDED_FOR};
use base64::prelude::{BASE64_STANDARD, Engine};
use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};

use super::refusal::Refusal;
use crate::config::Push;

pub(super) struct Access {
    /// Digests all have one length, so comparing them does not even reveal a token's.
    tokens: Vec<[u8; 32]>,
    allow: Vec<IpNet>,
    proxies: Vec<IpNet>,
}

impl Access {
    pub fn new(settings: &Push) -> Self {
        Self {
            tokens: settings.token.iter().map(|it| Sha256::digest(it.expose()).into()).collect(),
            allow: settings.allow.clone(),
            proxies: settings.trusted_proxies.clone(),
        }
    }

    /// The nearest address that is not a trusted proxy's. Each proxy appends its peer to
    /// `X-Forwarded-For`, so anything further left may be the sender's invention.
    pub fn sender(&self, head: &RequestHead) -> Option<IpAddr> {
        let mut sender = head.peer_addr?.ip().to_canonical();
        let lines: Vec<_> = head.headers.get_all(X_FORWARDED_FOR).collect();
        for hop in lines.iter().rev().flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','))
        {
            if !lists(&self.proxies, sender) {
                break;
            }
            let hop = str::from_utf8(hop).ok()?.trim();
            let address = hop.parse().or_else(|_| hop.parse().map(|it: SocketAddr| it.ip()));
            sender = address.ok()?.to_canonical();
        }
        Some(sender)
    }

    pub fn check_address(&self, sender: Option<IpAddr>) -> Result<(), Refusal> {
        let allowed = self.allow.is_empty() || sender.is_some_and(|it| lists(&self.allow, it));
        if allowed { Ok(()) } else { Err(Refusal::Address) }
    }

    pub fn check_token(&self, head: &RequestHead) -> Result<(), Refusal> {
        if self.tokens.is_empty() {
            return Ok(());
        }
        let mut known = Choice::from(0);
        for offered in offered_tokens(head) {
            let digest: [u8; 32] = Sha256::digest(offered).into();
            for token in &self.tokens {
                known |= token.ct_eq(&digest);
            }
        }
        if known.into() { Ok(()) } else { Err(Refusal::Token) }
    }
}

fn lists(networks: &[IpNet], address: IpAddr) -> bool {
    let mapped = match address {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(address) => address,
    };
    networks.iter().any(|network| match network {
        // A wider IPv6 network, such as ::/0, is not meant to let IPv4 in.
        IpNet::V6(network) if network.prefix_len() >= 96 => network.contains(&mapped),
        _ => network.contains(&address),
    })
}

/// Only the first of each kind counts, so that one request cannot try many guesses.
fn offered_tokens(head: &RequestHead) -> Vec<Vec<u8>> {
    let mut pairs = head.uri.query().unwrap_or_default().split('&');
    let mut offered = Vec::new();
    if let Some(token) = pairs.find_map(|pair| pair.strip_prefix("token=")) {
        // A plus is a space to a form encoder, and itself in a pasted base64 token.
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
