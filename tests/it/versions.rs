//! Old never overwrites new, whether versions come apart, in one batch or in one file.

use crate::support::*;

const EARLY: &str = "2026-03-20 17:01:00";
const LATE: &str = "2026-03-20 17:02:00";

struct Case {
    clause: &'static str,
    /// The first is stored before the others arrive.
    versions: Vec<Record>,
    /// `value`, `result_code` and `del` at the end.
    expected: [&'static str; 3],
}

fn version(n: i64, ut: &str, value: &str) -> Record {
    record("result", 0).n(n).ut(ut).set("value", value)
}

fn cases() -> Vec<Case> {
    let case = |clause, versions: &[Record], expected| Case {
        clause,
        versions: versions.into(),
        expected,
    };
    let pair = |clause, stored, sent, value| case(clause, &[stored, sent], [value, NULL, "no"]);
    let coded = |n, value, code| version(n, EARLY, value).set("result_code", code);
    let deletion = record("result", 0).n(2).set("del", "yes");
    vec![
        pair(
            "a greater n wins with an earlier ut",
            version(1, LATE, "a"),
            version(2, EARLY, "b"),
            "b",
        ),
        pair(
            "a smaller n loses with a later ut",
            version(2, EARLY, "a"),
            version(1, LATE, "b"),
            "a",
        ),
        pair("n compares as a number", version(9, EARLY, "a"), version(10, EARLY, "b"), "b"),
        pair("a later ut wins with the same n", version(1, EARLY, "a"), version(1, LATE, "b"), "b"),
        pair(
            "an earlier ut loses with the same n",
            version(1, LATE, "a"),
            version(1, EARLY, "b"),
            "a",
        ),
        pair(
            "a tie goes to the later arrival",
            version(1, EARLY, "b"),
            version(1, EARLY, "a"),
            "a",
        ),
        pair(
            "a tie can correct case and accent",
            version(1, EARLY, "malmo"),
            version(1, EARLY, "Malmö"),
            "Malmö",
        ),
        pair(
            "a missing n loses to 0",
            version(0, EARLY, "a"),
            version(0, LATE, "b").without("n"),
            "a",
        ),
        pair(
            "0 beats a missing n",
            version(0, LATE, "a").without("n"),
            version(0, EARLY, "b"),
            "b",
        ),
        pair(
            "a missing ut loses",
            version(1, EARLY, "a"),
            version(1, LATE, "b").without("ut"),
            "a",
        ),
        pair(
            "any ut beats a missing one",
            version(1, LATE, "a").without("ut"),
            version(1, EARLY, "b"),
            "b",
        ),
        pair(
            "records without any version go by arrival",
            version(0, EARLY, "a").without("n").without("ut"),
            version(0, EARLY, "b").without("n").without("ut"),
            "b",
        ),
        case(
            "an absent attribute stays",
            &[coded(1, "a", "x"), version(2, EARLY, "b")],
            ["b", "x", "no"],
        ),
        case(
            "an empty attribute is not absent",
            &[coded(1, "a", "x"), coded(2, "b", "")],
            ["b", "", "no"],
        ),
        case(
            "an outdated record lends nothing to a newer one",
            &[coded(5, "a", "x"), coded(4, "old", "old"), version(6, EARLY, "b")],
            ["b", "x", "no"],
        ),
        case(
            "a version in between leaves what the newest omits",
            &[coded(1, "a", "x"), coded(2, "b", "y"), version(3, EARLY, "c")],
            ["c", "y", "no"],
        ),
        case(
            "a deletion keeps the row, and an old version does not revive it",
            &[coded(1, "a", "x"), deletion.clone(), coded(1, "a", "x")],
            ["a", "x", "yes"],
        ),
        case(
            "a newer version undoes a deletion",
            &[coded(1, "a", "x"), deletion, coded(3, "b", "x")],
            ["b", "x", "no"],
        ),
    ]
}

on_every_engine!(every_clause_of_the_version_rule_holds_however_versions_are_grouped);
fn every_clause_of_the_version_rule_holds_however_versions_are_grouped(engine: Engine) {
    let daemon = Daemon::running(engine);
    let cases = cases();
    let groupings =
        ["apart", "stored, then one file", "stored, then one batch", "one file", "one batch"];
    for (first_id, grouping) in (100..).step_by(100).zip(groupings) {
        // Round `at` has that version of every case, each case under an id of its own.
        let round = |at: usize| -> Vec<Record> {
            let numbered = (first_id..).zip(&cases);
            numbered
                .filter_map(|(id, case)| Some(case.versions.get(at)?.clone().set("id", id)))
                .collect()
        };
        let mut rounds = vec![round(0), round(1), round(2)];
        if grouping.starts_with("stored") {
            daemon.load(feed(rounds.remove(0)));
        }
        if grouping.ends_with("one file") {
            daemon.load(feed(rounds.concat()));
        } else if grouping.ends_with("one batch") {
            daemon.load_together(rounds.iter().map(feed));
        } else {
            rounds.iter().for_each(|round| daemon.load(feed(round)));
        }
        for (id, case) in (first_id..).zip(&cases) {
            let row = daemon.db.row("result", id).unwrap();
            let stored = ["value", "result_code", "del"].map(|column| &row[column]);
            assert_eq!(stored, case.expected, "{} ({grouping})", case.clause);
        }
    }
}

on_every_engine!(an_identical_record_writes_nothing);
fn an_identical_record_writes_nothing(engine: Engine) {
    let daemon = Daemon::running(engine);
    let offer =
        record("bettingoffer", 1).set("odds", "2.10").set("volume", 5).set("couponKey", "å");
    daemon.load(feed([&offer]));
    daemon.db.execute(
        "CREATE TABLE updates (id BIGINT);
         CREATE TRIGGER count_updates AFTER UPDATE ON bettingoffer FOR EACH ROW
         BEGIN INSERT INTO updates VALUES (NEW.id); END",
    );
    daemon.load(feed([&offer, &offer]));
    assert_eq!(daemon.db.count("updates"), 0);
    daemon.load(feed([offer.n(1)]));
    assert_eq!(daemon.db.count("updates"), 1);
}

on_every_engine!(the_rule_goes_by_the_row_as_it_is_now_and_not_as_it_was_written);
fn the_rule_goes_by_the_row_as_it_is_now_and_not_as_it_was_written(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.load(feed([1, 2].map(|id| record("result", id).n(5).set("value", "first"))));
    daemon
        .db
        .execute("DELETE FROM result WHERE id = 1; UPDATE result SET n = 9, value = 'by hand'");
    daemon.load(feed(
        [(1, 4), (2, 6)].map(|(id, n)| record("result", id).n(n).set("value", "second")),
    ));
    assert_eq!(daemon.db.column("SELECT value FROM result ORDER BY id"), ["second", "by hand"]);
}

on_every_engine!(the_arrival_of_a_deleted_row_is_forgotten_once_it_is_old);
fn the_arrival_of_a_deleted_row_is_forgotten_once_it_is_old(engine: Engine) {
    let daemon = Daemon::new(engine);
    let old = "push-20200101T000000.000000Z.xml";
    // More than one step of the sweep, in two tables.
    let rows = (1..=1200).flat_map(|id| [record("result", id), record("venue", id)]);
    daemon.write(old, feed(rows));
    daemon.write("new.xml", feed([record("venue", 1200)]));
    daemon.cli(&["import", old, "new.xml"]).succeeds();
    daemon.db.execute("DELETE FROM result WHERE id > 1; DELETE FROM venue WHERE id > 1");
    daemon.start();
    let entries = "SELECT record_id FROM feedkeeper_versions ORDER BY table_name, record_id";
    daemon.wait_for("the sweep", || daemon.db.column(entries) == ["1", "1", "1200"]);
}
