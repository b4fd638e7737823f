//! Scores, winners and periods in each sport, and in matches that do not end normally.

use super::*;

const HOCKEY: i64 = 5;
const ZEROS: [(&str, [u32; 2]); 2] = [("runningscore", [0, 0]), ("ordinarytime", [0, 0])];

#[test]
fn the_score_and_the_winner_are_the_sports_own() {
    let daemon = Daemon::running(Engine::Sqlite);
    let hockey = [("ordinarytime", [2, 2]), ("penaltyshootout", [1, 3]), ("finalresult", [3, 5])];
    let forfeit = [ZEROS[0], ZEROS[1], ("finalresult", [3, 0])];
    let overturned = [("runningscore", [1, 1]), ("finalresult", [0, 3])];
    let goalless = [ZEROS[1], ("penaltyshootout", [4, 5]), ("finalresult", [4, 5])];
    let overtime =
        [("ordinarytime", [80, 80]), ("extratime", [9, 12]), ("penaltyshootout", [0, 0])];
    let sets = [ZEROS[0], ("setswon", [1, 0]), ("set1", [6, 4])];
    let running_sets = [("runningscore", [0, 1]), ("set1", [4, 6])];
    let goals = [("runningscore", [2, 1])];
    let (started, winner) = (("GameStarted", "2026-03-21 18:00:00"), ("Winner", "b"));
    let cases: [(_, _, _, &[_], _, _); _] = [
        ("finished", 13, HOCKEY, &hockey, None, json!([2, 3, 2])),
        ("inprogress", 4, HOCKEY, &hockey[..2], None, json!([2, 2, null])),
        ("finished", 13, 1, &hockey, None, json!([2, 2, 2])),
        ("finished", 13, 1, &goalless, None, json!([0, 0, 2])),
        (
            "finished",
            13,
            1,
            &[("penaltyshootout", [4, 5]), ("finalresult", [5, 6])],
            None,
            json!([1, 1, 2]),
        ),
        (
            "inprogress",
            4,
            1,
            &[("penaltyshootout", [2, 1]), ("runningscore", [1, 1])],
            None,
            json!([1, 1, null]),
        ),
        ("finished", 13, HOCKEY, &[hockey[0], ("finalresult", [2, 3])], None, json!([2, 3, 2])),
        ("finished", 190, 10, &goals, None, json!([2, 1, null])),
        ("finished", 6, 1, &ZEROS, None, json!([0, 0, null])),
        ("finished", 6, 1, &forfeit, None, json!([3, 0, 1])),
        ("finished", 190, 1, &overturned, None, json!([0, 3, 2])),
        ("finished", 190, 10, &ZEROS, None, json!([null, null, null])),
        ("finished", 59, 23, &overtime, None, json!([89, 92, 2])),
        ("notstarted", 5, 1, &ZEROS, None, json!([null, null, null])),
        ("notstarted", 17, 1, &goals, None, json!([2, 1, null])),
        ("notstarted", 17, 1, &ZEROS, Some(started), json!([0, 0, null])),
        ("inprogress", 0, 2, &sets, None, json!([1, 0, null])),
        ("inprogress", 0, 2, &running_sets, None, json!([0, 1, null])),
        ("finished", 0, 2, &sets, Some(winner), json!([1, 0, 2])),
        ("finished", 0, 2, &[("setswon", [0, 0])], Some(winner), json!([null, null, 2])),
    ];
    daemon.load(feed((1..).zip(&cases).flat_map(
        |(id, (status, detail, sport, results, mark, _))| {
            let detail = record("event", id).n(2).set("status_descFK", detail);
            let mark = Vec::from_iter(mark.map(|(name, value)| property(id, id, name, value)));
            [duel(id, status, results), in_sport(id, *sport), vec![detail], mark].concat()
        },
    )));
    for (id, (.., expected)) in (1..).zip(&cases) {
        let game = get(&daemon, &format!("/api/matches/{id}"));
        let found = json!([game["sides"][0]["score"], game["sides"][1]["score"], game["winner"]]);
        assert_eq!((found, &game["format"]), (expected.clone(), &json!("duel")), "case {id}");
    }
}

#[test]
fn sets_doubles_and_ice_hockey_read_as_they_are_played() {
    let daemon = Daemon::running(Engine::Sqlite);
    let sets = [
        ("set3", [0, 0]),
        ("set2", [6, 7]),
        ("tiebreak2", [0, 7]),
        ("tiebreak1", [0, 0]),
        ("set1", [4, 6]),
        ("setswon", [0, 2]),
    ];
    let incident = |id, kind, second| {
        let incident = record("incident", id).set("event_participantsFK", 21);
        incident.set("incident_typeFK", kind).set("elapsed", second)
    };
    let lineup = |id| record("lineup", id).set("event_participantsFK", 21).set("lineup_typeFK", id);
    let more = [
        incident(1, 12, 0),
        incident(2, 22, 3734),
        incident(3, 21, 1325),
        incident(4, 23, 9),
        lineup(10),
        lineup(5),
        lineup(14),
        lineup(1),
        result(1, 21, "").set("result_typeFK", 51).set("value", 1),
    ];
    let hockey =
        duel(2, "inprogress", &[("period2", [2, 0]), ("halftime", [2, 0]), ("extratime", [1, 0])]);
    let tennis = duel(1, "finished", &sets);
    daemon.load(feed([tennis, doubles(1), hockey, in_sport(2, HOCKEY), more.into()].concat()));

    let game = get(&daemon, "/api/matches/1");
    assert_eq!(fields(&json!([game]), "format winner"), json!([["duel", 2]]));
    assert_eq!(
        fields(&game["sides"], "score partner_of"),
        json!([[0, null], [2, null], [null, 1], [null, 2]])
    );
    assert_eq!(game["sides"][2]["properties"], json!({ "Team": "a" }));
    assert_eq!(
        game["sides"][0]["periods"],
        json!([{ "code": "set1", "score": 4 }, { "code": "set2", "score": 6, "tiebreak": 0 }])
    );

    let game = get(&daemon, "/api/matches/2");
    assert_eq!(
        fields(&game["incidents"], "clock counts_as_goal"),
        json!([["0:09", false], ["22:05", true], ["62:14", true], ["0:00", false]])
    );
    let home = &game["sides"][0];
    assert_eq!(fields(&home["periods"], "code score"), json!([["period1", 1], ["period2", 2]]));
    assert_eq!(home["overtime"], 1);
    assert_eq!(fields(&home["lineup"], "type"), json!([[1], [14], [5], [10]]));
}

#[test]
fn a_race_has_ranks_and_a_list_of_races_comes_in_small_pages() {
    let daemon = Daemon::running(Engine::Sqlite);
    let ranks = [("rank", [12, 2])];
    let field = [entrant(1, 3, "Ost"), entrant(1, 4, "Peloton")].concat();
    daemon.load(feed(
        [
            duel(1, "finished", &ranks),
            field,
            vec![result(1, 13, "rank").set("value", 1)],
            duel(2, "inprogress", &[("rank", [2, 1])]),
            duel(3, "notstarted", &[]),
            in_sport(3, 30),
        ]
        .concat(),
    ));
    let all = get(&daemon, "/api/matches?ids=1,2,3&sides=2");
    assert_eq!(
        fields(&all["matches"], "format winner"),
        json!([["race", 3], ["race", null], ["race", null]])
    );
    let leaders = fields(&all["matches"][0]["sides"], "name rank score");
    assert_eq!(leaders, json!([["Ost", 1, null], ["Syd", 2, null]]));
    assert_eq!(get(&daemon, "/api/matches/1")["sides"].as_array().unwrap().len(), 4);

    daemon.db.execute(
        "CREATE TEMP TABLE n AS WITH RECURSIVE n(i) AS
           (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 7999) SELECT i FROM n;
         INSERT INTO event (id, tournament_stageFK) SELECT 100 + i, 9 FROM n WHERE i < 40;
         INSERT INTO event_participants (id, eventFK) SELECT 100 + i, 100 + i / 200 FROM n",
    );
    let first = daemon.get("/api/matches?stage=9&limit=1000").body;
    assert!((1 << 20..1200 << 10).contains(&first.len()), "{} bytes", first.len());
    let first: Value = serde_json::from_str(&first).unwrap();
    let second = get(&daemon, &format!("/api/matches?stage=9&after={}", first["next"]));
    assert_eq!([ids(&first), ids(&second)].concat(), Vec::from_iter(100..140));
    assert!(second["next"].is_null());
}
