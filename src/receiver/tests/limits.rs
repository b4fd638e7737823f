use std::thread::sleep;

use super::*;

const EXPECT: &str = "Expect: 100-continue\r\n";

/// An upload that the listener has asked for the body of.
pub(super) fn invited(listener: &Listener, size: usize) -> TcpStream {
    let mut stream = listener.open("POST /", &(length(size) + EXPECT));
    let mut invitation = [0; 25];
    stream.read_exact(&mut invitation).unwrap();
    assert_eq!(&invitation, b"HTTP/1.1 100 Continue\r\n\r\n");
    stream
}

#[test]
fn what_the_headers_decide_is_refused_without_a_body() {
    for (settings, status) in [
        ("max_size = '1KiB'", 413),
        ("token = 'a'", 401),
        ("allow = '192.0.2.1'", 403),
        ("min_free = '1000PiB'", 503),
    ] {
        let listener = Listener::start(settings);
        for expect in ["", EXPECT] {
            let stream = listener.open("POST /XML_RECEIVED_OK", &(length(2000) + expect));
            stream.shutdown(std::net::Shutdown::Write).unwrap();
            let reply = Reply::from(stream);
            assert_eq!(reply.status, status, "{settings} {expect}");
            assert_eq!(reply.text.contains("retry-after: 5"), status == 503);
        }
    }
}

#[test]
fn the_size_limit_is_on_the_feed_and_not_on_its_wrapping() {
    let listener = Listener::start("max_size = '1KiB'");
    for (size, status) in [(1024, 200), (1025, 413)] {
        let feed = vec![b'<'; size];
        let forms = [(FORM, urlencoded(&feed)), (MULTIPART, multipart(&[("xml", &feed)]))];
        for (headers, body) in forms.into_iter().chain([("", feed.clone()), (FORM, feed.clone())]) {
            let mut stream = listener.open("POST /", &format!("{headers}{CHUNKED}"));
            stream.write_all(&chunked(&body)).unwrap();
            assert_eq!(Reply::from(stream).status, status, "{headers}");
            assert_eq!(listener.post(headers, &body).status, status, "{headers}");
        }
    }
    let padded = gzip(&multipart(&[("padding", &[b' '; 70_000]), ("xml", FEED)]));
    assert_eq!(listener.post(MULTIPART, &padded).status, 413);
    assert_eq!(listener.take_stored().len(), 8);
    assert_eq!(listener.metrics.pushes_refused.get_or_create(&[("reason", "too_large")]).get(), 9);
}

#[test]
fn a_stalled_or_trickling_sender_times_out() {
    let listener = Listener::start("timeout = '300ms'");
    assert_eq!(Reply::from(listener.open("POST /", &length(1000))).status, 408);
    let mut trickling = listener.open("POST /", &length(15));
    for _ in 0..15 {
        trickling.write_all(b"x").unwrap();
        sleep(Duration::from_millis(80));
    }
    assert_eq!(Reply::from(trickling).status, 408);
    assert!(listener.take_stored().is_empty());
}

#[test]
fn at_max_uploads_a_push_gets_503_until_a_slow_sender_is_evicted() {
    let listener = Listener::start("max_uploads = 1");
    let slow = invited(&listener, 1000);
    let reply = listener.post("", FEED);
    assert!(reply.status == 503 && reply.text.contains("retry-after"), "{}", reply.text);
    wait_until("the slow sender is evicted", || listener.post("", FEED).status == 200);
    assert_eq!(Reply::from(slow).status, 503);
    assert_eq!(listener.take_stored(), [FEED]);
}

#[test]
fn a_push_that_cannot_be_stored_is_not_acknowledged_until_it_can() {
    let listener = Listener::start("");
    let ready = || readiness(&listener.config.push, &listener.spool);
    fs::remove_dir(listener.config.inbox_dir()).unwrap();
    fs::write(listener.config.inbox_dir(), "").unwrap();
    let reply = listener.post("", FEED);
    assert!(reply.status == 503 && !reply.text.contains("inbox"), "{}", reply.text);
    assert!(ready().unwrap_err().contains("inbox"));
    fs::remove_file(listener.config.inbox_dir()).unwrap();
    fs::create_dir(listener.config.inbox_dir()).unwrap();
    assert_eq!((listener.post("", FEED).status, ready()), (200, Ok(())));
    let greedy = Push { min_free: Some(bytesize::ByteSize(u64::MAX)), ..Push::default() };
    assert!(readiness(&greedy, &listener.spool).unwrap_err().contains("push.min_free"));
}
