//! Which matches a list holds.

use super::*;

on_every_engine!(a_list_is_filtered_and_paged);
fn a_list_is_filtered_and_paged(engine: Engine) {
    let daemon = Daemon::new(engine).with("feed.time_zone = 'Asia/Tokyo'").started();
    let at = |id, start| record("event", id).n(1).set("startdate", start);
    let today = jiff::Timestamp::now().in_tz("Asia/Tokyo").unwrap().date();
    let statuses = ["finished", "inprogress", "notstarted", "finished", "deleted", "inprogress"];
    let duels = (1..).zip(statuses).flat_map(|(id, status)| duel(id, status, &SHOOT_OUT));
    daemon.load(feed(duels.chain([
        at(1, "2026-03-21 23:59:59").set("tournament_stageFK", 4),
        at(4, "2026-03-22 00:00:00"),
        at(6, ""),
        at(7, &today.to_string()).set("name", "Giro [100%]"),
        record("tournament_stage", 4).set("tournamentFK", 3),
        record("tournament", 3).set("tournament_templateFK", 2),
        record("participant", 42).n(1).set("name", "Østen's \\ FK"),
        record("event_participant", 21).n(1).set("participantFK", 42),
        record("event_participant", 31).n(1).set("participantFK", 42).set("del", "yes"),
    ])));

    for (query, expected) in [
        ("date=2026-03-21", &[2, 3, 1][..]),
        ("date=2026-03-21&status=finished", &[1]),
        ("status=inprogress", &[6, 2]),
        ("competition=2", &[1]),
        ("participant=42", &[2, 4]),
        ("participant=42&status=finished", &[4]),
        ("search=%C3%B8STEN%27s+%5C", &[2, 4]),
        ("search=nord", &[6, 2, 3, 1, 4]),
        ("search=nord&order=desc", &[4, 1, 3, 2, 6]),
        ("search=nord-syd&date=2026-03-22", &[4]),
        ("search=%5B100%25", &[7]),
        ("search=N_rd", &[]),
        ("search=N*d", &[]),
        ("search=%F0%9F%8E%89", &[]),
    ] {
        assert_eq!(listed(&daemon, query), expected, "{query}");
        assert_eq!(paged(&daemon, query), expected, "{query}, in pages");
    }
    let unfiltered = listed(&daemon, "");
    let is_still_today = jiff::Timestamp::now().in_tz("Asia/Tokyo").unwrap().date() == today;
    assert!(unfiltered == [7] || !is_still_today, "{unfiltered:?}");

    let mut document = get(&daemon, "/api/matches/1");
    document.as_object_mut().unwrap().remove("incidents").unwrap();
    for side in document["sides"].as_array_mut().unwrap() {
        side.as_object_mut().unwrap().remove("lineup").unwrap();
    }
    assert_eq!(get(&daemon, "/api/matches?competition=2")["matches"], json!([document]));
    for wrong in ["date=21.3.", "status=live", "limit=0", "limit=1001", "after=404", "include=odds"]
    {
        assert_eq!(daemon.get(&format!("/api/matches?{wrong}")).status, 400, "{wrong}");
    }
}

on_every_engine!(a_list_is_chosen_by_time_in_any_zone_and_by_any_id);
fn a_list_is_chosen_by_time_in_any_zone_and_by_any_id(engine: Engine) {
    let daemon = Daemon::new(engine).with("feed.time_zone = 'Europe/Copenhagen'").started();
    // Summer time ends at 03:00 on that day, so 02:30 is 00:30 in UTC, and 03:00 is 02:00.
    let starts = ["02:30", "03:00", "03:00", "12:00", "23:00", ""];
    let games = (1..).zip(starts).flat_map(|(id, clock)| {
        let start = if clock.is_empty() { String::new() } else { format!("2026-10-25 {clock}:00") };
        let status = ["finished", "inprogress", "notstarted"][id as usize % 3];
        let start = vec![record("event", id).n(2).set("startdate", start)];
        [duel(id, status, &[]), in_sport(id, 1 + id % 2), start].concat()
    });
    daemon.load(feed(games.chain(doubles(4)).chain([record("country", 2).set("name", "Norvale")])));
    for (query, expected) in [
        ("date=2026-10-24&tz=America/New_York", &[1, 2, 3][..]),
        ("date=2026-10-26&tz=Asia/Calcutta", &[5]),
        ("from=2026-10-25T00:30:00Z&to=2026-10-25T11:00:00Z", &[1, 2, 3]),
        ("from=2026-10-25T02:10:00+01:00&to=2026-10-25T11:00:00.5Z", &[2, 3, 4]),
        ("to=2026-10-25T01:10:00Z", &[1]),
        ("date=2026-10-25&sport=1", &[2, 4]),
        ("date=2026-10-25&sport=1,2&country=2,3", &[2, 3]),
        ("status=inprogress,notstarted,inprogress", &[1, 2, 4, 5]),
        ("from=2026-01-01T00:00:00Z&sport=1&country=3,4", &[4]),
        ("season=1,2&stage=2,3", &[2]),
        ("competition=4,5&order=desc", &[5, 4]),
        ("ids=5,6,404", &[6, 5]),
        ("participant=11,41&opponent=12,44", &[1, 4]),
        ("participant=41&opponent=43,41,12", &[]),
        ("near=2026-10-25T11:00:00Z", &[4, 3, 2, 1, 5, 6]),
        ("near=2026-10-25T16:30:00Z&status=inprogress,notstarted", &[4, 5, 2, 1]),
        ("near=2026-10-25T01:59:00Z&ids=2,3,4", &[2, 3, 4]),
    ] {
        assert_eq!(listed(&daemon, query), expected, "{query}");
        assert_eq!(paged(&daemon, query), expected, "{query}, in pages");
    }
    assert_mentions(&daemon.get("/api/matches?date=2026-10-24&after=1").body, &["has moved"]);
    assert_eq!(get(&daemon, "/api/matches/2")["country"], json!({ "id": 2, "name": "Norvale" }));
}

#[test]
fn a_parameter_that_cannot_be_obeyed_is_refused_by_name() {
    let daemon = Daemon::new(Engine::Sqlite).with("[changes]").started();
    for (address, words) in [
        ("matches?seasn=1", &["`seasn`", "season"][..]),
        ("m%61tches?seasn=1", &["`seasn`"]),
        ("matches/1?sides=3", &["`sides`", "include"]),
        ("changes?tables=result", &["`tables`", "table"]),
        ("changes/stream?limit=1", &["`limit`"]),
        ("matches?sport=1,football", &["`sport`"]),
        ("matches?sport=1&sport=2", &["`sport`"]),
        ("matches?status=live", &["`status`", "inprogress"]),
        ("matches?from=2026-03-20T17:00", &["`from`", "zone"]),
        ("matches?date=9999-12-31", &["date"]),
        ("matches?tz=Mars/Olympus", &["tz", "Mars"]),
        ("matches?opponent=1", &["participant"]),
        ("matches?type=1x2", &["include=odds"]),
        ("matches?include=odds&type=1x2", &["scope"]),
        ("matches/1/odds/history", &["`outcome`"]),
        ("standings", &["`stage`"]),
    ] {
        let reply = daemon.get(&format!("/api/{address}"));
        assert_eq!(reply.status, 400, "{address}: {}", reply.body);
        assert_mentions(&reply.body, words);
    }
    assert_eq!(listed(&daemon, "_=17&token=x&lastEventId=1"), [0; 0]);
}

/// A stopped daemon with one live match, in an `event` table as release 0.1.0 made it.
fn without_status_index(engine: Engine) -> Daemon {
    let daemon = Daemon::new(engine);
    daemon.write("live.xml", feed(duel(1, "inprogress", &[])));
    daemon.cli(&["import", "live.xml"]).succeeds();
    daemon.db.execute(match engine {
        Engine::Sqlite => "DROP INDEX event_by_status_type_startdate",
        _ => "ALTER TABLE event DROP KEY by_status_type_startdate",
    });
    daemon
}

/// Starts it, and loads and lists a match. Returns whether the index was added.
fn adds_status_index(daemon: &Daemon) -> bool {
    daemon.start();
    daemon.load(feed(duel(2, "inprogress", &[])));
    assert_eq!(listed(daemon, "status=inprogress"), [1, 2]);
    daemon.kill();
    let indexes = daemon.db.rows(match daemon.db.engine {
        Engine::Sqlite => "SELECT name FROM sqlite_master WHERE tbl_name = 'event'",
        _ => "SHOW INDEX FROM event",
    });
    let is_added = format!("{indexes:?}").contains("by_status_type_startdate");
    let said = daemon.cli(&["check"]).text();
    assert_eq!(said.contains("event.status_type has no index"), !is_added, "{said}");
    is_added
}

on_every_engine!(our_own_event_table_gets_the_status_index_at_start_if_it_can);
fn our_own_event_table_gets_the_status_index_at_start_if_it_can(engine: Engine) {
    let mut daemon = without_status_index(engine);
    if engine != Engine::Sqlite {
        let mut dump = daemon.db.session();
        dump.execute("BEGIN; SELECT id FROM event");
        assert!(!adds_status_index(&daemon));
        dump.execute("COMMIT");
        let (root, limited) =
            (daemon.db.url.clone(), daemon.db.user("SELECT, INSERT, UPDATE, DELETE"));
        daemon = daemon.with_url(&limited);
        assert!(!adds_status_index(&daemon));
        daemon = daemon.with_url(&root);
    }
    assert!(adds_status_index(&daemon));
}

#[test]
fn loading_does_not_wait_for_the_status_index_of_a_large_table() {
    let daemon = without_status_index(Engine::Sqlite);
    daemon.db.execute(
        "WITH RECURSIVE n(i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < 250010)
         INSERT INTO event (id, ut) SELECT i, '2015-01-01 00:00:00' FROM n",
    );
    assert!(!adds_status_index(&daemon));
}
