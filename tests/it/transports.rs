//! Every way in which a sender may wrap a push.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use crate::support::*;

const FORM: (&str, &str) = ("Content-Type", "application/x-www-form-urlencoded");
const XML: (&str, &str) = ("Content-Type", "text/xml");
const ENCODED: (&str, &str) = ("Content-Encoding", "gzip");

fn url_encoded(content: impl AsRef<[u8]>) -> Vec<u8> {
    let encoded: String = url::form_urlencoded::byte_serialize(content.as_ref()).collect();
    format!("before=1&xml={encoded}&after=2").into()
}

#[test]
fn a_push_is_acknowledged_stored_and_archived_in_every_wrapping() {
    type Wrap = fn(&str) -> Vec<u8>;
    let transports: [(&str, &[_], Wrap); 11] = [
        ("multipart field", &[MULTIPART], |xml| multipart(xml, None)),
        ("multipart file", &[MULTIPART], |xml| multipart(xml, Some("push.xml"))),
        ("gzip in a multipart field", &[MULTIPART], |xml| multipart(gzip(xml), None)),
        ("gzip in a multipart file", &[MULTIPART], |xml| multipart(gzip(xml), Some("push.xml.gz"))),
        ("URL-encoded field", &[FORM], |xml| url_encoded(xml)),
        ("gzip in a URL-encoded field", &[FORM], |xml| url_encoded(gzip(xml))),
        ("raw", &[XML], |xml| xml.into()),
        ("raw without a type", &[], |xml| xml.into()),
        ("raw labelled as a form", &[FORM], |xml| xml.into()),
        ("bare gzip", &[], |xml| gzip(xml)),
        ("declared gzip", &[XML, ENCODED], |xml| gzip(xml)),
    ];
    let daemon = Daemon::running(Engine::Sqlite);
    for (id, (transport, headers, wrap)) in (1..).zip(transports) {
        let document = feed([record("participant", id).set("name", "Østenby & Sons + 100% =🏆")]);
        let reply = daemon.post("/receive.php", headers, wrap(&document));
        assert!(reply.is_acknowledgement(), "{transport}: {reply:?}");
        daemon.drain();
        let archived = daemon.files("Parsed");
        assert_eq!(archived.len() as i64, id, "{transport}");
        assert_eq!(read_feed(archived.last().unwrap()), document.as_bytes(), "{transport}");
        daemon.db.assert_holds([document]);
    }
}

#[test]
fn any_path_takes_a_push_and_serves_nothing() {
    let daemon = Daemon::running(Engine::Sqlite);
    let paths =
        ["/", "/spocosy/receive_file.php", "/Receive.aspx?customer=7", "/metrics", "/api/status"];
    for (id, path) in (1..).zip(paths) {
        assert!(daemon.post(path, &[XML], sport(id)).is_acknowledgement(), "{path}");
        let reply = request("GET", &daemon.push_port.url(path), &[], &[]);
        assert_eq!(
            (reply.status, reply.headers["allow"].to_str().unwrap()),
            (405, "POST"),
            "{path}"
        );
    }
    daemon.drain();
    daemon.db.assert_holds_only((1..=5).map(sport));
}

#[test]
fn a_whole_body_is_acknowledged_and_kept_whatever_it_holds() {
    let daemon = Daemon::running(Engine::Sqlite);
    let bodies: [&[u8]; 3] =
        [b"<html><h1>502 Bad Gateway</h1></html>", b"not XML", b"\x00\xff\xfe\x01"];
    for body in bodies {
        daemon.reject(body);
        assert_eq!(read_feed(daemon.files("Error").last().unwrap()), body);
    }
}

#[test]
fn an_empty_or_cut_upload_gets_400_and_leaves_nothing() {
    let daemon = Daemon::running(Engine::Sqlite);
    let whole = multipart(sport(1), None);
    let uploads: [(_, &[u8]); 4] = [
        (XML, b""),
        (FORM, b"xml="),
        (MULTIPART, &multipart("", None)),
        (MULTIPART, &whole[..whole.len() - 30]),
    ];
    for (header, body) in uploads {
        let reply = daemon.post("/", &[header], body);
        assert_eq!(reply.status, 400, "{reply:?}");
        assert!(!reply.body.is_empty() && !reply.body.contains("RECEIVED_OK"), "{reply:?}");
    }

    let mut connection = TcpStream::connect(daemon.push_port.address()).unwrap();
    write!(connection, "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 9999\r\n\r\n{}", sport(1))
        .unwrap();
    connection.shutdown(Shutdown::Write).unwrap();
    let mut reply = String::new();
    connection.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 400") && !reply.contains("RECEIVED_OK"), "{reply}");

    daemon.load(sport(2));
    daemon.db.assert_holds_only([sport(2)]);
    assert_eq!((daemon.files("Parsed").len(), daemon.files("Error").len()), (1, 0));
}

#[test]
fn a_large_upload_is_streamed_and_not_held_in_memory() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.pause();
    let before = daemon.process().peak_memory_mib();
    assert!(daemon.post("/", &[XML], sport(1) + &" ".repeat(64 << 20)).is_acknowledgement());
    let grown = daemon.process().peak_memory_mib() - before;
    assert!(grown < 24, "a push of 64 MiB took {grown} MiB");
}
