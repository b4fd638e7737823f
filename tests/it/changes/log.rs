//! Which entries are written, and what they hold.

use super::*;

const ODD: &str = "it's \\ \"odd\"";

on_every_engine!(each_record_that_changes_a_row_is_one_entry);
fn each_record_that_changes_a_row_is_one_entry(engine: Engine) {
    let daemon = logging(engine);
    daemon.load(feed([record("event", 40), side(7, 40)]));
    let (goal, withdrawn) = (feed([score(1, 7, 1)]), feed([score(1, 7, 0).n(2)]));
    let sparse =
        feed([record("result", 1).n(3).set("del", "yes"), record("sport", 1).set("name", ODD)]);
    daemon.load_together([&goal, &withdrawn, &withdrawn, &goal, &sparse]);
    daemon.reject(feed([score(1, 7, 8), record("bettingoffer", 1).set("odds", "two")]));
    daemon.load(feed([record("result", 1).n(4).without("del").without("ut")]));
    let logo = record("image", 5).set("value", "x".repeat(4097)).set("objectFK", "");
    daemon.load(feed([logo, record("bettingoffer", 6).set("odds", "1.50")]));

    let results = entries(&daemon, "start", "table=result&limit=2");
    assert_eq!(
        fields(&results, &["op", "n", "match", "del", "last_of_file", "values"]),
        json!([
            ["insert", 1, 40, false, true, { "event_participantsFK": "7", "value": "1" }],
            ["update", 2, 40, false, true, { "event_participantsFK": "7", "value": "0" }],
            ["update", 3, 40, true, false, {}],
            ["update", 4, 40, true, true, {}],
        ])
    );
    assert_eq!(results[3]["ut"], "2026-03-20 17:00:00");
    let source = daemon.files("Parsed").into_iter().find(|it| read_feed(it) == goal.as_bytes());
    assert!(source.unwrap().ends_with(results[0]["file"].as_str().unwrap()));
    assert_eq!(
        fields(
            &entries(&daemon, "start", "table=sport,IMAGE,bettingoffer"),
            &["values", "omitted"]
        ),
        json!([
            [{ "name": ODD }, null],
            [{ "objectFK": null }, ["value"]],
            [{ "odds": "1.5" }, null],
        ])
    );
    assert_eq!(entries(&daemon, "start", "match=40,41&limit=1").len(), 6);

    let story = daemon.cli(&["changes", "--match", "40"]).succeeds().stdout;
    assert_eq!(story.lines().count(), 6);
    assert_mentions(
        &story,
        &["result 1  insert", "value=\"0\"", results[1]["file"].as_str().unwrap()],
    );
    let lines = daemon.cli(&["changes", "--table", "result", "--json"]).succeeds().stdout;
    let printed: Vec<Value> = lines.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert_eq!(printed, results);
}

#[test]
fn entries_that_were_stored_without_an_op_are_updates() {
    let daemon = logging(Engine::Sqlite);
    // As version 0.2.0 wrote it.
    let body = r#"{"tables":{"sport":["name"]},"files":["a.xml"],"last_of_file":[0]}
[0,0,null,null,1,0,"2026-03-20 17:00:00",false,["Golf"]]"#;
    daemon.db.execute(&format!(
        "INSERT INTO feedkeeper_change_log \
         SELECT seq + 1, 7, written_at, 0, 1, {}, 'sport', '', '{body}' FROM feedkeeper_change_log",
        body.len()
    ));
    daemon.load(sport(2));
    assert_eq!(
        fields(&entries(&daemon, "start", ""), &["op", "values"]),
        json!([["update", { "name": "Golf" }], ["insert", { "name": "Sport 2" }]])
    );
}

on_every_engine!(many_entries_are_stored_deflated_and_read_whole);
fn many_entries_are_stored_deflated_and_read_whole(engine: Engine) {
    let daemon = logging(engine);
    let name = |id| format!("Łódź \\ '{id}'");
    daemon.load(feed((1..=500).map(|id| record("sport", id).set("name", name(id)))));
    assert_eq!(daemon.db.count("feedkeeper_change_log WHERE LENGTH(body) * 2 < bytes"), 1);
    let expected = Vec::from_iter((1..=500).map(|id| json!([{ "name": name(id) }])));
    assert_eq!(fields(&entries(&daemon, "start", ""), &["values"]), json!(expected));
}

#[test]
fn rows_are_chosen_by_table_and_id() {
    let daemon = logging(Engine::Sqlite);
    let filter = "table=result&id=1,3";
    let mut events = stream(&daemon, filter);
    daemon.load(feed([side(1, 40), score(1, 1, 0), score(2, 1, 0), score(3, 1, 0)]));

    let chosen = entries(&daemon, "start", filter);
    assert_eq!(fields(&chosen, &["table", "id"]), json!([["result", 1], ["result", 3]]));
    assert_eq!(chosen, [(); 2].map(|()| events.first("change").data));
    let lines = daemon.cli(&["changes", "--table", "result", "--id", "1,3", "--json"]).succeeds();
    let printed = lines.stdout.lines().map(|it| serde_json::from_str::<Value>(it).unwrap());
    assert_eq!(Vec::from_iter(printed), chosen);

    for path in ["/api/changes?id=1", "/api/changes/stream?id=1"] {
        let reply = daemon.get(path);
        assert_eq!(reply.status, 400);
        assert_mentions(&reply.body, &["Add table"]);
    }
    assert_eq!(daemon.get("/api/changes?table=result&id=x").status, 400);
    assert_mentions(&daemon.cli(&["changes", "--id", "1"]).exits(2).stderr, &["--table"]);
}

#[test]
fn every_kind_of_row_finds_its_match() {
    let daemon = ready(Daemon::on(Database::new(Engine::Sqlite).with_all_tables()).with(ON));
    let child = |table: &str, parent: &str| record(table, 1).set(&format!("{parent}FK"), 1);
    let owned = |table, id, kind, by| record(table, id).set("object", kind).set("objectFK", by);
    let typed = |table, id, kind| record(table, id).set("object_typeFK", kind).set("objectFK", 40);
    // Children come before their parents.
    let of_the_match = [
        child("result", "event_participants"),
        child("incident", "event_participants"),
        child("lineup", "event_participants"),
        child("scope_result", "event_participants").set("event_scopeFK", 99),
        child("lineup_scope_result", "lineup"),
        child("event_scope_detail", "event_scope"),
        child("event_incident_detail", "event_incident"),
        child("bettingoffer", "outcome"),
        child("standing_data", "standing_participants"),
        child("standing_participants", "standing"),
        child("standing_config", "standing"),
        child("statistic_data17", "statistic_participants17"),
        child("statistic_participants17", "statistic"),
        child("statistic_config", "statistic"),
        owned("property", 1, "event", 40),
        owned("property", 2, "event_participants", 1),
        owned("property", 3, "incident", 1),
    ];
    let of_the_match = of_the_match
        .into_iter()
        .chain(["outcome", "standing", "object_participants"].map(|it| owned(it, 1, "event", 40)))
        .chain(["liveodds_bettingoffer"].map(|it| owned(it, 1, "event", 40)))
        .chain(["statistic", "venue_object", "draw_event_detail"].map(|it| typed(it, 1, 5)))
        .chain(
            ["event_scope", "event_incident", "stats_live"]
                .map(|it| record(it, 1).set("eventFK", 40)),
        )
        .chain([side(1, 40), record("event", 40)]);
    let of_the_match: Vec<_> = of_the_match.collect();
    let of_none = [
        owned("property", 4, "participant", 40),
        owned("outcome", 2, "standing", 1),
        record("bettingoffer", 2).set("outcomeFK", 2),
        record("bettingoffer", 3).set("outcomeFK", 99),
        typed("statistic", 2, 4),
        side(2, 0),
        record("participant", 40),
    ];
    let all = || of_the_match.iter().chain(&of_none);
    let expected = [vec![json!([40]); of_the_match.len()], vec![json!([null]); of_none.len()]];

    daemon.load(feed(all()));
    assert_eq!(fields(&entries(&daemon, "start", ""), &["match"]), json!(expected.concat()));
    // Each again in a file of its own and with no attributes, so that only stored rows can tell.
    let before = now(&daemon);
    let bare = |it: &Record| it.to_string().split(" n=").next().unwrap().to_owned() + " n=\"1\"/>";
    all().for_each(|record| daemon.load(feed([bare(record)])));
    assert_eq!(fields(&entries(&daemon, &before, ""), &["match"]), json!(expected.concat()));
}

#[test]
fn a_file_sees_its_parents_as_they_then_were_even_in_a_batch() {
    let daemon = logging(Engine::Sqlite);
    daemon.load(feed([side(7, 40), side(8, 42)]));
    let before = now(&daemon);
    daemon.load_together([
        feed([score(1, 7, 1), score(2, 9, 1)]),
        feed([side(7, 41).n(1), side(9, 43)]),
        feed([score(1, 7, 2)]),
        feed([score(1, 8, 3)]),
    ]);
    assert_eq!(
        fields(&entries(&daemon, &before, ""), &["id", "match", "previous_match"]),
        json!([
            [1, 40, null],
            [2, null, null],
            [7, 41, 40],
            [9, 43, null],
            [1, 41, null],
            [1, 42, 41]
        ])
    );
    assert_eq!(fields(&entries(&daemon, &before, "match=40"), &["id"]), json!([[1], [7]]));
}

on_every_engine!(a_streamed_file_logs_what_was_kept_of_it_in_order);
fn a_streamed_file_logs_what_was_kept_of_it_in_order(engine: Engine) {
    let daemon = Daemon::new(engine).with(ON).with("feed.on_bad_record = 'skip-record'");
    let daemon = ready(daemon);
    daemon.db.execute("CREATE UNIQUE INDEX once ON venue (countryFK)");
    // Several pieces, of which the last changes nothing.
    let long = |id| record("property", id).set("value", "x".repeat(900));
    let venue = |id, country| record("venue", id).set("countryFK", country);
    let records = [venue(1, 1), venue(2, 1), venue(3, 3)].into_iter();
    let records = records.chain((1..=600).map(long)).chain((0..5000).map(|_| long(1)));
    daemon.restart();
    daemon.push(feed(records));
    daemon.drain();

    let entries = entries(&daemon, "start", "limit=250");
    let ids: Vec<_> = entries.iter().map(|entry| entry["id"].as_i64().unwrap()).collect();
    assert_eq!(ids, Vec::from_iter([1, 3].into_iter().chain(1..=600)));
    let last = entries.iter().position(|entry| entry["last_of_file"] == true);
    assert_eq!(last, Some(entries.len() - 1));
}

on_every_engine!(every_writer_obeys_the_setting_in_the_database);
fn every_writer_obeys_the_setting_in_the_database(engine: Engine) {
    let daemon = ready(Daemon::new(engine).with("changes.tables = ['Result']"));
    let other = ready(Daemon::on(daemon.db.clone()));
    let mut events = stream(&daemon, "");
    events.first("alive");
    other.load(feed([side(7, 40), score(1, 7, 1)]));
    assert_eq!(events.first("change").data["match"], 40);
    other.write("late.xml", feed([score(1, 7, 2)]));
    other.cli(&["import", "late.xml"]).succeeds();
    other.write("dump.xml", feed([score(1, 7, 3)]));
    other.cli(&["import", "--chunked", "dump.xml"]).succeeds();
    let entries = entries(&other, "start", "");
    assert_eq!(fields(&entries, &["table", "n"]), json!([1, 2, 3].map(|n| ("result", n))));
    assert_eq!(entries[1]["file"], "late.xml");
}
