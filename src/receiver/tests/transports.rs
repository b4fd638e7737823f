use std::net::Shutdown;

use super::*;

#[test]
fn every_transport_stores_the_feed_byte_for_byte() {
    let listener = Listener::start("");
    let file = "\"xml\"; filename=\"../../a.xml\"\r\nContent-Type: application/octet-stream";
    for feed in [FEED.to_vec(), gzip(FEED), FEED.repeat(3000)] {
        let field = multipart(&[("id", b"7"), ("\"xml\"", &feed), ("more", b"8")]);
        let form = [b"a=1&b&", &urlencoded(&feed)[..], b"&c=2"].concat();
        for (headers, body) in [
            (MULTIPART, gzip(&field)),
            (MULTIPART, field),
            (MULTIPART, multipart(&[(file, &feed)])),
            (FORM, gzip(&form)),
            (FORM, form),
            (FORM, feed.clone()),
            (MULTIPART, feed.clone()),
            ("Content-Type: text/xml\r\n", feed.clone()),
            ("", feed.clone()),
        ] {
            assert_eq!(listener.post(headers, &body).status, 200, "{headers}");
            let mut stream = listener.open("POST /", &format!("{headers}{CHUNKED}"));
            stream.write_all(&chunked(&body)).unwrap();
            assert_eq!(Reply::from(stream).status, 200, "{headers}");
            assert!(listener.take_stored() == [&feed[..], &feed], "{headers}");
        }
    }
    assert_eq!(listener.metrics.pushes.get(), 54);
    assert_eq!(
        listener.metrics.push_bytes.get(),
        18 * (3001 * FEED.len() + gzip(FEED).len()) as u64
    );
}

#[test]
fn a_field_that_was_never_encoded_is_not_decoded() {
    let listener = Listener::start("");
    for prelude in ["", "\r\n ", "\u{feff}"] {
        let feed = [prelude.as_bytes(), FEED].concat();
        listener.post(FORM, &[b"xml=", &feed[..]].concat());
        assert_eq!(listener.take_stored(), [feed]);
    }
}

#[test]
fn a_field_that_was_never_encoded_ends_after_its_root() {
    let listener = Listener::start("");
    let joined = [FEED, b"<spocosy><![CDATA[<a>&b=c]]></spocosy>"].concat();
    for feed in [FEED, &joined, b"<spocosy/>", b"<spocosy v='1'></spocosy><!-- a&b -->"] {
        listener.post(FORM, &[b"xml=", feed, b"&id=%41&xml=", feed, b"&"].concat());
        assert_eq!(listener.take_stored(), [feed, feed]);
    }
}

#[test]
fn a_body_without_an_xml_field_is_kept_as_sent() {
    let listener = Listener::start("");
    for (headers, body) in [
        (MULTIPART, multipart(&[("file", FEED)])),
        (MULTIPART, multipart(&[("file", &FEED.repeat(3000))])),
        ("Content-Type: multipart/form-data\r\n", multipart(&[("xml", FEED)])),
        (MULTIPART, b"--cut\nContent-Disposition: form-data; name=xml\n\n<a/>\n--cut--\n".into()),
        ("Content-Type: multipart/form-data; boundary=other\r\n", multipart(&[("xml", FEED)])),
        (FORM, b"data=%3Ca%2F%3E&xmlns=1".to_vec()),
        (FORM, gzip(FEED)[..20].to_vec()),
        ("", b" ".to_vec()),
    ] {
        assert_eq!(listener.post(headers, &body).status, 200);
        assert!(listener.take_stored() == [body], "{headers}");
    }
}

#[test]
fn a_field_that_states_its_length_is_stored_whole_or_not_at_all() {
    let listener = Listener::start("");
    let feed = "<spocosy><venue id='1' name='Malmö Århus'/></spocosy>".repeat(3000);
    let post = |length: usize| {
        let name = format!("xml\r\nContent-Length: {length}");
        listener.post(MULTIPART, &multipart(&[(&name, feed.as_bytes()), ("more", b"8")]))
    };
    for wrong in [feed.chars().count(), feed.len() - 1, feed.len() + 1, feed.len() + 9] {
        assert_eq!(post(wrong).status, 400, "{wrong}");
    }
    assert!(post(feed.len() - 2).text.contains("Content-Length"));
    assert_eq!(post(feed.len()).status, 200);
    assert!(listener.take_stored() == [feed.as_bytes()]);
}

#[test]
fn each_of_several_xml_fields_becomes_a_file() {
    let listener = Listener::start("");
    listener.post(MULTIPART, &multipart(&[("xml", b"1"), ("xml", b""), ("XML", b"2")]));
    listener.post(FORM, b"xml=3&%78ml=4");
    assert_eq!(listener.post(FORM, &b"xml=5&".repeat(9)).status, 413);
    assert_eq!(listener.take_stored(), [b"1", b"2", b"3", b"4"]);
}

#[test]
fn an_empty_push_is_refused() {
    let listener = Listener::start("");
    let (no_field, empty_field) = (multipart(&[]), multipart(&[("xml", b"")]));
    let forms = [(MULTIPART, &no_field[..]), (MULTIPART, &empty_field), (FORM, b"xml=")];
    for (headers, body) in forms.into_iter().chain(["", FORM, MULTIPART].map(|it| (it, &b""[..]))) {
        let reply = listener.post(headers, body);
        assert!(reply.status == 400 && reply.text.contains("is empty"), "{}", reply.text);
    }
    assert!(listener.take_stored().is_empty());
}

#[test]
fn a_cut_upload_is_refused_and_leaves_nothing() {
    let (listener, feed) = (Listener::start(""), FEED.repeat(3000));
    let form = multipart(&[("xml", &feed)]);
    for (headers, body) in [("", &feed), (FORM, &urlencoded(&feed)), (MULTIPART, &form)] {
        let declared = (length(body.len() + 1), body.clone());
        let unended = (CHUNKED.into(), chunked(body).strip_suffix(b"0\r\n\r\n").unwrap().into());
        for (framing, bytes) in [declared, unended] {
            let mut stream = listener.open("POST /", &(framing + headers));
            stream.write_all(&bytes).unwrap();
            stream.shutdown(Shutdown::Write).unwrap();
            let reply = Reply::from(stream);
            assert!(reply.status == 400 && reply.text.contains("cut off"), "{}", reply.text);
        }
    }
    for kept in [20, 1000, form.len() - 4] {
        assert_eq!(listener.post(MULTIPART, &form[..kept]).status, 400);
    }
    assert!(listener.take_stored().is_empty());
}

#[test]
fn pushes_over_many_connections_are_all_stored() {
    let listener = Listener::start("");
    let mut sent: Vec<_> =
        (0..640).map(|number| format!("<a id='{number}'/>").into_bytes()).collect();
    std::thread::scope(|scope| {
        for feeds in sent.chunks(10) {
            scope.spawn(|| {
                feeds.iter().for_each(|it| assert_eq!(listener.post("", it).status, 200))
            });
        }
    });
    let mut stored = listener.take_stored();
    stored.sort();
    sent.sort();
    assert_eq!(stored, sent);
}
