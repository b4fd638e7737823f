//! A value is typed by its column.

use super::*;
use crate::catalog::{Limit, Table};

/// What `sent` becomes in `table.column`.
fn stored(place: &str, sent: &str, catalog: Arc<Catalog>, zone: &str) -> Result<Value, Fault> {
    let (table, column) = place.split_once('.').unwrap();
    let options = Options { time_zone: TimeZone::posix(zone).unwrap(), max_size: None };
    let file = feed(&format!("<{table} id=\"5\" {column}=\"{sent}\"/>"));
    let outcome = read_with(file, catalog, &options);
    assert_eq!(outcome.fault, None, "a value fails its record, not its file");
    outcome.first_fault().map_or_else(|| Ok(cell(&outcome.records()[0], column).unwrap()), Err)
}

fn plain(place: &str, sent: &str) -> Result<Value, Fault> {
    stored(place, sent, Catalog::built_in(), "UTC0")
}

fn assert_refused(place: &str, cause: &str, values: &[&str]) {
    for sent in values {
        let fault = plain(place, sent).expect_err(sent);
        assert!(fault.cause.contains(cause), "{fault}");
        let found = format!("{}.{}", fault.table.unwrap(), fault.column.unwrap());
        assert_eq!((fault.line, &*found, fault.id.as_deref()), (Some(3), place, Some("5")));
        assert_eq!(fault.value.as_deref(), Some(*sent));
    }
}

#[test]
fn whole_numbers_are_exact_or_refused() {
    let cases = [(" 42 ", 42), ("+5", 5), ("-0", 0), ("007", 7), ("5.0", 5), ("-5.00", -5)];
    for (sent, number) in cases.into_iter().chain([("9223372036854775807", i64::MAX)]) {
        assert_eq!(plain("event.n", sent), Ok(Value::Integer(number)));
    }
    let odd = ["abc", "5.5", "1e3", "0x10", "1,000", "1.000", "1 000", ".0", "-", "NULL", "٣"];
    assert_refused("event.n", "not a whole number", &odd);
    assert_refused("event.n", "out of range", &["9223372036854775808", "-9223372036854775809"]);
}

#[test]
fn decimals_are_finite_and_have_a_point() {
    let cases = [("2.10", 2.1), (" +5", 5.0), (".5", 0.5), ("5.", 5.0), ("1E3", 1e3), ("0e9", 0.0)];
    for (sent, number) in cases {
        assert_eq!(plain("bettingoffer.odds", sent), Ok(Value::Decimal(number)));
    }
    assert_eq!(plain("bettingoffer.odds", "-0.0").unwrap().to_string(), "0");
    assert_refused("bettingoffer.odds", "comma", &["2,10", "1,234.5"]);
    assert_refused("bettingoffer.odds", "not a number", &["NaN", "inf", "0x1p3", "5/2", ".", "e"]);
    assert_refused("bettingoffer.odds", "out of range", &["1e999", "-1e999", "1e-999"]);
}

#[test]
fn empty_numbers_empty_times_and_zero_dates_are_null() {
    for place in ["event.n", "bettingoffer.odds", "event.ut", "object_participants.date_to"] {
        assert_eq!([plain(place, ""), plain(place, " ")], [Ok(Value::Null), Ok(Value::Null)]);
    }
    let from_php = ["-0001-11-30", "-0001-11-30 00:00:00", "-001-11-30T00:00:00-04:56"];
    for sent in ["0000-00-00", "0000-00-00 00:00:00", "0000-00-00T00:00:00.000Z"]
        .into_iter()
        .chain(from_php)
    {
        assert_eq!(plain("event.startdate", sent), Ok(Value::Null));
        assert_eq!(plain("object_participants.date_to", sent), Ok(Value::Null));
    }
}

#[test]
fn iso_times_take_one_form() {
    for (sent, time) in [
        (" 2024-02-29 18:30:05 ", "2024-02-29 18:30:05"),
        ("2026-07-02", "2026-07-02 00:00:00"),
        ("2026-07-02T18:30", "2026-07-02 18:30:00"),
        ("2026-07-02t18:30:05z", "2026-07-02 18:30:05"),
        ("20260702T183005Z", "2026-07-02 18:30:05"),
        ("2026-07-02 23:59:59.999999", "2026-07-02 23:59:59"),
        ("2016-12-31 23:59:60", "2016-12-31 23:59:59"),
        ("2026-07-02T00:30:00+02:00", "2026-07-01 22:30:00"),
        ("2026-07-02 18:30:00 -0530", "2026-07-03 00:00:00"),
        ("2026-07-02 18:30:00+02", "2026-07-02 16:30:00"),
        ("2026-07-02 18:30:00 UTC", "2026-07-02 18:30:00"),
        ("1000-01-01 00:00:00", "1000-01-01 00:00:00"),
        ("9999-12-31T23:59:59Z", "9999-12-31 23:59:59"),
    ] {
        assert_eq!(plain("event.startdate", sent), Ok(text(time)));
    }
}

#[test]
fn only_a_time_with_an_offset_is_converted_to_the_feeds_zone() {
    for (sent, time) in [
        ("2026-01-02T12:00:00Z", "2026-01-02 13:00:00"),
        ("2026-07-02T12:00:00Z", "2026-07-02 14:00:00"),
        ("2026-03-29 02:30:00", "2026-03-29 02:30:00"),
    ] {
        let zone = "CET-1CEST,M3.5.0,M10.5.0/3";
        assert_eq!(stored("event.ut", sent, Catalog::built_in(), zone), Ok(text(time)));
    }
}

#[test]
fn doubtful_times_are_refused() {
    let refused = |cause, values| assert_refused("event.startdate", cause, values);
    refused("ambiguous", &["03/04/2026", "3.4.26 18:30", "13-04-2026"]);
    refused("no such date", &["2026-02-29 10:00:00", "2026-00-00", "0000-00-00 10:00:00"]);
    refused("no such date", &["2026-07-02 24:00:00", "2026-07-02 18:30 CET", "2026-07-02 6:30 PM"]);
    refused("no such date", &["2026-07-02T18:30[Europe/Oslo]", "2026-07-02 18:30-20:00"]);
    refused("not an ISO", &["1782000000", "18:30", "2026", "2026/07/02", "today"]);
    refused("out of range", &["0999-12-31 23:59:59", "9999-12-31T23:59:59-01:00"]);
}

#[test]
fn a_date_column_takes_only_midnight() {
    let place = "object_participants.date_from";
    for sent in ["2026-07-02", "2026-07-02 00:00:00", "2026-07-02T00:00+02", "2026-07-02T02:00+02"]
    {
        assert_eq!(plain(place, sent), Ok(text("2026-07-02")));
    }
    assert_refused(place, "time of day", &["2026-07-02 18:30:00"]);
}

#[test]
fn text_is_kept_as_xml_defines_it() {
    for sent in ["007", " a ", "", "+2:33", "NULL", "x'); DROP TABLE event; -- \\"] {
        assert_eq!(plain("result.value", sent), Ok(text(sent)));
    }
    assert_eq!(plain("result.value", "a\r\nb\tc&#10;&amp;lt;"), Ok(text("a b c\n&lt;")));
    assert_refused("result.value", "& does not begin", &["A & B"]);
    assert_refused("result.value", "never expanded", &["Malm&ouml;"]);
    assert_refused("result.value", "no valid character", &["&#0;", "&#xD800;"]);
    assert_refused("result.value", "control character", &["a\0", "\x1b[2J", "&#1;"]);
    assert_refused("result.value", "holds a <", &["1 < 2"]);
}

#[test]
fn del_is_yes_no_or_absent() {
    assert_eq!(plain("event.del", " YES "), Ok(text("yes")));
    assert_eq!(cell(&read(feed("<event id='1' del=' '/>")).records()[0], "del"), None);
    assert_refused("event.del", "neither yes nor no", &["1", "true", "y"]);
}

fn limited(place: &str, limit: Limit, sent: &str) -> Result<Value, Fault> {
    let (table, column) = place.split_once('.').unwrap();
    let mut table: Table = Catalog::built_in().named(table).unwrap().clone();
    let position = table.position(column).unwrap();
    table.columns[position].limit = limit;
    let mut tables = Catalog::built_in().tables().to_vec();
    let id = Catalog::built_in().find(&table.name).unwrap();
    tables[id] = table;
    stored(place, sent, Arc::new(Catalog::new(tables)), "UTC0")
}

#[test]
fn a_value_that_a_narrow_column_would_alter_is_refused_with_advice() {
    let name = |sent: &str| limited("event.name", Limit::Characters(3), sent);
    let members = Limit::Choices(vec!["Finished".to_owned(), "Överkörd".to_owned()]);
    let status = |sent| limited("event.status_type", members.clone(), sent);
    let odds = |sent| limited("bettingoffer.odds", Limit::DecimalPlaces(2), sent);

    assert_eq!(name("åäö"), Ok(text("åäö")));
    assert_eq!(
        [status("FINISHED"), status("överkörd")],
        [text("Finished"), text("Överkörd")].map(Ok)
    );
    assert_eq!(status(""), Ok(Value::Null));
    assert_eq!(odds("2.1500"), Ok(Value::Decimal(2.15)));
    for refused in [name("abcd"), status("1"), status("delayed"), odds("2.155"), odds("1e-3")] {
        assert!(refused.unwrap_err().advice.contains("feedkeeper schema widen"));
    }
    let beyond_widening = name(&"x".repeat(1001)).unwrap_err();
    assert!(beyond_widening.advice.contains("widen --apply event.name`"), "{beyond_widening}");
}
