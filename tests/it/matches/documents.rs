//! What a document says.

use super::*;

fn incident(id: i64, kind: i64, elapsed: i64) -> Record {
    let incident = record("incident", id).set("event_participantsFK", 11).set("elapsed", elapsed);
    incident.set("incident_typeFK", kind).set("incident_code", "goal")
}

on_every_engine!(a_document_has_the_whole_match_and_nothing_that_is_deleted);
fn a_document_has_the_whole_match_and_nothing_that_is_deleted(engine: Engine) {
    let daemon = Daemon::new(engine).with("feed.time_zone = 'Europe/Copenhagen'").started();
    let lineup = |id, kind| {
        let entry = record("lineup", id).set("event_participantsFK", 12).set("participantFK", 99);
        entry.set("lineup_typeFK", kind).set("shirt_number", id)
    };
    let newer_outcome = |id, subtype| {
        let outcome = record("outcome", id).set("object", "event").set("objectFK", 1);
        let outcome = outcome.set("outcome_typeFK", 1).set("outcome_scopeFK", 1);
        outcome.set("outcome_subtypeFK", subtype).set("dparam", 2.5).set("iparam", 11)
    };
    let more = [
        record("event", 1).n(1).set("tournament_stageFK", 4).set("status_descFK", 13),
        record("status_desc", 13).set("name", "After penalties"),
        record("tournament_stage", 4).set("name", "Final").set("tournamentFK", 3),
        record("tournament", 3).set("name", "2026").set("tournament_templateFK", 2),
        record("tournament_template", 2).set("name", "Cup").set("sportFK", 1),
        record("sport", 1).set("name", "Soccer"),
        record("event_participant", 13).set("eventFK", 1).set("number", 3).set("del", "yes"),
        record("participant", 99).set("name", "Søren"),
        record("incident_type", 7).set("name", "Regular goal"),
        incident(1, 7, 45).set("elapsed_plus", 2).set("ref_participantFK", 99),
        incident(2, 33, 45).set("ref_participantFK", 0),
        incident(3, 12, 120),
        incident(4, 7, 1).set("del", "yes"),
        property(1, 2, "player_name", "Guest").set("object", "incident"),
        property(2, 1, "Round", "1/8").ut("2026-03-20 18:00:00"),
        property(3, 1, "Round", "older"),
        property(4, 1, "Spectators", "5").set("del", "yes"),
        property(5, 1, "Height", "180").set("object", "participant"),
        lineup(14, 5),
        lineup(15, 1),
        lineup(16, 1).set("del", "yes"),
        record("outcome_type", 1).set("name", "ou"),
        record("outcome_scope", 1).set("name", "ord"),
        record("outcome_subtype", 1).set("name", "over"),
        newer_outcome(6, 1),
        newer_outcome(7, 2),
        newer_outcome(8, 3),
        offer(10, 6, 1.9).set("odds_providerFK", 77).without("is_back"),
        offer(11, 7, 1.8),
        offer(12, 8, 1.7),
    ];
    daemon.load(feed(
        [duel(1, "finished", &SHOOT_OUT), offers_of_every_kind(), more.into()].concat(),
    ));

    let game = get(&daemon, "/api/matches/1?include=odds");
    assert_eq!(
        fields(&json!([game]), "start status status_description sport competition properties")[0],
        json!(["2026-03-21T17:00:00Z", "finished", "After penalties", { "id": 1, "name": "Soccer" },
               { "id": 2, "name": "Cup" }, { "Round": "1/8" }])
    );
    assert_eq!(
        fields(&game["sides"], "number participant name score shootout"),
        json!([[1, 11, "Nord", 2, 5], [2, 12, "Syd", 2, 4]])
    );
    assert_eq!(game["sides"][0]["results"]["finalresult"], "7");
    assert_eq!(
        fields(&game["sides"][1]["lineup"], "shirt_number name"),
        json!([[15, "Søren"], [14, "Søren"]])
    );
    assert_eq!(
        fields(&game["incidents"], "id side name type_name counts_as_goal"),
        json!([
            [2, 1, "Guest", null, false],
            [1, 1, "Søren", "Regular goal", true],
            [3, 1, null, null, false]
        ])
    );
    assert_eq!(game["odds"], json!([]), "the match is over");
    assert_eq!(daemon.cli(&["match", "1", "--odds"]).succeeds().json(), game);
    let plain = get(&daemon, "/api/matches/1");
    assert!(plain.get("odds").is_none());
    assert_eq!(daemon.cli(&["match", "1"]).succeeds().json(), plain);
    assert_mentions(&daemon.cli(&["match", "2"]).exits(1).stderr, &["no match 2"]);

    let deleted = (0..5).flat_map(|at| [110 + at, 120 + at]).map(|id| record("result", id));
    let postponed = record("event", 1).n(2).set("status_type", "notstarted");
    daemon.load(feed(deleted.map(|it| it.n(1).set("del", "yes")).chain([postponed])));
    let game = daemon.cli(&["match", "1", "--odds"]).succeeds().json();
    assert_eq!(
        fields(&game["odds"], "outcome type scope subtype dparam side best previous provider_name"),
        json!([
            [3, "1x2", "ord", "win", null, 2, 1.6, 1.7, "Tips"],
            [2, "1x2", "1h", "win", null, 2, 2.05, null, "Tips"],
            [6, "ou", "ord", "over", 2.5, null, 1.9, null, null],
            [7, "ou", "ord", null, 2.5, null, 1.8, null, "Tips"],
            [8, "ou", "ord", null, 2.5, null, 1.7, null, "Tips"],
        ])
    );
}

#[test]
fn a_score_is_given_only_where_its_meaning_is_known() {
    let daemon = Daemon::running(Engine::Sqlite);
    let running = |goals| [("runningscore", goals), ("ordinarytime", [0, 0])];
    let third = record("event_participant", 73).set("eventFK", 7).set("number", 3);
    let newer = result(1, 81, "runningscore").set("value", 0).ut("2026-03-20 18:00:00");
    let by_type = result(2, 91, "").set("result_typeFK", 6).set("value", 4);
    let cases = [
        (duel(1, "notstarted", &running([0, 0])), json!([[null], [null]])),
        (duel(2, "inprogress", &running([0, 0])), json!([[0], [0]])),
        (duel(3, "cancelled", &running([0, 0])), json!([[null], [null]])),
        (duel(4, "cancelled", &running([1, 0])), json!([[1], [0]])),
        (duel(5, "finished", &SHOOT_OUT[..2]), json!([[2], [2]])),
        (duel(6, "finished", &[("finalresult", [6, 5])]), json!([[6], [5]])),
        (
            [duel(7, "finished", &running([1, 2])), vec![third]].concat(),
            json!([[null], [null], [null]]),
        ),
        ([duel(8, "inprogress", &running([1, 2])), vec![newer]].concat(), json!([[0], [2]])),
        ([duel(9, "inprogress", &[]), vec![by_type]].concat(), json!([[4], [null]])),
    ];
    daemon.load(feed(cases.iter().flat_map(|(records, _)| records)));
    for (id, (_, scores)) in (1..).zip(&cases) {
        let game = get(&daemon, &format!("/api/matches/{id}"));
        assert_eq!(fields(&game["sides"], "score"), *scores, "match {id}");
    }

    let marks = [
        ("GameStarted", "2026-03-21T19:02:42+01:00"),
        ("FirstHalfEnded", "2026-03-21 18:49:00"),
        ("SecondHalfStarted", "2026-03-21 19:04:00"),
    ];
    let periods = [
        (2, 1, json!("2026-03-21T18:02:42Z")),
        (10, 2, json!(null)),
        (3, 1, json!(null)),
        (3, 3, json!("2026-03-21T19:04:00Z")),
    ];
    for (id, (status, arrived, start)) in (20..).zip(periods) {
        let event =
            record("event", id).set("status_type", "inprogress").set("status_descFK", status);
        let marks = (10 * id..).zip(&marks[..arrived]).map(|(at, it)| property(at, id, it.0, it.1));
        daemon.load(feed(marks.chain([event])));
        assert_eq!(get(&daemon, &format!("/api/matches/{id}"))["period_start"], start, "{id}");
    }

    daemon.load(feed([
        record("event", 30).set("tournament_stageFK", 404),
        record("event_participant", 301).set("eventFK", 30).set("participantFK", 404),
        record("event", 31).set("del", "yes"),
        record("event", 32).set("status_type", "deleted"),
    ]));
    let gaps = get(&daemon, "/api/matches/30?include=odds");
    assert_eq!(
        fields(&json!([gaps]), "name start sport stage odds"),
        json!([[null, null, null, null, []]])
    );
    assert_eq!(fields(&gaps["sides"], "participant name"), json!([[404, null]]));
    for (path, status) in
        [("31", 404), ("32", 404), ("33", 404), ("x", 400), ("1?include=all", 400)]
    {
        assert_eq!(daemon.get(&format!("/api/matches/{path}")).status, status, "{path}");
    }
}
