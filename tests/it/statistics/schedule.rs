//! When the script runs, and what waits for it.

use super::{RECORD_COUNTS, a_match, with_script};
use crate::support::*;

on_every_engine!(the_script_runs_after_a_change_and_never_without_one);
fn the_script_runs_after_a_change_and_never_without_one(engine: Engine) {
    let saved_on_windows =
        format!("\u{feff}-- it's a look; nothing more\r\n/* ; */ {RECORD_COUNTS}\r\n-- end");
    let daemon = with_script(engine, &saved_on_windows, "");
    daemon.load(a_match(1));
    daemon.wait_for_run_with(1);
    for no_change in [a_match(1), feed([record("event", 1).ut("2001-01-01 00:00:00")])] {
        daemon.load(no_change);
        daemon.restart();
    }
    // A change made while no daemon runs is remembered for the next.
    daemon.terminate();
    daemon.write("more.xml", a_match(2));
    daemon.cli(&["import", "more.xml"]).succeeds();
    daemon.start();
    daemon.wait_for_run_with(2);
    assert_eq!(daemon.db.column("SELECT events FROM looks ORDER BY events"), ["1", "2"]);
}

on_every_engine!(a_backlog_goes_first_until_the_figures_are_too_old);
fn a_backlog_goes_first_until_the_figures_are_too_old(engine: Engine) {
    let daemon = with_script(engine, RECORD_COUNTS, "max_staleness = '1h'\nthreshold = 2");
    // A damaged file ends a batch, so the script could run after every match.
    let backlog =
        |ids: std::ops::RangeInclusive<i64>| ids.flat_map(|id| [a_match(id), "<cut".into()]);
    daemon.load_together(backlog(1..=6));
    daemon.wait_for_run_with(6);
    // After the fifth match and its damaged file, two files wait.
    assert_eq!(daemon.db.column("SELECT MIN(events) FROM looks"), ["5"]);

    daemon.configure("statistics.max_staleness = '0s'");
    daemon.restart();
    daemon.load_together(backlog(7..=12));
    assert_eq!(daemon.db.count("looks WHERE events = 7"), 1);
    assert_eq!(daemon.db.count("looks WHERE results <> 2 * events"), 0);
}

on_both_servers!(nothing_is_written_during_a_run_but_pushes_are_queued);
fn nothing_is_written_during_a_run_but_pushes_are_queued(engine: Engine) {
    let script = format!("{RECORD_COUNTS} DO GET_LOCK(DATABASE(), 100); {RECORD_COUNTS}");
    let daemon = with_script(engine, &script, "min_interval = '1h'");
    let mut gate = daemon.db.session();
    gate.execute("DO GET_LOCK(DATABASE(), 0)");
    daemon.load(a_match(1));
    daemon.wait_for("the script to start", || daemon.db.is_running("DO GET_LOCK%"));

    daemon.push(a_match(2));
    daemon.write("more.xml", a_match(3));
    let mut import = Process::spawn(&mut daemon.command(&["import", "more.xml"]));
    daemon.wait_for("a queued push, and an import that waits", || {
        daemon.db.count("saved_xml") == 1 && daemon.db.is_running("%UPDATE feedkeeper_turn%")
    });
    assert_eq!(daemon.db.count("event"), 1);

    drop(gate);
    import.finish().succeeds();
    daemon.drain();
    // The script now waits for min_interval.
    daemon.load(a_match(4));
    assert_eq!(daemon.db.count("event"), 4);
    assert_eq!(daemon.db.column("SELECT events FROM looks"), ["1", "1"]);
}

on_both_servers!(the_script_waits_for_the_end_of_a_chunked_import);
fn the_script_waits_for_the_end_of_a_chunked_import(engine: Engine) {
    const EVENTS: i64 = 20_000;
    let daemon = with_script(engine, RECORD_COUNTS, "");
    daemon.write(
        "dump.xml",
        feed((1..=EVENTS).map(|id| record("event", id)).chain([record("venue", 1)])),
    );
    let obstacle = daemon.db.obstruct("venue", 1);
    let mut import = Process::spawn(&mut daemon.command(&["import", "--chunked", "dump.xml"]));
    daemon.wait_for("the first piece", || daemon.db.count("feedkeeper_imports") == 1);
    import.kill();
    drop(obstacle);
    // The script could run between these two.
    daemon.load(sport(1));
    daemon.load(sport(2));
    daemon.cli(&["import", "--chunked", "dump.xml"]).succeeds();
    daemon.wait_for_run_with(EVENTS as usize);
    assert_eq!(daemon.db.count("looks"), 1);
}

on_every_engine!(only_tracked_tables_start_a_run_and_their_changed_ids_are_listed);
fn only_tracked_tables_start_a_run_and_their_changed_ids_are_listed(engine: Engine) {
    let script = "INSERT INTO looks SELECT (SELECT COUNT(*) FROM event), SUM(record_id) FROM feedkeeper_changes";
    let daemon = with_script(engine, script, "track = ['result']");
    daemon.load(feed([record("event", 9)]));
    daemon.load(a_match(1));
    daemon.wait_for_run_with(2);
    daemon.load(feed([record("event", 8), record("result", 2), record("result", 3).n(1)]));
    daemon.wait_for_run_with(3);
    assert_eq!(daemon.db.column("SELECT results FROM looks ORDER BY events"), ["5", "3"]);
    assert_eq!(daemon.db.count("feedkeeper_changes"), 0);
}
