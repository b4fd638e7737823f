//! The SQL that we publish shows the same scores as the documents.

use super::*;

const SCOREBOARD: &str = include_str!("../../../schema/examples/scoreboard.sql");
const LEAGUE_SETUP: &str = include_str!("../../../schema/examples/league_table_setup.sql");
const LEAGUE: &str = include_str!("../../../schema/examples/league_table.sql");
const PAGE: &str = include_str!("../../../docs/tables.md");

on_every_engine!(the_examples_know_shoot_outs_kick_offs_and_usable_odds);
fn the_examples_know_shoot_outs_kick_offs_and_usable_odds(engine: Engine) {
    let daemon = Daemon::new(engine);
    let later = |record: Record, time: &str| record.n(1).ut(&format!("2026-03-20 {time}:00"));
    let running = [("runningscore", [0, 0])];
    let others = (10..40).flat_map(|id| duel(id, "inprogress", &running));
    let others = others.chain(
        (10..40)
            .map(|id| later(record("event", id), "18:00").set("startdate", "2026-03-22 18:00:00")),
    );
    let records = [
        duel(1, "finished", &SHOOT_OUT),
        duel(2, "notstarted", &running),
        duel(3, "inprogress", &running),
        duel(4, "inprogress", &running),
        others.collect(),
        offers_of_every_kind(),
        vec![
            later(record("event", 1), "19:00").set("tournament_stageFK", 1),
            later(record("event", 2), "21:00"),
            // A second row with this code, and a goal that leaves its event's row alone.
            result(1, 11, "finalresult").set("value", 3).ut("2026-03-20 16:00:00"),
            later(record("result", 310), "20:00").set("value", 1),
            later(record("result", 410), "20:00"),
            record("event_participant", 43).set("eventFK", 4).set("number", 3),
        ],
    ];
    daemon.write("matches.xml", feed(records.concat()));
    daemon.cli(&["import", "matches.xml"]).succeeds();
    let cells = |sql: &str, columns: &str| {
        let line = |row: &Row| Vec::from_iter(columns.split(' ').map(|it| &*row[it])).join(" ");
        Vec::from_iter(daemon.db.rows(sql).iter().map(line))
    };

    let titles = cells(SCOREBOARD, "title");
    assert_eq!(titles[..3], ["Nord 1-0 Syd", "Nord 2-2 Syd (5-4 on penalties)", "Nord 0-0 Syd"]);
    assert_eq!(titles.len(), 20);

    daemon.db.execute(LEAGUE_SETUP);
    daemon.db.execute(LEAGUE);
    let table = cells("SELECT * FROM league_table", "goals_for goals_against points form");
    assert_eq!(table, ["2 2 1 D", "2 2 1 D"]);

    let queries =
        Vec::from_iter(PAGE.split("```sql\n").skip(1).flat_map(|it| it.split("```").next()));
    let no_score = format!("{NULL} {NULL}");
    assert_eq!(cells(queries[0], "home_goals away_goals"), ["2 2", &no_score, "1 0"]);
    assert_eq!(cells(queries[2], "iparam best"), ["12 1.6"]);
}
