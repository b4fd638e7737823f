use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

#[test]
fn any_of_the_tokens_in_any_of_their_places_lets_a_push_in() {
    let listener = Listener::start("token = ['old', 'n+w:/=']");
    let basic = |pair| format!("Authorization: Basic {}\r\n", BASE64_STANDARD.encode(pair));
    for (path, headers, status) in [
        ("/?a=1&token=old", String::new(), 200),
        ("/?token=n+w:/=", String::new(), 200),
        ("/?token=n%2Bw%3A%2F%3D", String::new(), 200),
        ("/", "Authorization: bearer old\r\n".into(), 200),
        ("/", basic("anyone:n+w:/="), 200),
        ("/", basic("old:wrong"), 401),
        ("/", String::new(), 401),
        ("/?token=", String::new(), 401),
        ("/?token=ol", String::new(), 401),
        ("/?token=older", String::new(), 401),
        ("/?token=RECEIVED_OK&token=old", String::new(), 401),
    ] {
        let reply = listener.post_to(path, &headers, FEED);
        assert_eq!(reply.status, status, "{path} {headers}");
        assert_eq!(reply.text.contains("www-authenticate: Basic"), status == 401);
    }
    assert_eq!(listener.take_stored().len(), 5);
}

#[test]
fn a_forwarded_address_counts_only_from_a_trusted_proxy() {
    let from = |hops: &str| format!("X-Forwarded-For: {hops}\r\n");
    assert_eq!(Listener::start("allow = '192.0.2.1'").post(&from("192.0.2.1"), FEED).status, 403);
    let proxied =
        Listener::start("allow = '192.0.2.0/28'\ntrusted_proxies = ['127.0.0.1', '10.0.0.1']");
    for (headers, status) in [
        (from("192.0.2.1"), 200),
        (from("::ffff:192.0.2.1"), 200),
        (from("junk, 192.0.2.1:4711, 10.0.0.1"), 200),
        (from("192.0.2.1, 198.51.100.1"), 403),
        (from("192.0.2.1") + &from("198.51.100.1"), 403),
        (from("192.0.2.1, unknown"), 403),
        (String::new(), 403),
    ] {
        assert_eq!(proxied.post(&headers, FEED).status, status, "{headers}");
    }
}

#[test]
fn an_ipv4_sender_matches_a_mapped_network_but_not_all_of_ipv6() {
    for (allow, status) in [("127.0.0.1", 200), ("::ffff:127.0.0.0/104", 200), ("::/0", 403)] {
        assert_eq!(Listener::start(&format!("allow = '{allow}'")).post("", FEED).status, status);
    }
}

#[test]
fn nothing_but_pushes_is_served() {
    assert_eq!(Reply::from(Listener::start("").open("GET /metrics", "")).status, 405);
}
