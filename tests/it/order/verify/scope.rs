//! Which rows `verify` answers for.

use super::*;

on_every_engine!(rows_that_the_archive_cannot_vouch_for_are_counted_and_are_no_failure);
fn rows_that_the_archive_cannot_vouch_for_are_counted_and_are_no_failure(engine: Engine) {
    let daemon = Daemon::running(engine);
    load_from(&daemon, "2024-03-20T17:00:00Z", &results(1..=4, "archived"));
    load_from(&daemon, "2024-03-21T17:00:00Z", &results([2], "deleted-day"));
    fs::remove_dir_all(daemon.path("data/Parsed/2024-03-21")).unwrap();
    import(&daemon, "by-hand.xml", &results([3], "imported"));
    let other = Daemon::on(daemon.db.clone()).started();
    other.load(results([4], "other-node"));
    daemon.db.execute("INSERT INTO venue (id, name, n) VALUES (1, 'by hand', 0)");
    assert_eq!(counts(&verify(&daemon, &[], 0)), [1, 4]);
    assert_eq!(counts(&verify(&other, &[], 0)), [1, 4]);
}

#[test]
fn options_leave_out_other_tables_and_missing_rows() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(feed([result(1, "a"), result(2, "a"), record("venue", 1), record("sport", 1)]));
    import(&daemon, "by-hand.xml", &feed([record("country", 1)]));
    daemon.db.execute(
        "DELETE FROM venue; DELETE FROM result WHERE id = 1; UPDATE result SET value = 'edited'",
    );
    let found = |options| summary(&verify(&daemon, options, 1));
    assert_eq!(found(&[]), ["result 1 missing", "result 2 different", "venue 1 missing"]);
    assert_eq!(found(&["--tables", "venue,sport"]), ["venue 1 missing"]);
    assert_eq!(found(&["--existing-only"]), ["result 2 different"]);
    assert_eq!(
        counts(&verify(&daemon, &["--tables", "venue,sport", "--existing-only"], 0)),
        [1, 0]
    );
    assert_mentions(&daemon.cli(&["verify", "--tables", "odds"]).exits(2).stderr, &["odds"]);
}

#[test]
fn a_repaired_frozen_row_passes_from_after_the_record_that_froze_it() {
    let daemon = Daemon::running(Engine::Sqlite);
    load_from(&daemon, "2024-03-20T17:00:00Z", &feed([result(1, "frozen").n(2_000_000_000)]));
    load_from(&daemon, "2024-03-20T18:00:00Z", &feed([result(1, "refused").n(2)]));
    daemon.db.execute("UPDATE result SET n = 0");
    let from = ["--from", "2024-03-20T17:00:01Z"];
    assert_eq!(summary(&verify(&daemon, &from, 1)), ["result 1 older"]);
    daemon.cli(&[&["replay"][..], &from].concat()).succeeds();
    assert_eq!(values(&daemon), "refused");
    assert_eq!(counts(&verify(&daemon, &from, 0)), [1, 0]);
    assert_eq!(summary(&verify(&daemon, &[], 1)), ["result 1 older"]);
}

on_every_engine!(purged_odds_are_not_missing_but_those_of_a_coming_match_are);
fn purged_odds_are_not_missing_but_those_of_a_coming_match_are(engine: Engine) {
    let daemon = Daemon::running(engine);
    let old = "2024-03-20 17:00:00";
    let odds = |id, status, start| {
        [
            record("event", id).set("status_type", status).set("startdate", start),
            record("outcome", id).ut(old).set("object", "event").set("objectFK", id),
            record("bettingoffer", id).ut(old).set("outcomeFK", id).set("odds", 2),
        ]
    };
    daemon.load(feed(
        [odds(1, "finished", old), odds(2, "notstarted", "2999-01-01 17:00:00")].concat(),
    ));
    daemon.configure("retention.odds_after = '7d'");
    daemon.restart();
    daemon.wait_for("the purge", || daemon.db.count("outcome") == 1);
    assert_eq!(counts(&verify(&daemon, &[], 0)), [4, 0]);
    daemon.db.execute("DELETE FROM bettingoffer");
    assert_eq!(summary(&verify(&daemon, &[], 1)), ["bettingoffer 2 missing"]);
}
