//! What has no place in the catalog is reported, and fails nothing.

use super::*;
use crate::feed::limits::{MAX_DRIFT_ENTRIES, MAX_UPDATES};

fn sightings(body: &str) -> Vec<String> {
    let outcome = read(feed(body));
    assert_eq!(outcome.first_fault(), None);
    let drift = outcome.metadata.drift.into_iter();
    drift
        .map(|s| format!("{} {}.{} {} {}", s.kind.as_str(), s.table, s.name, s.count, s.sample))
        .collect()
}

#[test]
fn an_unknown_attribute_is_one_drift_entry_in_any_letter_case() {
    let body = r#"<event_participant id="1" kitFK=""/><Event_Participants id="2" KITFK="a&amp;b"/>
        <event_participant id="3" kitfk="c" xml:id="x"/>"#;
    let expected =
        ["attribute event_participants.kitFK 3 a&b", "attribute event_participants.xml:id 1 x"];
    assert_eq!(sightings(body), expected);
}

#[test]
fn an_unknown_record_reports_its_columns_and_still_yields_its_children() {
    let body = r#"<Weather ID="1" n="0" Sky="rain"><sport id="9"/></Weather><weather id="2"/>"#;
    let record = r#"record weather. 2 <Weather ID="1" n="0" Sky="rain"/>"#;
    assert_eq!(sightings(body), [record, "attribute weather.Sky 1 rain"]);
    assert_eq!(read(feed(body)).records()[0].id, 9);
}

#[test]
fn text_and_elements_without_an_id_are_not_dropped_silently() {
    for (body, entry) in [
        ("<event id='1'>\n a &amp; <![CDATA[<b>]]>\n</event>", "text event. 1 a & <b>"),
        ("<event id='1'><Note>late</Note></event>", "text note. 1 late"),
        ("<paging next='2'/>", "text paging. 1 <paging next=\"2\"/>"),
        ("<event xml:lang='en'></event>", "text event. 1 <event xml:lang=\"en\"/>"),
        ("Login failed", "text spocosy. 1 Login failed"),
    ] {
        assert_eq!(sightings(body), [entry]);
    }
}

#[test]
fn wrappers_blanks_and_namespaces_are_not_drift() {
    let body = "<lineup xmlns:a='b'><results>\n <![CDATA[ ]]>&#32;</results></lineup><event/>";
    assert_eq!(sightings(body), [""; 0]);
    assert_eq!(read("<export by='me'><sport id='1'/></export>").metadata.drift, []);
}

#[test]
fn metadata_is_bounded_in_count_and_length() {
    let long = "é".repeat(500);
    let mut body = format!("<{long} id='1' {long}='{long}'/>");
    body.extend((0..MAX_DRIFT_ENTRIES).map(|index| format!("<sport id='1' a{index}='' a0x=''/>")));
    body.extend((0..MAX_UPDATES).map(|_| "<subscription-update current_push='2026-01-01'/>"));
    body.push_str("<subscription-update current_push='2026-01-02'/>");
    let FileMetadata { drift, drift_overflow, updates } = read(feed(&body)).metadata;

    assert_eq!(
        (drift.len(), drift_overflow, drift[3].count),
        (MAX_DRIFT_ENTRIES, 3, MAX_DRIFT_ENTRIES as u64)
    );
    let lengths = [&drift[1].table, &drift[1].name, &drift[1].sample].map(|s| s.chars().count());
    assert_eq!(lengths, [128, 128, 200]);
    assert_eq!(updates.len(), MAX_UPDATES);
    assert_eq!(updates[MAX_UPDATES - 1].current_push.as_deref(), Some("2026-01-02 00:00:00"));
}

#[test]
fn ordinals_do_not_depend_on_the_catalog() {
    let file = feed("<event id='1'/><event name='no id'/><events><sport id='2'/></events>");
    let only_sport = Catalog::new(vec![Catalog::built_in().named("sport").unwrap().clone()]);
    for catalog in [Catalog::built_in(), Arc::new(only_sport)] {
        let last = read_with(&file, catalog, &OPTIONS).items.pop();
        assert!(matches!(last, Some(Item::Record(Record { id: 2, ordinal: 2, .. }))));
    }
}

#[test]
fn metadata_can_be_taken_while_reading() {
    let file = Cursor::new(feed("<sport id='1' a='x'/><sport id='2' a='y'/>"));
    let mut reader = Reader::new(file, Catalog::built_in(), &OPTIONS);
    reader.next();
    assert_eq!(reader.take_metadata().drift[0].sample, "x");
    reader.next();
    assert_eq!(reader.metadata().drift[0].sample, "y");
}
