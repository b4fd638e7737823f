//! What has no column is counted, and never becomes DDL or a write by itself.

use super::*;

on_every_engine!(drift_is_counted_and_only_plain_free_names_are_accepted);
fn drift_is_counted_and_only_plain_free_names_are_accepted(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.db.execute(
        "CREATE TABLE Members (id BIGINT PRIMARY KEY, n BIGINT, ut DATETIME, del TEXT);
         CREATE VIEW Latest AS SELECT 1 AS id",
    );
    let tables = daemon.db.tables();
    let long = "t".repeat(57);
    let refused = [
        "backup_event",
        "feedkeeper_turn",
        "latest",
        "members",
        "old_history",
        "saved_xml",
        "sqlite_x",
        &long,
        "two-words",
    ];
    daemon.load(feed([record("event", 1).set("tv", "")]));
    daemon.load(feed(refused.map(|name| record(name, 1))));
    daemon.load(feed([
        record("event", 2).set("TV", "Kanal\u{202e}5").set("history_op", 1).to_string(),
        "<sport id='1'>Golf</sport>".into(),
    ]));
    assert_eq!((daemon.db.tables(), daemon.db.count("Members")), (tables.clone(), 0));

    let entries = daemon.cli(&["schema", "drift", "--json"]).succeeds().json();
    let tv = entries.as_array().unwrap().iter().find(|entry| entry["name"] == "tv").unwrap();
    assert_eq!((&tv["count"], &tv["sample"]), (&2.into(), &"Kanal\u{202e}5".into()));
    assert_eq!(tv["first_file"], name_of(&daemon.files("Parsed")[0]));
    let listing = daemon.cli(&["schema", "drift"]).succeeds().stdout;
    assert_mentions(&listing, &["event.tv", "Kanal\\u{202e}5", "Golf"]);

    let dry = daemon.cli(&["schema", "accept", "event.tv", "--dry-run"]).succeeds();
    assert_mentions(&dry.stdout, &["Would accept event.tv"]);
    assert!(!daemon.db.row("event", 2).unwrap().contains_key("tv"));
    assert_mentions(&daemon.cli(&["schema", "accept", "event.typo"]).exits(1).stderr, &["no such"]);
    daemon.cli(&["schema", "accept", "event.tv=blob"]).exits(2);

    let said = daemon.cli(&["schema", "accept", "--all"]).exits(1).stderr;
    for name in refused.iter().chain(&["event.history_op"]) {
        assert_mentions(&said, &[&format!("Refused {name}:")]);
    }
    assert_eq!(cells(&daemon.db, "event", 2, "tv"), "Kanal\u{202e}5");
    assert_eq!((daemon.db.tables(), daemon.db.count("Members")), (tables, 0));

    daemon.cli(&[&["schema", "forget", "EVENT.history_op"], &refused[..]].concat()).succeeds();
    assert_eq!(drift_of(&daemon), ["sport"]);
    daemon.cli(&["schema", "accept", "--all"]).succeeds();
    daemon.cli(&["schema", "forget", "event"]).exits(1);
}

#[test]
fn the_list_of_drift_is_bounded() {
    let daemon = Daemon::running(Engine::Sqlite);
    for file in 0..2 {
        daemon.load(feed((0..600).map(|id| record("event", id).set(&format!("a{file}_{id}"), 1))));
    }
    assert_eq!((daemon.db.count("event"), drift_of(&daemon).len()), (600, 1001));
    let listing = daemon.cli(&["schema", "drift"]).succeeds().stdout;
    assert_mentions(&listing, &["no room for 200 more sightings"]);
    daemon.cli(&["schema", "forget", "--all"]).succeeds();
    assert_eq!(drift_of(&daemon), [""; 0]);
}
