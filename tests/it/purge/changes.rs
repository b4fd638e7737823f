//! The change log reports what a purge removes.

use serde_json::{Value, json};

use super::*;

on_every_engine!(a_copy_from_the_stream_equals_the_tables_after_a_purge);
fn a_copy_from_the_stream_equals_the_tables_after_a_purge(engine: Engine) {
    let daemon = Daemon::small(engine).with(ZONE).with("[changes]").started();
    daemon.load(feed([event(1, "notstarted", -DAY), event(11, "finished", 30 * DAY)]));
    let subscriber = Subscriber::follow(&[&daemon]);
    daemon.load(odds([11]));
    daemon.load(feed([outcome(1, "event", DAY), offer(1, 1, DAY).set("odds", "2.5")]));
    // Several slices.
    daemon.load(feed((1000..1300).map(|id| offer(id, 11, 1))));
    daemon.configure("retention.odds_after = '7d'");
    run_round(&daemon, "odds");
    // It comes back after its outcome has gone.
    let late = ago(2);
    daemon.load(feed([offer(11, 11, 0).n(5).ut(&late)]));
    run_round(&daemon, "odds");

    assert_eq!([ids(&daemon, "outcome"), ids(&daemon, "bettingoffer")], ["1", "1"]);
    let is_logged = || subscriber.count(|entry| entry["op"] == "purge") == 303;
    daemon.wait_for("an entry for each row", is_logged);
    let mut purges = subscriber.assert_copies(&daemon.db, &["outcome", "bettingoffer"]);
    purges.retain(|entry| entry["op"] == "purge");
    assert!(purges.iter().all(|entry| entry["del"] == true && entry["match"] == 11));
    let last =
        ["id", "n", "ut", "values", "file", "last_of_file"].map(|key| purges[302][key].clone());
    assert_eq!(Value::from(last), json!([11, 5, late, {}, null, true]));
    let of_match = daemon.cli(&["changes", "--match", "11"]).succeeds().stdout;
    assert_eq!(of_match.matches("  purge  ").count(), 303);
}

#[test]
fn a_purge_logs_only_logged_tables_and_only_what_it_commits() {
    let daemon =
        Daemon::small(Engine::Sqlite).with(ZONE).with("changes.tables = ['outcome']").started();
    daemon.load(feed([event(11, "finished", 30 * DAY)]));
    daemon.load(odds([11]));
    daemon.db.execute(
        "CREATE TRIGGER kept BEFORE DELETE ON outcome BEGIN SELECT RAISE(ABORT, 'mine'); END",
    );
    daemon.configure("retention.odds_after = '7d'");
    daemon.restart();
    wait_for_hold(&daemon, "mine");
    let purges = || daemon.cli(&["changes"]).succeeds().stdout.matches("  purge  ").count();
    assert_eq!((daemon.db.count("bettingoffer"), purges()), (0, 0));
    daemon.db.execute("DROP TRIGGER kept");
    run_round(&daemon, "odds");
    assert_eq!((daemon.db.count("outcome"), purges()), (0, 1));
}
