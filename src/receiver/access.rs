//! Who may push: the allow list, trusted proxies and tokens.

use std::net::{IpAddr, SocketAddr};

use actix_web::dev::RequestHead;
use actix_web::http::header::X_FORWARDED_FOR;
use ipnet::IpNet;

use super::refusal::Refusal;
use crate::auth::Tokens;
use crate::config::Push;

pub(super) struct Access {
    /// One for each token, to tell which was used.
    tokens: Vec<Tokens>,
    allow: Vec<IpNet>,
    proxies: Vec<IpNet>,
}

impl Access {
    pub fn new(settings: &Push) -> Self {
        Self {
            tokens: settings.token.chunks(1).map(Tokens::new).collect(),
            allow: settings.allow.clone(),
            proxies: settings.trusted_proxies.clone(),
        }
    }

    /// The nearest address that is not a trusted proxy's. Each proxy appends its peer to
    /// `X-Forwarded-For`, so anything further left may be forged.
    pub fn sender(&self, head: &RequestHead) -> Option<IpAddr> {
        let mut sender = head.peer_addr?.ip().to_canonical();
        let lines: Vec<_> = head.headers.get_all(X_FORWARDED_FOR).collect();
        for hop in lines.iter().rev().flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','))
        {
            if !contains_address(&self.proxies, sender) {
                break;
            }
            let hop = str::from_utf8(hop).ok()?.trim();
            let address =
                hop.parse().or_else(|_| hop.parse().map(|socket: SocketAddr| socket.ip()));
            sender = address.ok()?.to_canonical();
        }
        Some(sender)
    }

    pub fn check_address(&self, sender: Option<IpAddr>) -> Result<(), Refusal> {
        let allowed = self.allow.is_empty()
            || sender.is_some_and(|address| contains_address(&self.allow, address));
        if allowed { Ok(()) } else { Err(Refusal::Address) }
    }

    pub fn check_token(&self, head: &RequestHead) -> Result<(), Refusal> {
        let accepted = self.tokens.is_empty() || self.token_number(head).is_some();
        if accepted { Ok(()) } else { Err(Refusal::Token) }
    }

    /// Which of the configured tokens the request has, counted from 1.
    pub fn token_number(&self, head: &RequestHead) -> Option<u64> {
        (1..).zip(&self.tokens).find(|(_, token)| token.accepts(head)).map(|(number, _)| number)
    }
}

fn contains_address(networks: &[IpNet], address: IpAddr) -> bool {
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
