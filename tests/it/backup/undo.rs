//! `backup restore --deleted-since` and `--edited-since`, and the source of a version.

use serde_json::json;

use super::*;

const UNDO: [&str; 4] = ["backup", "restore", "--edited-since", "2021-01-01"];
const UNDELETE: [&str; 4] = ["backup", "restore", "--deleted-since", "2021-01-01"];

fn results(db: &Database, column: &str) -> String {
    db.column(&format!("SELECT {column} FROM result ORDER BY id")).join(" ")
}

/// Makes all versions so far older than the time in [`UNDO`].
fn age_history(db: &Database) {
    let history = backup(db, "result_history");
    db.execute(&format!("UPDATE {history} SET history_at = '2020-01-01 00:00:00'"));
}

/// Gives history the shape that it had before versions had a source.
fn remove_source(db: &Database) {
    drop_triggers(db, "result");
    db.execute(&format!("ALTER TABLE {} DROP COLUMN history_source", backup(db, "result_history")));
}

on_every_engine!(edits_are_undone_and_the_rest_is_left_and_listed);
fn edits_are_undone_and_the_rest_is_left_and_listed(engine: Engine) {
    let daemon = Daemon::small(engine).with(WITH_HISTORY);
    let db = &daemon.db;
    // As in the kit, where any UPDATE moves `ut`.
    let on_update = if engine == Engine::Sqlite { "" } else { "ON UPDATE CURRENT_TIMESTAMP" };
    db.execute(&format!(
        "CREATE TABLE result (id INT PRIMARY KEY, n INT, ut TIMESTAMP NULL {on_update},
           del VARCHAR(3), value VARCHAR(9), featured INT NOT NULL DEFAULT 7, split VARCHAR(9))"
    ));
    import(&daemon, feed((1..=7).map(|id| score(id, 1).set("split", "a"))));
    db.execute("UPDATE result SET value = 'DNF' WHERE id = 2");
    age_history(db);
    db.execute("UPDATE result SET value = 'unknown' WHERE id = 7");
    remove_source(db);
    daemon.cli(&["schema", "accept", "result.split"]).succeeds();
    assert_eq!(versions(db, 2), ["insert 1", "update DNF"]);

    import(&daemon, feed([score(3, 2)]));
    db.execute(
        "UPDATE result SET value = '9', split = NULL, featured = 1 WHERE id < 7;
         UPDATE result SET n = 5 WHERE id = 6",
    );
    import(&daemon, feed([score(4, 2)]));
    let edited = db.dump();
    let forecast = daemon.cli(&[&UNDO[..], &["--dry-run", "--json"]].concat()).exits(1).json();
    let left = json!({ "written_by_feed": [4], "newer_version": [6], "unmarked": [7] });
    let expected = json!([{
        "table": "result", "put_back": 4, "overwritten": 4, "filled_in": [], "left": left,
        "own_columns": ["featured"]
    }]);
    assert_eq!(forecast["tables"], expected);
    assert_mentions(&daemon.cli(&UNDO).exits(1).stderr, &["values in 4 rows of result?"]);
    assert_eq!(db.dump(), edited);

    // The rows that the undo cannot mend are mended by hand and by the feed.
    db.execute("UPDATE result SET n = 1 WHERE id = 6");
    import(&daemon, feed([score(7, 2)]));
    // The feed writes one of the rows while the question waits.
    let undone = answer_after(&daemon, &UNDO, || import(&daemon, feed([score(5, 3)])));
    assert_mentions(&undone, &["Put back 4 rows", "feed wrote after the edit: 4, 5"]);
    assert_eq!(results(db, "value"), "1 DNF 2 2 3 1 2");
    assert_eq!(results(db, "featured"), "1 1 1 1 1 1 7");
    assert_eq!(db.count("result WHERE split = 'a' AND id <= 3"), 3);
    assert_eq!(db.row("result", 3).unwrap()["ut"], "2026-03-20 17:02:00");
    assert_backup_equals_feed(db, "result");
    let sources =
        format!("SELECT history_source FROM {} WHERE id = 3", backup(db, "result_history"));
    assert_eq!(
        db.column(&format!("{sources} ORDER BY history_id")),
        [NULL, "feed", "other", "restore"]
    );
    let again = daemon.cli(&UNDO).succeeds().stdout;
    assert_mentions(&again, &["No row was put back", "featured", "`feedkeeper history result 1`"]);
    assert!(!again.contains("--overwrite"), "{again}");

    if engine == Engine::Sqlite {
        let prune =
            ["backup", "prune", "--before", "2100-01-01", "--archive", "old.jsonl", "--yes"];
        daemon.cli(&prune).succeeds();
        assert_mentions(&daemon.cli(&UNDO).text(), &["pruned or purged up to 2100"]);
        daemon.cli(&[&UNDO[..], &["sport"]].concat()).exits(2);
        daemon.cli(&["backup", "restore", "--dry-run"]).exits(2);
    }
}

/// A `result` as the kit makes it, with two columns of the site's. Any UPDATE moves its `ut`.
fn kit_table(engine: Engine) -> Daemon {
    let daemon = Daemon::small(engine).with(WITH_HISTORY);
    let (del, on_update) = match engine {
        Engine::Sqlite => ("VARCHAR(3)", ""),
        _ => ("ENUM('no','yes')", "ON UPDATE CURRENT_TIMESTAMP"),
    };
    daemon.db.execute(&format!(
        "CREATE TABLE result (id INT PRIMARY KEY, featured INT NOT NULL DEFAULT 7,
           value VARCHAR(9) NOT NULL DEFAULT '', result_code VARCHAR(20), photo BLOB,
           n INT NOT NULL DEFAULT 0, ut TIMESTAMP NULL {on_update}, del {del} NOT NULL DEFAULT 'no',
           UNIQUE (result_code))"
    ));
    daemon
}

on_every_engine!(deleted_rows_are_merged_with_what_the_feed_sent_since);
fn deleted_rows_are_merged_with_what_the_feed_sent_since(engine: Engine) {
    let daemon = kit_table(engine);
    let db = &daemon.db;
    let full = |id| score(id, 5).set("result_code", format!("c{id}"));
    import(&daemon, feed((1..=9).map(|id| full(id).set("del", "yes"))));
    db.execute("UPDATE result SET featured = 1, photo = X'ff00'");
    age_history(db);
    let untouched = db.row("result", 1);
    db.execute("DELETE FROM result");
    let sent_again = [
        score(2, 6).set("del", "no"),
        score(3, 6).without("value"),
        score(4, 4),
        full(5).set("value", "tie"),
        score(6, 5).ut("2026-03-20 17:04:00").set("value", "early"),
        score(7, 7),
        score(8, 3),
        score(9, 6),
    ];
    import(&daemon, feed(sent_again));
    db.execute("DELETE FROM result WHERE id = 7; UPDATE result SET featured = 2 WHERE id = 9");
    import(&daemon, feed([score(7, 6), score(8, 4)]));

    let damaged = db.dump();
    let forecast = daemon.cli(&[&UNDELETE[..], &["--dry-run"]].concat()).succeeds().stdout;
    assert_mentions(&forecast, &["1 inserted, 8 overwritten", "a default: 2, 3, 7, 9."]);
    assert_mentions(&daemon.cli(&UNDELETE).exits(1).stderr, &["values in 8 rows of result?"]);
    assert_eq!(db.dump(), damaged);

    let undone = daemon.cli(&[&UNDELETE[..], &["--yes", "--json"]].concat()).succeeds().json();
    let totals = ["inserted", "overwritten", "still_paused"].map(|field| &undone[field]);
    assert_eq!(json!(totals), json!([1, 8, false]));
    assert_eq!(results(db, "value"), "5 6 5 5 tie 5 7 5 6");
    assert_eq!(results(db, "n"), "5 6 6 5 5 5 7 5 6");
    assert_eq!(results(db, "result_code"), "c1 c2 c3 c4 c5 c6 c7 c8 c9");
    assert_eq!(results(db, "featured"), "1 1 1 1 1 1 1 1 2");
    assert_eq!(db.count("result WHERE photo = X'ff00'"), 9);
    assert_eq!(db.row("result", 1), untouched);
    let newer = db.row("result", 2).unwrap();
    assert_eq!([&newer["ut"], &newer["del"]], ["2026-03-20 17:06:00", "no"]);
    assert_backup_equals_feed(db, "result");

    let restored = db.dump();
    assert_mentions(&daemon.cli(&UNDELETE).succeeds().stdout, &["nothing to undo"]);
    assert_eq!(db.dump(), restored);
    // The record that lost is no longer remembered as the row's.
    let remembered = "feedkeeper_versions WHERE record_id = 6 AND ut = '2026-03-20 17:04:00'";
    assert_eq!(db.count(remembered), 0);
    // The feed goes on from the merged rows.
    import(&daemon, feed([score(4, 4), score(8, 6)]));
    assert_eq!(results(db, "value"), "5 6 5 5 tie 5 7 6 6");
}

on_every_engine!(deletions_and_edits_are_undone_together_and_wrong_rows_are_named);
fn deletions_and_edits_are_undone_together_and_wrong_rows_are_named(engine: Engine) {
    let daemon = kit_table(engine);
    let db = &daemon.db;
    import(&daemon, feed((1..=5).map(|id| score(id, 1).set("result_code", format!("c{id}")))));
    age_history(db);
    db.execute(
        "UPDATE result SET value = '9' WHERE id IN (1, 2); DELETE FROM result WHERE id IN (2, 3, 4);
         INSERT INTO result (id, value) VALUES (3, 'by hand');
         INSERT INTO result (id, result_code) VALUES (6, 'c4')",
    );
    let forecast = daemon.cli(&[&UNDELETE[..], &["--dry-run", "--json"]].concat()).exits(1).json();
    assert_eq!(forecast["tables"][0]["left"], json!({ "inserted_by_hand": [3] }));

    let both = [&UNDELETE[..], &UNDO[2..], &["--yes"]].concat();
    let undone = daemon.cli(&both).exits(1).stdout;
    assert_mentions(
        &undone,
        &["1 row that the table refuses", "): 4.", "1 inserted, 2 overwritten"],
    );
    assert_eq!(db.count("feedkeeper_turn WHERE paused = 1"), 0);
    db.execute("UPDATE result SET value = 'mine', result_code = NULL WHERE id = 6");
    daemon.cli(&UNDELETE).succeeds();
    assert_eq!(results(db, "value"), "1 1 1 1 1 mine");
    assert_backup_equals_feed(db, "result");
}

on_every_engine!(an_edit_stays_once_the_provider_has_sent_its_value);
fn an_edit_stays_once_the_provider_has_sent_its_value(engine: Engine) {
    let daemon = backed_up(engine);
    let (db, undo) = (&daemon.db, [&UNDO[..], &["--yes"]].concat());
    daemon.load(feed((1..=3).map(|id| score(id, 1))));
    daemon.load(feed([score(3, 1)]));
    age_history(db);
    db.execute("UPDATE result SET value = '0'");
    daemon.load(feed([1, 2].map(|id| score(id, 1).set("value", 0))));
    wait_for_the_next_millisecond();
    db.execute("UPDATE result SET value = '9' WHERE id = 2");
    for _ in 0..2 {
        assert_mentions(&daemon.cli(&undo).succeeds().stdout, &["wrote after the edit: 1, 2."]);
        assert_eq!(results(db, "value"), "0 0 1");
    }
}

/// History's times have no finer steps.
fn wait_for_the_next_millisecond() {
    std::thread::sleep(std::time::Duration::from_millis(2));
}
