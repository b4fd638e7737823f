//! Extracts for skip-record, and the lines around a fault.

use super::*;
use crate::feed::{EXTRACT_FIRST_LINE, extract, lines_around};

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
    let lines = lines_around(bytes, &Fault::new("", "").at_line(line), context).unwrap();
    lines.into_iter().map(|(number, text)| format!("{number} {text}")).collect()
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

#[test]
fn a_push_on_one_line_is_shown_from_its_faulty_record() {
    let good: String = (0..200).map(|id| format!("<sport id='{id}' name='å'/>")).collect();
    let file = format!("<spocosy>{good}<bettingoffer id='7' odds='2,10'/></spocosy>");
    let outcome = read(&file);
    let lines = lines_around(file.as_bytes(), &outcome.first_fault().unwrap(), 1).unwrap();
    assert_eq!(lines, [(1, "…<bettingoffer id='7' odds='2,10'/></spocosy>".to_owned())]);
}
