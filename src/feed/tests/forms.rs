//! Files as people and programs save them.

use super::*;
use crate::feed::metadata::SubscriptionUpdate;

const RECORD: &str = r#"<participant id="7" name="Måkevik &amp; Co" n="1" del="no"/>"#;

#[test]
fn every_ordinary_form_reads_like_the_clean_file_however_its_bytes_arrive() {
    let clean = feed(RECORD);
    let changed = |from: &str, to: &str| clean.replace(from, to).into_bytes();
    let declaring = |encoding| clean.replace("UTF-8", encoding);
    let marked = |encoding| format!("\u{feff}{}", declaring(encoding));
    let doctype = "?><!DOCTYPE spocosy SYSTEM \"s.dtd\" [<!ENTITY a \"b>\">]><!-- <c> --><?d e?>";
    let prefixed = r#"<s:spocosy xmlns:s="urn:s"><s:participant s:id="7" xsi:type="x"
        name="Måkevik &amp; Co" n="1" del="no"/></s:spocosy>"#;
    let forms: Vec<(&str, Vec<u8>, u64)> = vec![
        ("BOM", marked("UTF-8").into(), 3),
        ("BOM against the declaration", marked("ISO-8859-1").into(), 3),
        ("Latin-1", latin1(&declaring("iso-8859-1")), 3),
        ("Latin-1 after blanks", latin1(&("\n".repeat(300) + &declaring("latin1"))), 303),
        ("UTF-16LE", utf16(&marked("UTF-16"), u16::to_le_bytes), 3),
        ("UTF-16BE", utf16(&marked("UTF-16"), u16::to_be_bytes), 3),
        ("UTF-16 without BOM", utf16(&declaring("UTF-16"), u16::to_be_bytes), 3),
        ("UTF-16 resaved as UTF-8", declaring("utf-16").into(), 3),
        ("UTF-8 declared as ASCII", declaring("US-ASCII").into(), 3),
        ("CRLF", changed("\n", "\r\n"), 3),
        ("CR", changed("\n", "\r"), 3),
        ("one line", changed("\n", ""), 1),
        ("blank lines first", format!("\r\n \n{clean}").into(), 5),
        ("no declaration", clean.split_once('\n').unwrap().1.into(), 2),
        ("DOCTYPE, comment, instruction", changed("?>", doctype), 3),
        ("comment at the end", format!("{clean}<!-- done -->\n\n").into(), 3),
        ("namespace", changed("<participant", "<participant xmlns=\"urn:s\""), 3),
        ("prefixes", prefixed.into(), 1),
        ("single quotes", changed("\"", "'"), 3),
        ("a tag over lines", changed("\" n", "\"\n\tn"), 3),
        ("character references", changed("å", "&#xE5;"), 3),
        ("letter case", changed("participant id=\"7\" name", "PARTICIPANT Id=\"7\" NAME"), 3),
        ("case of an end tag", changed("\"no\"/>", "\" No \">\n</Participant >"), 3),
        ("wrappers", feed(&format!("<a><lineup>{RECORD}</lineup></a><sport/>")).into(), 3),
        ("foreign root", format!("<export>{RECORD}</export>").into(), 1),
        ("a record as root", RECORD.into(), 1),
        ("gzip", gzip(&clean), 3),
        ("padded gzip", [gzip(&clean), b"\r\n\0\0".into()].concat(), 3),
        ("gzip members", [gzip(&clean[..50]), gzip(""), gzip(&clean[50..])].concat(), 3),
    ];
    let expected = read(&clean).records().remove(0);
    assert_eq!((expected.id, cell(&expected, "name")), (7, Some(text("Måkevik & Co"))));
    for (form, bytes, line) in forms {
        for step in [1, usize::MAX] {
            let outcome = read_in_steps(&bytes, step);
            assert_eq!((outcome.first_fault(), &outcome.metadata.drift), (None, &vec![]), "{form}");
            assert_eq!(outcome.records(), [Record { line, ..expected.clone() }], "{form}");
        }
    }
}

#[test]
fn lines_and_characters_survive_the_edges_of_buffers() {
    let records = (0..3000).map(|id| format!("<sport id=\"{id}\" name=\"é€😀\"/>\r\n"));
    let file = format!("\u{feff}<spocosy>\r\n{}</spocosy>", records.collect::<String>());
    for bytes in [utf16(&file, u16::to_le_bytes), gzip(&file), file.into()] {
        let records = read(bytes).records();
        assert_eq!(records.len(), 3000);
        for (index, record) in (0..).zip(&records) {
            assert_eq!((record.ordinal, record.line), (index, index + 2));
            assert_eq!(cell(record, "name"), Some(text("é€😀")));
        }
    }
}

#[test]
fn an_envelope_without_records_is_a_good_file() {
    for file in ["<spocosy/>", "<query-response/>", "<push><Subscription-Update a=\"1\"/></push>"] {
        assert_eq!(read(file).records(), []);
    }
}

#[test]
fn the_envelope_is_reported_and_never_a_fault() {
    let outcome = read(feed(
        r#"<subscription-update subscriptionid=" 7" last_push="2026-03-20T18:00:00+01:00"
             current_push="soon" exec="a&b"/><subscription-update/>"#,
    ));
    let update = |subscription: &str, last_push: Option<&str>| SubscriptionUpdate {
        subscription: subscription.to_owned(),
        last_push: last_push.map(str::to_owned),
        current_push: None,
    };
    let expected = [update("7", Some("2026-03-20 17:00:00")), update("", None)];
    assert_eq!(outcome.metadata.updates, expected);
    assert_eq!(outcome.records(), []);
}

#[test]
fn a_record_takes_nothing_from_its_parent_and_absent_differs_from_empty() {
    let file = feed(r#"<event id="1" name="A" n="3"><event id="2" startdate=""/></event>"#);
    let child = &read(file).records()[1];
    let cells = ["id", "name", "n", "startdate"].map(|column| cell(child, column));
    assert_eq!(cells, [Some(Value::Integer(2)), None, None, Some(Value::Null)]);
}
