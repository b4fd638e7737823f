//! Files as people save them, values as the provider writes them, and what is refused.

use super::*;

#[test]
fn an_ordinary_file_reads_like_a_clean_one() {
    let daemon = Daemon::running(Engine::Sqlite);
    let forms: [fn(String) -> Vec<u8>; 11] = [
        |xml| format!("\u{feff}{xml}").into(),
        |xml| xml.replace("UTF-8", "ISO-8859-1").chars().map(|it| it as u8).collect(),
        |xml| {
            let xml = format!("\u{feff}{}", xml.replace("UTF-8", "UTF-16"));
            xml.encode_utf16().flat_map(u16::to_le_bytes).collect()
        },
        |xml| xml.replace('\n', "\r\n").into(),
        |xml| format!("\n \n{xml}").into(),
        |xml| xml.split_once('\n').unwrap().1.into(),
        |xml| xml.replacen('\n', "<!DOCTYPE spocosy SYSTEM 'none.dtd'><!-- <x/> -->", 1).into(),
        |xml| xml.replace("<spocosy", "<spocosy xmlns='urn:example'").into(),
        |xml| {
            xml.replace("<sport", "<SPORT").replace("name=", "Name=").replace("\"no", "\"NO").into()
        },
        |xml| xml.replace("<sport", "<a><sports><sport").replace("/>", "/></sports></a>").into(),
        gzip,
    ];
    for (id, form) in (1..).zip(forms) {
        daemon.load(form(feed([record("sport", id).set("name", "Malmö")])));
        assert_eq!(cells(&daemon.db, "sport", id, "name del"), "Malmö|no", "form {id}");
    }
    daemon.load(feed([""]));
    assert_eq!(drift_of(&daemon), [""; 0]);
}

on_every_engine!(a_value_is_typed_by_its_column_or_refused_with_its_location);
fn a_value_is_typed_by_its_column_or_refused_with_its_location(engine: Engine) {
    let daemon = Daemon::new(engine).with("feed.time_zone = 'Europe/Oslo'").started();
    let typed = [
        ("name", " 007 ", " 007 "),
        ("name", "", ""),
        ("tournament_stageFK", " 42 ", "42"),
        ("tournament_stageFK", "", NULL),
        ("startdate", "", NULL),
        ("startdate", "0000-00-00 00:00:00", NULL),
        ("startdate", " 2026-07-02 ", "2026-07-02 00:00:00"),
        ("startdate", "2026-07-02T18:30:00", "2026-07-02 18:30:00"),
        ("startdate", "2026-07-02T18:30:00Z", "2026-07-02 20:30:00"),
    ];
    daemon.load(feed((1..).zip(typed).map(|(id, it)| record("event", id).set(it.0, it.1))));
    for (id, (column, sent, stored)) in (1..).zip(typed) {
        assert_eq!(cells(&daemon.db, "event", id, column), stored, "{sent:?}");
    }

    let long = "x".repeat(256);
    for (table, column, sent) in [
        ("bettingoffer", "odds", "2,10"),
        ("event", "startdate", "03/04/2026"),
        ("event", "enetID", "9223372036854775808"),
        ("event", "status_type", &long),
    ] {
        let reason = daemon.reject(feed([record("sport", 1), record(table, 77).set(column, sent)]));
        let place = format!("Line: 5\nTable: {table}\nId: 77\nColumn: {column}\nValue: {sent:.50}");
        assert_mentions(&reason, &[&place]);
    }
    let no_id = daemon.reject(feed([record("sport", 1).without("id")]));
    assert_mentions(&no_id, &["Line: 4", "no id"]);
    assert_mentions(&daemon.reject("<html><body>Bad Gateway</body></html>"), &["HTML page"]);
    let latin1 = feed([record("sport", 1).set("name", "ö")]);
    let latin1: Vec<_> = latin1.chars().map(|it| it as u8).collect();
    assert_mentions(&daemon.reject(latin1), &["Line: 4", "UTF-8"]);
    assert_eq!(daemon.db.count("sport"), 0);
}

on_every_engine!(skipped_records_are_saved_as_a_feed_that_can_be_fixed);
fn skipped_records_are_saved_as_a_feed_that_can_be_fixed(engine: Engine) {
    let daemon = Daemon::new(engine).with(SKIP_RECORD).started();
    daemon.db.execute("CREATE UNIQUE INDEX one_name ON country (enetID)");
    daemon.cli(&["schema", "widen", "--apply"]).succeeds();
    let reason = daemon.reject(feed([
        record("result", 1).set("value", 1),
        record("bettingoffer", 2).set("odds", "2,10"),
        record("country", 3).set("enetID", 555),
        record("country", 4).set("enetID", 555),
        record("result", 5).set("value", 2),
    ]));
    assert_mentions(&reason, &["Id: 2\nColumn: odds", "Id: 4\nColumn: enetID\nValue: 555"]);
    let counts = || ["result", "bettingoffer", "country"].map(|table| daemon.db.count(table));
    assert_eq!((counts(), daemon.files("Parsed").len()), ([2, 0, 1], 1));

    let rejected = &daemon.files("Error")[0];
    let small = fs::read_to_string(rejected).unwrap();
    assert!(!small.contains("<result"), "{small}");
    fs::write(rejected, small.replace("2,10", "2.10").replace("555", "556")).unwrap();
    daemon.cli(&["errors", "retry", &name_of(rejected)]).succeeds();
    daemon.drain();
    assert_eq!((counts(), daemon.files("Error").len()), ([2, 1, 2], 0));
    assert_eq!(cells(&daemon.db, "bettingoffer", 2, "odds"), "2.1");
}
