//! What a receiver's URL says about it.

use std::net::{SocketAddr, UdpSocket};

use sha2::{Digest, Sha256};
use url::Url;

/// Whether `url` leads straight to the listener on `listen`. A proxy in between cannot be seen
/// here, so that listener also refuses the pushes itself.
pub fn is_listener(url: &Url, listen: SocketAddr) -> bool {
    let own = listen.ip().to_canonical();
    let is_own = |target: SocketAddr| {
        let ip = target.ip().to_canonical();
        // Only this machine's addresses can be bound.
        let is_local = || (own.is_ipv6() || ip.is_ipv4()) && UdpSocket::bind((ip, 0)).is_ok();
        ip == own
            || (ip.is_unspecified() && own.is_loopback())
            || (own.is_unspecified() && is_local())
    };
    // A name that does not resolve is an outage, which sending reports.
    url.port_or_known_default() == Some(listen.port())
        && url.socket_addrs(|| None).unwrap_or_default().into_iter().any(is_own)
}

/// Names the receiver's journal. The query and the password do not count, so a token can change.
pub fn folder_name(url: &Url) -> String {
    let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default());
    let path = Sha256::digest(url.path());
    let path = u32::from_be_bytes([path[0], path[1], path[2], path[3]]);
    format!("{host}-{}-{path:08x}", port.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_own_listener_is_known_under_any_of_its_addresses() {
        for (url, listen, expected) in [
            ("http://127.0.0.1:8080/x", "127.0.0.1:8080", true),
            ("http://localhost:8080", "127.0.0.1:8080", true),
            ("http://0.0.0.0:8080", "127.0.0.1:8080", true),
            ("https://127.0.0.2", "0.0.0.0:443", true),
            ("http://127.0.0.1", "[::]:80", true),
            ("http://127.0.0.2:8080", "127.0.0.1:8080", false),
            ("http://127.0.0.1:8090", "0.0.0.0:8080", false),
            ("http://192.0.2.200:8080", "0.0.0.0:8080", false),
        ] {
            let found = is_listener(&url.parse().unwrap(), listen.parse().unwrap());
            assert_eq!(found, expected, "{url} and {listen}");
        }
    }

    #[test]
    fn a_new_token_keeps_the_journal_and_another_path_does_not() {
        let name = |url: &str| folder_name(&url.parse().unwrap());
        assert_eq!(name("https://u:old@staging/a?token=old"), name("https://staging:443/a"));
        assert_ne!(name("https://staging/a"), name("https://staging/b"));
    }
}
