//! A rehearsal: the same files in a kit's database and in a fresh one.

use super::*;

on_both_servers!(a_rehearsal_differs_from_production_only_in_what_the_rows_say);
fn a_rehearsal_differs_from_production_only_in_what_the_rows_say(engine: Engine) {
    let (production, rehearsal) = (Daemon::on(kit_database(engine)), Daemon::new(Engine::Sqlite));
    let clubs = (2..2300).map(|id| record("participant", id).set("name", id).set("type", "Team"));
    let stage = record("tournament_stage", 2).set("startdate", "").set("locked", "no");
    for daemon in [&production, &rehearsal] {
        daemon.write("parsed/1.xml", feed(clubs.clone().chain([stage.clone()])));
        daemon.cli(&["import", "parsed"]).succeeds();
    }
    production.db.execute(
        "UPDATE participant SET slug = 'edited', ut = ut;
         UPDATE participant SET slug = 'moves ut' WHERE id BETWEEN 2 AND 50",
    );
    let moved = "SELECT COUNT(*) FROM participant WHERE ut > NOW() - INTERVAL 1 HOUR AND id > 1";
    assert_eq!(production.db.column(moved), ["49"]);
    let reader = production.db.user("SELECT");
    rehearsal.write("production.url", format!("\u{feff}{reader}\r\n"));
    let compare = |options: &[&str]| {
        rehearsal.cli(&[&["compare", "--url-file", "production.url"], options].concat())
    };

    // Production also has rows from before the files that were kept.
    assert_mentions(&compare(&[]).exits(1).stdout, &["id 1: only there", "3 differences"]);
    compare(&["--since", "2020-01-01"]).succeeds();
    let said = compare(&["--partial"]).succeeds().stdout;
    assert_mentions(&said, &["2,299 rows in 2 tables: no differences", "only one side has"]);

    production.db.execute(
        "UPDATE participant SET name = 'Other', ut = '2026-03-21 00:00:00' WHERE id = 2100;
         DELETE FROM participant WHERE id BETWEEN 990 AND 1009",
    );
    let report = compare(&["--table", "participant", "--json", "--examples", "99"]).exits(1).json();
    let table = &report["tables"][0];
    let counts = ["rows", "only_here", "only_there", "different"].map(|key| table[key].clone());
    assert_eq!(counts, [2299, 20, 1, 1]);
    assert_eq!(table["columns"], serde_json::json!({ "name": 1, "ut": 1 }));
    let said = compare(&["--partial", "--purged"]).exits(1).stdout;
    assert_mentions(&said, &["id 2100: name is \"2100\" here, \"Other\" there", "1 difference."]);
    compare(&["--partial", "--purged", "--until", "2026-03-21"]).succeeds();
    assert!(!said.contains(PASSWORD));
}

#[test]
fn a_wrong_address_is_never_taken_for_an_equal_database() {
    let daemon = Daemon::new(Engine::Sqlite);
    daemon.write("one.xml", sport(1));
    daemon.cli(&["import", "one.xml"]).succeeds();
    assert_mentions(&daemon.cli(&["compare", "sqlite://typo.db"]).exits(1).stderr, &["typo.db"]);
    assert!(!daemon.path("typo.db").exists());
    assert_mentions(&daemon.cli(&["compare", "sports"]).exits(2).stderr, &["other database"]);
    daemon.cli(&["compare", &daemon.db.url, "--table", "sprot"]).exits(1);
    daemon.cli(&["compare", &daemon.db.url]).succeeds();
}
