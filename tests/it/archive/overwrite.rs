//! `replay --overwrite`.

use serde_json::json;

use super::archive;
use crate::support::*;

fn result(id: i64, n: i64, value: &str) -> Record {
    record("result", id).n(n).set("value", value)
}

fn values(daemon: &Daemon) -> String {
    daemon.db.column("SELECT value FROM result ORDER BY id").join(" ")
}

on_every_engine!(an_overwrite_gives_rows_the_last_arrival_and_loses_to_live_writes);
fn an_overwrite_gives_rows_the_last_arrival_and_loses_to_live_writes(engine: Engine) {
    let daemon = Daemon::new(engine);
    let db = &daemon.db;
    // The kit's rows, whose `ut` any UPDATE moves.
    let on_update = if engine == Engine::Sqlite { "" } else { "ON UPDATE CURRENT_TIMESTAMP" };
    let rows = (1..=9).map(|id| format!("({id}, 1, '2026-03-20 17:00:00', 'no', 'a', 7)"));
    db.execute(&format!(
        "CREATE TABLE result (id INT PRIMARY KEY, n INT, ut TIMESTAMP NULL {on_update},
           del VARCHAR(3), value VARCHAR(9), featured INT);
         INSERT INTO result VALUES {};
         CREATE TABLE written (value VARCHAR(9));
         CREATE TRIGGER own AFTER UPDATE ON result FOR EACH ROW
         BEGIN INSERT INTO written VALUES (NEW.value); END",
        Vec::from_iter(rows).join(",")
    ));
    daemon.write("empty.xml", feed([""]));
    daemon.cli(&["import", "empty.xml"]).succeeds();
    let first = (1..=10).map(|id| result(id, 1, if id == 2 { "first" } else { "a" }));
    archive(&daemon, "2026-03-20T17:00:00Z", feed(first));
    archive(&daemon, "2026-03-21T17:00:00Z", feed([result(2, 1, "tie"), result(3, 0, "old")]));
    let retried = "data/Parsed/2026-03-22/retry-push-20260320T180000.000000Z.xml";
    daemon.write(retried, feed([result(2, 1, "retried")]));
    db.execute(
        "UPDATE result SET value = 'X', featured = 1 WHERE id < 9;
         UPDATE result SET n = 5 WHERE id = 4; DELETE FROM written",
    );
    daemon.write("confirmed.xml", feed([result(5, 1, "X")]));
    daemon.cli(&["import", "confirmed.xml"]).succeeds();
    db.execute("DELETE FROM written");

    let forecast = daemon.cli(&["replay", "--overwrite", "--dry-run", "--json"]).succeeds();
    assert_eq!(forecast.json()["changed"], json!(6));
    assert_mentions(&daemon.cli(&["replay", "--overwrite"]).exits(1).stderr, &["6 rows of result"]);
    let limited = daemon.cli(&["replay", "--overwrite", "--yes", "--to", "2026-03-20"]).exits(2);
    assert_mentions(&limited.stderr, &["refuses --to"]);
    assert_eq!(db.count("written"), 0);

    let done = answer_after(&daemon, &["replay", "--overwrite"], || {
        // One record confirms the edited value, and one corrects it.
        daemon.write("live.xml", feed([result(6, 1, "X"), result(7, 1, "live")]));
        daemon.cli(&["import", "live.xml"]).succeeds();
        db.execute("DELETE FROM written");
    });
    assert_mentions(&done, &["4 rows changed", "Left 2 rows"]);
    assert_eq!(values(&daemon), "a tie a X X X live a a");
    assert_eq!(db.column("SELECT value FROM written ORDER BY value"), ["a", "a", "a", "tie"]);
    assert_eq!(db.count("result WHERE featured = 1"), 8);
}

#[test]
fn an_earlier_arrival_does_not_take_the_place_of_a_bad_record() {
    let daemon = Daemon::new(Engine::Sqlite);
    daemon.write("empty.xml", feed([""]));
    daemon.cli(&["import", "empty.xml"]).succeeds();
    daemon.db.execute(
        "INSERT INTO result (id, n, ut, value)
         VALUES (1, 1, '2026-03-20 17:00:00', 'last'), (2, 1, '2026-03-20 17:00:00', 'X')",
    );
    let bad = |id| result(id, 1, "last").set("event_participantsFK", "none");
    archive(&daemon, "2026-03-20T17:00:00Z", feed([result(1, 1, "first"), bad(2)]));
    archive(&daemon, "2026-03-20T18:00:00Z", feed([bad(1), result(2, 1, "mended")]));
    let done = daemon.cli(&["replay", "--overwrite", "--yes"]).exits(1);
    assert_mentions(&done.stdout, &["1 row changed", "2 bad records"]);
    assert_eq!(values(&daemon), "last mended");
}

#[test]
fn a_row_whose_record_had_no_time_is_mended_too() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(feed([result(1, 0, "first")]));
    daemon.load(feed([r#"<result id="1" n="2" value="last"/>"#]));
    daemon.db.execute("UPDATE result SET value = 'X'");
    daemon.cli(&["replay", "--overwrite", "--yes"]).succeeds();
    assert_eq!(values(&daemon), "last");
}

#[test]
fn a_row_of_the_kit_can_still_be_mended_after_a_restore_and_an_undo() {
    let daemon = Daemon::small(Engine::Sqlite).with("backup.history = ['result']").started();
    daemon.load(sport(1));
    let db = &daemon.db;
    db.execute("INSERT INTO result (id, n, ut, value) VALUES (1, 1, '2026-03-20 17:00:00', 'cu')");
    archive(&daemon, "2026-03-20T17:00:00Z", feed([result(1, 1, "cut")]));
    db.execute("DELETE FROM result");
    daemon.cli(&["backup", "restore", "--deleted-since", "2000-01-01"]).succeeds();
    daemon.terminate();
    db.execute("DROP TABLE result");
    daemon.cli(&["backup", "restore", "--yes"]).succeeds();
    daemon.cli(&["replay", "--overwrite", "--yes"]).succeeds();
    assert_eq!(values(&daemon), "cut");
}
