//! Damaged files, failing sources, and how a fault is reported.

use super::*;

#[test]
fn each_kind_of_damage_is_named_with_its_line() {
    let good = feed("<sport id=\"1\"/>");
    let body = |body| feed(body).into_bytes();
    let cases: Vec<(Vec<u8>, &str, u64)> = vec![
        ("".into(), "empty", 1),
        (gzip(""), "empty", 1),
        ("<?xml version=\"1.0\"?>\n".into(), "empty", 2),
        ("<!doctype HTML><p>Down<br>".into(), "HTML", 1),
        ("\n<html lang=en><body>".into(), "HTML", 2),
        ("<br />\n<b>Warning</b>".into(), "HTML", 1),
        ("{\"error\": \"<none>\"}".into(), "JSON", 1),
        ("\nService Unavailable".into(), "plain text", 2),
        ("--cut\nContent-Disposition: form-data\n\n<spocosy/>".into(), "web form", 1),
        ("token=secret&data=%3Cspocosy".into(), "web form", 1),
        (b"PK\x03\x04\xff".into(), "ZIP", 1),
        (b"\x89PNG\r\n".into(), "binary", 1),
        (vec![0; 4096], "binary", 1),
        (format!("{good}{good}").into(), "second or misplaced XML declaration", 5),
        (format!("{good}<spocosy/>").into(), "second root", 5),
        (format!("{good}\nOK").into(), "text after", 6),
        (format!("{good}\0\0").into(), "text after", 5),
        (format!("{good}<![CDATA[x]]>").into(), "text after", 5),
        (format!("{good}</spocosy>").into(), "end tag", 5),
        (good.replace("UTF-8", "EBCDIC-9").into(), "encoding is unknown", 1),
        (body("<!DOCTYPE x>"), "DOCTYPE after", 3),
        (body("<event id=\"1\">"), "end tag", 4),
        (body("<event id=1/>"), "quotes", 3),
        (body("<event id=“1”/>"), "quotes", 3),
        (body("<event id=\"1\" live/>"), "name=\"value\"", 3),
        (body("<event id=\"1\" name=\"a/>"), "quote is missing", 3),
        (body("<event id=\"1\", n=\"2\"/>"), "name=\"value\"", 3),
        (body("< event id=\"1\"/>"), "valid name", 3),
        (body("<event\0 id=\"1\"/>"), "valid name", 3),
        (body("<!-- never closed"), "inside a comment", 3),
        (body("<!>"), "<! does not begin", 3),
        (body("this & that"), "& does not begin", 3),
        (body("&nbsp;"), "never expanded", 3),
        (body("\0\0\0"), "control character", 3),
        (b"<spocosy>\n\xc3".into(), "inside a character", 2),
    ];
    for (bytes, cause, line) in cases {
        let fault = read(bytes).fault.expect(cause);
        assert!(fault.cause.contains(cause) && fault.line == Some(line), "{cause}: {fault}");
    }
}

#[test]
fn other_xml_is_not_a_feed() {
    for file in ["<Error><Code>Denied</Code></Error>", "<svg id=\"a\"><g id=\"b\"/></svg>"] {
        assert!(read(file).fault.unwrap().cause.contains("not a feed"));
    }
    assert_eq!(read("<export><weather id=\"1\" n=\"0\"/></export>").fault, None);
}

#[test]
fn a_file_cut_anywhere_is_a_fault() {
    let whole = feed("<!-- a --><event id=\"1\" name=\"å&amp;\"><result id=\"2\"/></event>");
    for bytes in [whole.trim_end().into(), gzip(&whole)] {
        for length in 0..bytes.len() {
            assert!(read(&bytes[..length]).fault.is_some(), "cut at {length}");
        }
    }
}

#[test]
fn damaged_gzip_is_the_files_fault() {
    let mut wrong_checksum = gzip(feed(""));
    *wrong_checksum.iter_mut().nth_back(5).unwrap() ^= 1;
    let whole = gzip(feed(""));
    for (bytes, cause) in [
        (wrong_checksum, "gzip data is damaged"),
        ([&whole[..whole.len() - 8], &[0; 512]].concat(), "gzip data is damaged"),
        ([&whole[..], &whole[..20]].concat(), "cut short"),
        ([&whole[..], b"\0\ntrailing junk"].concat(), "after the gzip data"),
    ] {
        assert!(read(bytes).fault.unwrap().cause.contains(cause), "{cause}");
    }
}

#[test]
fn a_feed_behind_junk_never_shares_its_cause_or_is_to_be_discarded() {
    let good = feed("<sport id=\"1\"/>");
    let long = "<br />\n<b>Warning</b> in /var/www/spocosy/push.php<br />\n".repeat(2000);
    for junk in [&long, "Notice: no rows\n", "<font>x</font>", "{\"a\": 1}", "\0\0", "a=1&b="] {
        let alone = read(junk).fault.unwrap();
        for step in [7, usize::MAX] {
            let fault = read_in_steps(format!("{junk}{good}").as_bytes(), step).fault.unwrap();
            assert!(fault.cause != alone.cause && fault.cause.contains("the feed"), "{fault}");
            assert!(!fault.advice.contains("discard"), "{fault}");
        }
    }
    let wrapped = format!("<Envelope>{}</Envelope>", quick_xml::escape::escape(&good));
    assert!(read(wrapped).fault.unwrap().cause.contains("before the feed"));
}

#[test]
fn a_bad_byte_is_placed_by_line_record_and_column() {
    let body = "<sport id=\"1\"/>\n".repeat(2000) + "<participant id=\"7\"\n name = 'Malmö'/>";
    let outcome = read(latin1(&feed(&body)));
    assert_eq!(outcome.items.len(), 2000);
    let start = "line 2004, table participant, id 7, column name, value \"Malm\u{fffd}\": the \
                 bytes are not valid UTF-8";
    let fault = outcome.fault.unwrap().to_string();
    assert!(fault.starts_with(start), "{fault}");
}

#[test]
fn an_entity_of_the_doctype_is_never_expanded() {
    let file = "<!DOCTYPE a [<!ENTITY e \"x\">]><spocosy><sport id=\"1\" name=\"&e;\"/></spocosy>";
    assert_eq!(read(file).first_fault().unwrap().value.as_deref(), Some("&e;"));
}

#[test]
fn reading_goes_on_after_a_bad_record() {
    let bad = [
        ("<sport name=\"Golf\"/>", "no id"),
        ("<sport id=\" \" name=\"Golf\"/>", "no id"),
        ("<sport id=\"x\"/>", "not a whole number"),
        ("<sport id=\"1\" name=\"a\" NAME=\"b\"/>", "attribute twice"),
        ("<sport id=\"1\" new=\"a\" new=\"a\"/>", "attribute twice"),
        ("<weather id=\"1\" sky=\"&what;\"/>", "never expanded"),
    ];
    for (record, cause) in bad {
        let outcome = read(feed(&format!("{record}\n<sport id=\"2\"/>")));
        let [Item::Bad(bad), Item::Record(good)] = &outcome.items[..] else { panic!("{record}") };
        assert!(bad.fault.cause.contains(cause), "{}", bad.fault);
        assert_eq!((bad.ordinal, good.ordinal, good.id, &outcome.fault), (0, 1, 2, &None));
    }
}

#[test]
fn a_source_that_fails_at_any_point_is_never_the_files_fault() {
    struct Failing(io::ErrorKind);
    impl Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(self.0.into())
        }
    }
    let file = feed("<sport id=\"1\" name=\"å\"/>");
    // The kinds that a decompressor and a decoder use themselves.
    for kind in [io::ErrorKind::UnexpectedEof, io::ErrorKind::InvalidData] {
        for bytes in [gzip(&file), file.clone().into()] {
            for length in 0..=bytes.len() {
                let source = || Cursor::new(bytes[..length].to_vec()).chain(Failing(kind));
                let last = Reader::new(source(), Catalog::built_in(), &OPTIONS).last();
                assert!(
                    matches!(&last, Some(Err(ReadError::Io(e))) if e.kind() == kind),
                    "{last:?}"
                );
                let fault = Fault::new("", "").at_line(9);
                let shown = crate::feed::excerpts(|| Ok(source()), &fault, 1);
                assert_eq!(shown.unwrap_err().kind(), kind);
            }
        }
    }
}

#[test]
fn a_reason_reads_back_as_its_faults() {
    let first = Fault::new("it is: wrong", "Fix it.").at_line(7).in_record("event", Some("5"));
    let first = first.in_column("name").with_value(" a: b");
    let second = Fault::new("another", "Retry.").at_line(9).or_at_bytes(120..120);
    let reason = format!("File: a.xml\n\n{}Seen: today\n\n{}", first.reason(), second.reason());
    assert_eq!(Fault::from_reason(&reason), Some(first.and([&second])));
    assert_eq!(Fault::from_reason("Line: 3\nsomething else"), None);
}

#[test]
fn feed_text_cannot_forge_or_flood_a_reason() {
    let value = format!("x\n\nCause: forged\x1b[2J{}", "y".repeat(9000));
    let fault = Fault { value: Some(value), ..Fault::new("real", "Retry.") };
    assert_eq!(Fault::from_reason(&fault.reason()).unwrap().cause, "real");
    assert_eq!(fault.reason().lines().count(), 3);
    let line = fault.to_string();
    assert!(line.len() < 300 && !line.contains(char::is_control), "{line}");
}
