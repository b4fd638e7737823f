//! The SQL that we publish shows the same scores as the documents.

use super::*;

const SCOREBOARD: &str = include_str!("../../../schema/examples/scoreboard.sql");
const LEAGUE_SETUP: &str = include_str!("../../../schema/examples/league_table_setup.sql");
const LEAGUE: &str = include_str!("../../../schema/examples/league_table.sql");
const PAGE: &str = include_str!("../../../docs/tables.md");

/// Each row of the query as one line of these columns.
fn cells(daemon: &Daemon, sql: &str, columns: &str) -> Vec<String> {
    let line = |row: &Row| Vec::from_iter(columns.split(' ').map(|it| &*row[it])).join(" ");
    daemon.db.rows(sql).iter().map(line).collect()
}

fn query_of_the_page(index: usize) -> &'static str {
    PAGE.split("```sql\n").nth(index + 1).unwrap().split("```").next().unwrap()
}

fn holding(engine: Engine, records: Vec<Record>) -> Daemon {
    let daemon = Daemon::new(engine);
    daemon.write("matches.xml", feed(records));
    daemon.cli(&["import", "matches.xml"]).succeeds();
    daemon
}

fn later(record: Record, time: &str) -> Record {
    record.n(1).ut(&format!("2026-03-20 {time}:00"))
}

fn game_started(event: i64) -> Record {
    let property = record("property", event).set("object", "event").set("objectFK", event);
    property.set("name", "GameStarted").set("value", "2026-03-21 18:00:20")
}

on_every_engine!(the_examples_give_each_score_by_the_documents_rule);
fn the_examples_give_each_score_by_the_documents_rule(engine: Engine) {
    let (football, tennis, hockey) = (1, 2, 5);
    let running = |goals| [("runningscore", goals), ("ordinarytime", goals)];
    let (zeros, awarded) = (running([0, 0]), [("finalresult", [3, 0])]);
    let cases: [(i64, &str, &[_], Option<&str>); 14] = [
        (football, "finished", &SHOOT_OUT, Some("2-2")),
        // These three get a second row of one code, below.
        (football, "finished", &running([11, 9]), Some("10-9")),
        (football, "finished", &running([1, 2]), Some("1-0")),
        (football, "finished", &[("ordinarytime", [9, 0]), ("extratime", [1, 0])], Some("10-0")),
        (football, "finished", &[&zeros[..], &awarded].concat(), Some("3-0")),
        (football, "finished", &awarded, Some("3-0")),
        (football, "notstarted", &running([2, 1]), Some("2-1")),
        // Of these two, only the first has a GameStarted.
        (football, "notstarted", &zeros, Some("0-0")),
        (football, "notstarted", &zeros, None),
        (football, "interrupted", &zeros, Some("0-0")),
        (hockey, "finished", &SHOOT_OUT, Some("3-2")),
        (hockey, "inprogress", &SHOOT_OUT, Some("2-2")),
        (tennis, "finished", &[("runningscore", [0, 0]), ("setswon", [2, 1])], Some("2-1")),
        // The side that led has forfeited, as its status says below.
        (football, "finished", &[&running([1, 2])[..], &awarded].concat(), Some("3-0")),
    ];
    let mut records = vec![
        later(result(1, 21, "runningscore"), "18:00").set("value", 10),
        result(2, 21, "runningscore").set("value", 9),
        later(result(3, 22, "runningscore"), "19:00").set("value", 12).set("del", "yes"),
        // As old as the other, so that the higher id decides.
        result(9000, 32, "runningscore").set("value", 0),
        later(result(4, 41, "runningscore"), "18:00").set("value", ""),
        result(5, 41, "runningscore").set("value", 7),
        game_started(8),
    ];
    for (id, (sport, status, results, _)) in (1..).zip(cases) {
        records.extend(duel(id, status, results));
        records.extend([
            record("event", id).n(1).set("tournament_stageFK", id),
            record("tournament_stage", id).set("tournamentFK", id),
            record("tournament", id).set("tournament_templateFK", id),
            record("tournament_template", id).set("sportFK", sport),
        ]);
    }
    records.push(record("event", 14).n(2).set("status_descFK", 190));
    let daemon = holding(engine, records);

    let no_score = format!("{NULL}-{NULL}");
    let expected = cases.map(|case| case.3.unwrap_or(&no_score).replace('-', " "));
    assert_eq!(cells(&daemon, query_of_the_page(0), "home_goals away_goals"), expected);

    let mut titles = cells(&daemon, SCOREBOARD, "id title");
    titles.sort_by_key(|title| title.split(' ').next().unwrap().parse::<i64>().unwrap());
    let titles = titles.iter().map(|title| title.trim_end_matches(" (5-4 on penalties)"));
    let expected = (1..).zip(cases).flat_map(|(id, it)| Some(format!("{id} Nord {} Syd", it.3?)));
    assert_eq!(Vec::from_iter(titles), Vec::from_iter(expected));

    daemon.db.execute(LEAGUE_SETUP);
    daemon.db.execute(LEAGUE);
    let hosts = "SELECT * FROM league_table WHERE participantFK % 10 = 1 ORDER BY participantFK";
    let table = cells(&daemon, hosts, "goals_for goals_against points");
    assert_eq!(table, ["2 2 1", "10 9 3", "1 0 3", "10 0 3", "3 0 3", "3 0 3", "3 0 3"]);
}

on_every_engine!(the_scoreboard_has_the_twenty_duels_that_changed_last);
fn the_scoreboard_has_the_twenty_duels_that_changed_last(engine: Engine) {
    let running = [("runningscore", [0, 0])];
    let others = (10..40).flat_map(|id| {
        [duel(id, "inprogress", &running), vec![later(record("event", id), "18:00")]].concat()
    });
    let records = [
        duel(1, "finished", &SHOOT_OUT),
        duel(2, "notstarted", &running),
        duel(3, "inprogress", &running),
        duel(4, "inprogress", &running),
        others.collect(),
        vec![
            later(record("event", 1), "19:00"),
            later(record("event", 2), "21:00"),
            // A goal leaves its event's row alone.
            later(record("result", 310), "20:00").set("value", 1),
            later(record("result", 410), "20:00"),
            record("event_participant", 43).set("eventFK", 4).set("number", 3),
        ],
    ];
    let titles = cells(&holding(engine, records.concat()), SCOREBOARD, "title");
    assert_eq!(titles[..3], ["Nord 1-0 Syd", "Nord 2-2 Syd (5-4 on penalties)", "Nord 0-0 Syd"]);
    assert_eq!(titles.len(), 20);
}

on_every_engine!(the_pages_table_has_the_newest_figures_and_its_odds_can_be_had_now);
fn the_pages_table_has_the_newest_figures_and_its_odds_can_be_had_now(engine: Engine) {
    let figure = |id, code, value| {
        let figure = record("standing_data", id).set("standing_participantsFK", 1);
        figure.set("code", code).set("value", value)
    };
    let standing = record("standing", 1).set("object", "tournament_stage").set("objectFK", 1);
    let records = vec![
        standing.set("standing_typeFK", 1),
        record("standing_participant", 1).set("standingFK", 1).set("participantFK", 11),
        later(figure(1, "points", 10), "18:00"),
        figure(2, "points", 9),
        figure(3, "played", 5),
        figure(4, "played", 4),
        offer(100, 1, 1.2).set("is_live", "yes"),
        offer(101, 1, 5.0).set("is_live", "yes").set("is_single", "no"),
    ];
    let daemon =
        holding(engine, [duel(1, "notstarted", &[]), offers_of_every_kind(), records].concat());
    assert_eq!(cells(&daemon, query_of_the_page(1), "name played points"), ["Nord 4 10"]);

    let best_when = |status: &str| {
        daemon.db.execute(&format!("UPDATE event SET status_type = '{status}'"));
        cells(&daemon, query_of_the_page(2), "iparam best").join(", ")
    };
    assert_eq!(["notstarted", "inprogress", "finished"].map(best_when), ["12 1.6", "12 1.2", ""]);
    daemon.write("abandoned.xml", feed([game_started(1)]));
    daemon.cli(&["import", "abandoned.xml"]).succeeds();
    assert_eq!(best_when("notstarted"), "");
}
