//! A reader that has missed something is told so, and no other is.

use super::*;

on_every_engine!(a_purge_resets_only_the_readers_that_missed_something);
fn a_purge_resets_only_the_readers_that_missed_something(engine: Engine) {
    let daemon = logging(engine);
    let behind = now(&daemon);
    daemon.load(feed([record("event", 1), record("event", 2)]));
    let halfway = entries(&daemon, "start", "")[0]["cursor"].as_str().unwrap().to_owned();
    let current = now(&daemon);
    daemon
        .db
        .execute("UPDATE feedkeeper_change_log SET written_at = written_at - 25 * 3600 * 1000");
    daemon.load(feed([record("event", 3)]));
    daemon.restart();

    daemon.wait_for("the purge", || reset_reason(&daemon, &behind).is_some());
    assert_eq!([&behind, &halfway].map(|it| reset_reason(&daemon, it).unwrap()), ["purged"; 2]);
    for after in [&current, "start"] {
        assert_eq!(fields(&entries(&daemon, after, ""), &["id"]), json!([[3]]));
    }
    assert_eq!(daemon.db.column("SELECT match_id FROM feedkeeper_change_matches"), ["3"]);
    let told = daemon.cli(&["changes", "--after", &behind]).exits(1).stdout;
    assert_mentions(&told, &["changes.keep", &now(&daemon)]);

    let mut events = stream(&daemon, &format!("after={behind}"));
    let reset = events.first("reset");
    assert_eq!((&reset.data["reason"], reset.id), (&json!("purged"), Some(now(&daemon))));
    daemon.push(sport(4));
    assert_eq!(events.first("change").data["id"], 4);
}

on_every_engine!(a_database_that_went_back_does_not_pass_off_new_entries_as_old);
fn a_database_that_went_back_does_not_pass_off_new_entries_as_old(engine: Engine) {
    let daemon = logging(engine);
    daemon.load(sport(1));
    let dumped = now(&daemon);
    let mut events = stream(&daemon, "");
    daemon.load(sport(2));
    let lost = events.first("change").id.unwrap();
    daemon.db.execute("DELETE FROM feedkeeper_change_log WHERE seq > 2");
    daemon.load(sport(3));
    daemon.load(sport(4));

    assert_eq!(events.first("reset").data["reason"], "restored");
    for cursor in [&lost, "ffff-000000000001"] {
        assert_eq!(reset_reason(&daemon, cursor).unwrap(), "restored");
    }
    assert_eq!(fields(&entries(&daemon, &dumped, ""), &["id"]), json!([[3], [4]]));
}

#[test]
fn rows_that_change_without_entries_are_a_reset() {
    let daemon = ready(Daemon::small(Engine::Sqlite).with(ON).with("[backup]"));
    let assert_resets = |what: &str, change: &dyn Fn()| {
        let before = now(&daemon);
        change();
        assert_eq!(reset_reason(&daemon, &before).as_deref(), Some("bulk"), "{what}");
    };
    let restart_with = |settings: &str| {
        daemon.terminate();
        daemon.configure(settings);
        daemon.start();
        daemon.load(feed([""]));
    };
    let first = now(&daemon);
    daemon.load(feed([record("event", 1).set("name", "Before").set("weather", "rain")]));
    assert_resets("a restore", &|| {
        daemon.db.execute("DELETE FROM event");
        daemon.cli(&["backup", "restore", "--deleted-since", "2020-01-01", "--yes"]).succeeds();
    });
    daemon.load(feed([record("event", 1).n(1).set("name", "After").set("weather", "sun")]));
    // What came before the reset is still given, but `start` leads into none.
    assert_eq!(page(&daemon, &format!("after={first}"))["changes"][0]["n"], 0);
    assert_eq!(fields(&entries(&daemon, "start", ""), &["n"]), json!([[1]]));
    let story = daemon.cli(&["changes", "--match", "1"]).succeeds().stdout;
    let lines: Vec<_> = story.lines().collect();
    assert!(lines.iter().zip(["Before", "reset", "After"]).all(|(line, word)| line.contains(word)));
    assert_eq!(lines.len(), 3);

    assert_resets("a new column", &|| _ = daemon.cli(&["schema", "accept", "--all"]).succeeds());
    assert_resets("other tables", &|| restart_with("changes.tables = ['event']"));
    let before = now(&daemon);
    restart_with("changes.keep = '48h'");
    assert_eq!(reset_reason(&daemon, &before), None);
    assert_resets("turning it off and on", &|| {
        let settings = std::fs::read_to_string(daemon.path("feedkeeper.toml")).unwrap();
        let mut without: toml::Table = settings.parse().unwrap();
        without.remove("changes");
        daemon.write("feedkeeper.toml", without.to_string());
        restart_with("");
        assert_eq!(daemon.get("/api/changes").status, 404);
        restart_with("changes.tables = ['event']");
    });
}
