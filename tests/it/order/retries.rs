//! A file keeps its arrival through `Error/`.

use super::*;

on_every_engine!(a_retried_file_beats_earlier_pushes_and_loses_to_later_ones_even_identical);
fn a_retried_file_beats_earlier_pushes_and_loses_to_later_ones_even_identical(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.load(results(1..=3, "earlier"));
    daemon.reject(with_fault(&results(1..=3, "retried")));
    daemon.load(feed([result(2, "later"), result(3, "earlier")]));
    retry_all(&daemon);
    assert_settled(&daemon, "retried later earlier");
}

#[test]
fn a_dropped_file_keeps_its_arrival_and_answers_to_its_name_through_two_refusals() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(results(1..=2, "earlier"));
    let faulty = with_fault(&results(1..=2, "retried"));
    place(&daemon, "data/inbox/4711.xml", "2020-01-01T00:00:00Z", &faulty);
    daemon.drain();
    daemon.load(results([2], "later"));
    daemon.cli(&["errors", "retry", "4711.xml"]).succeeds();
    daemon.drain();
    mend(&daemon.files("Error")[0]);
    daemon.cli(&["errors", "retry", "retry-4711.xml"]).succeeds();
    daemon.drain();
    assert_settled(&daemon, "retried later");
}

#[test]
fn skipped_records_have_the_arrival_of_their_file_and_win_against_it() {
    let daemon = Daemon::new(Engine::Sqlite).with("feed.on_bad_record = 'skip-record'").started();
    let bad = |id| result(id, "skipped").set("result_typeFK", "none");
    daemon.load(results(1..=3, "earlier"));
    daemon.push(feed([bad(1), result(2, "same-file"), bad(2), bad(3)]));
    daemon.drain();
    daemon.load(results([3], "later"));
    assert_eq!(values(&daemon), "earlier same-file later");
    let skipped = &daemon.files("Error")[0];
    fs::write(skipped, fs::read_to_string(skipped).unwrap().replace("none", "1")).unwrap();
    retry_all(&daemon);
    assert_settled(&daemon, "skipped skipped later");
}

#[test]
fn a_rejected_file_with_no_known_arrival_comes_before_all_others() {
    let daemon = Daemon::running(Engine::Sqlite);
    load_from(&daemon, "2020-01-01T00:00:00Z", &results(1..=2, "pushed"));
    daemon.write("data/Error/7.xml", results([1, 3], "kit"));
    daemon.write("data/Error/by-hand.xml", results([2, 4], "release"));
    retry_all(&daemon);
    assert_settled(&daemon, "pushed pushed kit release");
}
