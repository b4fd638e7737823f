//! Extracts for skip-record, and the lines around a fault.

use super::*;
use crate::feed::{EXTRACT_FIRST_LINE, excerpts, extract};

#[test]
fn an_extract_holds_just_the_chosen_records_as_sent_one_to_a_line() {
    let body = "<sport id='1'/>\n<s:Event xmlns:s='x' id='2' n='two'\r\n name='\"Å\"\r\n&#10;&amp;' \
                new='1'><result id='3'/></s:Event><sport name='A & B'/>";
    let file = gzip(latin1(&feed(body).replace("UTF-8", "ISO-8859-1")));
    let bytes = extract(&file[..], &OPTIONS, &[1, 3].into()).unwrap();

    let extracted = String::from_utf8(bytes).unwrap();
    let lines: Vec<_> = extracted.lines().skip(EXTRACT_FIRST_LINE as usize - 1).collect();
    let event = r#"<Event id="2" n="two" name='"Å" &#10;&amp;' new="1"/>"#;
    assert_eq!(lines, [event, r#"<sport name="A & B"/>"#, "</spocosy>"]);

    let fixed = extracted.replace("two", "2").replace("name=\"A & B\"", "id=\"4\"");
    assert_eq!(cell(&read(fixed).records()[0], "name"), Some(text("\"Å\" \n&")));
}

#[test]
fn an_extract_never_lacks_a_record_silently() {
    let result = extract(feed("<sport id='1'/>").as_bytes(), &OPTIONS, &[0, 1].into());
    assert!(matches!(result, Err(ReadError::Fault(_))));
}

fn around(bytes: &[u8], line: u64, context: usize) -> Vec<String> {
    let lines = lines_around(bytes, &Fault::new("", "").at_line(line), context);
    lines.into_iter().map(|line| format!("{} {}", line.number, line.text)).collect()
}

#[test]
fn lines_are_numbered_as_faults_number_them() {
    let file = gzip(utf16("\u{feff}\r\nå\r\nb\rc\nd", u16::to_le_bytes));
    assert_eq!(around(&file, 3, 1), ["2 å", "3 b", "4 c"]);
    assert_eq!(around(&file, 1, 1), ["1 ", "2 å"]);
    assert_eq!(around(&file, 6, 1), ["5 d"]);
    assert_eq!(around(&file, u64::MAX, 1), [""; 0]);
}

#[test]
fn damaged_files_are_shown_as_far_as_they_go() {
    assert_eq!(around(b"a\nMalm\xf6\nb\n", 2, 5), ["1 a", "2 Malm\u{fffd}", "3 b"]);
    assert_eq!(around(b"<?xml version='1.0' encoding='x'?>\nb", 2, 0), ["2 b"]);
    let packed = gzip("<a>\nb\n");
    assert_eq!(around(&packed[..packed.len() - 4], 2, 5), ["1 <a>", "2 b"]);
}

#[test]
fn a_long_line_is_shortened() {
    let lines = around(format!("{}\nb", "😀".repeat(50_000)).as_bytes(), 1, 1);
    assert_eq!(lines, [format!("1 {}…", "😀".repeat(2000)), "2 b".to_owned()]);
}

/// What is marked for each fault, once it has been through a reason.
fn marks(bytes: &[u8], fault: &Fault) -> Vec<Option<String>> {
    let fault = Fault::from_reason(&fault.reason()).unwrap();
    let marked = |lines: Vec<crate::feed::Line>| {
        assert!(lines.iter().all(|line| line.text.len() < 2100));
        lines.into_iter().find_map(|line| Some(line.text[line.mark?].to_owned()))
    };
    excerpts(|| Ok(bytes), &fault, 1).unwrap().into_iter().map(marked).collect()
}

#[test]
fn the_fault_alone_is_marked_on_a_long_line_with_or_without_an_offset() {
    let good = "<bettingoffer id='7' odds='2' currency='2,10 å'/>".repeat(500);
    let long_name = format!("<sport id='1' {}='x' n='1'/>{good}", "a".repeat(5000));
    let cases = [
        ("<bettingoffer id='7' currency='x' odds = '2,10' n='1'/></spocosy>", "odds = '2,10'"),
        ("<bettingoffer id='7'\r\n ODDS='&#50;,1'\r\n/></spocosy>", "ODDS='&#50;,1'"),
        ("<sport id='7' name='a' name='b'/></spocosy>", "name='b'"),
        ("<sport name='a'/></spocosy>", "<sport name='a'"),
        ("<sport id='7' name=a n='1'/></spocosy>", "name=a"),
        ("<bettingoffer id='7' odds='2' currency='E", "currency='E"),
        ("<bettingoffer id='7' od", "<bettingoffer id='7' od"),
        ("", ""),
        ("</event>", "</event>"),
        ("</spocosy>OK", "OK"),
        (&long_name, &format!("{}…", "a".repeat(200))),
    ];
    for (ending, expected) in cases {
        let text = format!("<spocosy>{good}{ending}");
        for bytes in
            [text.clone().into(), gzip(utf16(&format!("\u{feff}{text}"), u16::to_le_bytes))]
        {
            let fault = read(&bytes).first_fault().unwrap();
            let at_offset = &text.replace('\r', "")[fault.offset.unwrap() as usize..];
            assert!(at_offset.starts_with(expected.trim_end_matches('…')), "{fault}");
            for fault in [Fault { offset: None, ..fault.clone() }, fault] {
                assert_eq!(marks(&bytes, &fault), [Some(expected.to_owned())], "{fault}");
            }
        }
    }
}

#[test]
fn each_fault_of_a_record_is_marked_until_it_is_mended() {
    let file = feed("<bettingoffer id='7' odds='two' volume='many' n='1'/>");
    let fault = read(&file).first_fault().unwrap();
    let (odds, volume) = (Some("odds='two'".to_owned()), Some("volume='many'".to_owned()));
    assert_eq!(marks(file.as_bytes(), &fault), [odds, volume.clone()]);
    let edited = file.replace("'two'", "'2.5'\n");
    assert_eq!(marks(edited.as_bytes(), &fault), [None, volume]);
}

#[test]
fn a_value_that_the_server_refused_is_found_as_it_was_sent() {
    let file = feed("<sport id='7' odds='2.10'/><bettingoffer id='07' odds='2.10'/>");
    let record = Fault::new("refused", "").at_line(3).in_record("bettingoffer", Some("7"));
    let value = record.clone().in_column("odds").with_value("2.1");
    let expected =
        ["<bettingoffer id='07' odds='2.10'", "odds='2.10'"].map(|it| Some(it.to_owned()));
    assert_eq!(marks(file.as_bytes(), &record.and([&value])), expected);
}
