//! `backup restore --edited-since`, and the source of a version.

use serde_json::json;

use super::*;

const UNDO: [&str; 4] = ["backup", "restore", "--edited-since", "2021-01-01"];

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
    let daemon = Daemon::new(engine).with(WITH_HISTORY);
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
    let forecast = daemon.cli(&[&UNDO[..], &["--dry-run", "--json"]].concat()).succeeds().json();
    let left = json!({ "written_by_feed": [4], "newer_version": [6], "unmarked": [7] });
    let expected =
        json!([{ "table": "result", "put_back": 4, "left": left, "own_columns": ["featured"] }]);
    assert_eq!(forecast["tables"], expected);
    assert_mentions(&daemon.cli(&UNDO).exits(1).stderr, &["values in 4 rows of result?"]);
    assert_eq!(db.dump(), edited);

    // The feed writes one of the rows while the question waits.
    let undone = answer_after(&daemon, &UNDO, || import(&daemon, feed([score(5, 3)])));
    assert_mentions(&undone, &["Put back 3 rows", "feed wrote after the edit: 4, 5"]);
    assert_eq!(results(db, "value"), "1 DNF 2 2 3 9 unknown");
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
    assert_mentions(&daemon.cli(&UNDO).succeeds().stdout, &["No edit to put back"]);

    if engine == Engine::Sqlite {
        let prune =
            ["backup", "prune", "--before", "2100-01-01", "--archive", "old.jsonl", "--yes"];
        daemon.cli(&prune).succeeds();
        assert_mentions(&daemon.cli(&UNDO).succeeds().text(), &["pruned or purged up to 2100"]);
        daemon.cli(&[&UNDO[..], &["sport"]].concat()).exits(2);
        daemon.cli(&["backup", "restore", "--dry-run"]).exits(2);
    }
}
