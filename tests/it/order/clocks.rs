//! Arrival when a clock is wrong, or repeats an hour.

use jiff::SignedDuration;

use super::*;

on_every_engine!(a_clock_that_was_ahead_blocks_no_correction);
fn a_clock_that_was_ahead_blocks_no_correction(engine: Engine) {
    let daemon = Daemon::running(engine);
    let ahead = Timestamp::now() + SignedDuration::from_hours(400 * 24);
    load_from(&daemon, &ahead.to_string(), &results(1..=3, "ahead"));
    daemon.load(results(2..=3, "corrected"));
    daemon.load(results([3], "again"));
    assert_kept(&daemon, "ahead corrected again");
}

#[test]
fn a_replay_does_not_pass_for_a_new_push_against_an_arrival_in_the_future() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(results([1], "wrong"));
    let ahead = Timestamp::now() + SignedDuration::from_hours(1);
    load_from(&daemon, &ahead.to_string(), &results([1], "ahead"));
    daemon.cli(&["replay", "--to", &Timestamp::now().to_string()]).succeeds();
    assert_settled(&daemon, "ahead");
}

#[test]
fn in_the_hour_that_autumn_repeats_arrival_decides_both_ways() {
    let daemon = Daemon::new(Engine::Sqlite).with("feed.time_zone = 'Europe/Copenhagen'").started();
    let at = |id, clock| result(id, clock).ut(&format!("2026-10-25 {clock}:00"));
    daemon.load(feed([at(1, "02:50"), at(2, "02:10")]));
    daemon.reject(with_fault(&feed([at(3, "02:50"), at(4, "02:10")])));
    daemon.load(feed([at(1, "02:10"), at(2, "02:50"), at(3, "02:10"), at(4, "02:50")]));
    retry_all(&daemon);
    assert_settled(&daemon, "02:10 02:50 02:10 02:50");
}
