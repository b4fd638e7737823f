//! A file is all or nothing, and fails alone.

use crate::support::*;

fn sports(ids: std::ops::Range<i64>) -> impl Iterator<Item = Record> {
    ids.map(|id| record("sport", id).set("name", "Darts"))
}

on_every_engine!(damaged_files_in_a_batch_fail_alone_and_whole);
fn damaged_files_in_a_batch_fail_alone_and_whole(engine: Engine) {
    let bad_odds = record("bettingoffer", 77).set("odds", "2,10");
    let damaged = [
        feed(sports(100..103).chain([bad_odds.clone()])),
        feed(sports(200..203)).replace("</spocosy>", ""),
        // Long enough for its first rows to be written before its fault is found.
        feed(sports(1000..21_000).chain([bad_odds])),
    ];
    let daemon = Daemon::running(engine);
    daemon.load_together([
        &sport(1),
        &damaged[0],
        &sport(2),
        &damaged[1],
        &sport(3),
        &damaged[2],
        &sport(4),
    ]);

    daemon.db.assert_holds_only((1..=4).map(sport));
    assert_eq!((daemon.files("Parsed").len(), daemon.db.count("saved_xml")), (4, 0));
    let kept: Vec<_> = daemon.files("Error").iter().map(|file| read_feed(file)).collect();
    assert!(
        kept == damaged.map(String::into_bytes),
        "Error/ does not hold the three damaged files"
    );
}

#[test]
fn a_reason_says_where_the_fault_is_and_what_to_do() {
    let daemon = Daemon::running(Engine::Sqlite);
    let reason =
        daemon.reject(feed(sports(1..3).chain([record("bettingoffer", 77).set("odds", "2,10")])));
    assert_mentions(
        &reason.to_lowercase(),
        &["line: 6", "bettingoffer", "77", "odds", "2,10", "retry"],
    );
    assert_mentions(&daemon.log(), &["2,10"]);
}

on_every_engine!(a_file_that_only_the_database_refuses_fails_alone);
fn a_file_that_only_the_database_refuses_fails_alone(engine: Engine) {
    let daemon = Daemon::new(engine);
    daemon.db.execute(
        "CREATE TABLE country (id BIGINT PRIMARY KEY, name VARCHAR(50) CHECK (name <> 'Atlantis'),
                               enetID BIGINT, n BIGINT, ut DATETIME, del VARCHAR(3))",
    );
    let daemon = daemon.started();
    let refused = feed(sports(100..103).chain([record("country", 77).set("name", "Atlantis")]));
    daemon.load_together([sport(1), refused, sport(2)]);
    daemon.db.assert_holds_only([sport(1), sport(2)]);
    assert_eq!((daemon.files("Error").len(), daemon.db.count("saved_xml")), (1, 0));
}

on_both_servers!(no_row_of_a_file_shows_before_all_do_even_across_a_kill);
fn no_row_of_a_file_shows_before_all_do_even_across_a_kill(engine: Engine) {
    let document = feed(sports(1..12_000).chain([record("tournament", 1)]));
    let daemon = Daemon::running(engine);
    let obstacle = daemon.db.obstruct("tournament", 1);
    daemon.push(&document);
    obstacle.wait_for_writer();
    daemon.kill();
    drop(obstacle);
    assert_eq!((daemon.db.count("sport"), daemon.db.count("saved_xml")), (0, 1));

    daemon.start();
    daemon.drain();
    daemon.db.assert_holds_only([document]);
}
