//! The statistics schedule across nodes, and nodes that freeze while they hold the writer lock.

use rustix::process::Signal;

use super::nodes::{kill_and_mark_dead, queue_up, two_running};
use super::traffic;
use crate::support::*;

fn runs(db: &Database) -> usize {
    db.column("SELECT runs FROM feedkeeper_statistics")[0].parse().unwrap()
}

on_both_servers!(runs_overlap_neither_each_other_nor_any_nodes_writes);
fn runs_overlap_neither_each_other_nor_any_nodes_writes(engine: Engine) {
    let nodes = two_running(engine, "[statistics]");
    let (db, nodes) = (&nodes[0].db, nodes.each_ref());
    db.execute("CREATE TABLE runs (id SERIAL, began DATETIME(6), ended DATETIME(6), moved BIGINT)");
    let script = "SELECT COUNT(*), SYSDATE(6) INTO @before, @began FROM result; DO SLEEP(0.1);
        INSERT INTO runs (began, ended, moved) SELECT @began, SYSDATE(6), COUNT(*) - @before FROM result";
    for node in nodes {
        std::fs::rename(node.write("new.sql", script), node.path("statistics.sql")).unwrap();
    }
    let pushed = traffic::during(&nodes, || {
        wait_for("several runs", || db.count("runs") >= 8);
        traffic::pass_through(&nodes, db);
    });
    nodes.into_iter().for_each(Daemon::drain);
    db.assert_holds(pushed);
    assert_eq!(db.count("runs WHERE moved <> 0"), 0);
    assert_eq!(db.count("runs a JOIN runs b ON a.id < b.id AND b.began < a.ended"), 0);
}

on_both_servers!(the_threshold_counts_the_files_of_live_nodes_only);
fn the_threshold_counts_the_files_of_live_nodes_only(engine: Engine) {
    let settings = "[statistics]\nthreshold = 2\nmax_staleness = '1h'";
    let [active, stuck] = &two_running(engine, settings);
    let db = &active.db;
    wait_for("a first run", || db.count("feedkeeper_turn WHERE changed_at IS NULL") == 1);
    active.pause();
    queue_up(stuck, 10..13);
    stuck.kill();
    let keep_alive = || db.execute("UPDATE feedkeeper_nodes SET seen_at = UNIX_TIMESTAMP() * 1000");
    keep_alive();
    active.resume();
    let before = runs(db);
    for id in 3..6 {
        keep_alive();
        active.load(sport(id));
    }
    assert_eq!(runs(db), before);

    kill_and_mark_dead(stuck);
    wait_for("a run", || runs(db) > before);
}

on_both_servers!(a_node_frozen_in_a_batch_loses_the_writer_lock_and_writes_nothing_late);
fn a_node_frozen_in_a_batch_loses_the_writer_lock_and_writes_nothing_late(engine: Engine) {
    let [frozen, other] = &two_running(engine, "");
    // Only its own timeout counts.
    frozen.configure("database.timeout = '6s'");
    frozen.restart();
    let (db, version) = (&other.db, |n| feed([record("result", 7).n(n).set("value", n)]));
    let obstacle = db.obstruct("result", 7);
    frozen.push(version(1));
    obstacle.wait_for_writer();
    frozen.process().signal(Signal::STOP);
    drop(obstacle);

    other.load(version(2));
    other.pause();
    frozen.process().signal(Signal::CONT);
    frozen.wait_for("it to find the pause", || frozen.log().contains("paused until"));
    assert_eq!(frozen.files("inbox").len(), 1);
    other.resume();
    frozen.drain();
    assert!(frozen.files("Error").is_empty());
    db.assert_holds([version(2)]);
}

on_both_servers!(a_run_that_outlives_its_frozen_node_is_stopped);
fn a_run_that_outlives_its_frozen_node_is_stopped(engine: Engine) {
    let frozen = Daemon::new(engine).with("[statistics]\ntimeout = '4s'");
    let (db, other) = (&frozen.db, Daemon::on(frozen.db.clone()).with("database.timeout = '12s'"));
    // Neither server has a limit of its own for this statement.
    db.execute("CREATE TABLE runs (slept INT)");
    db.execute(
        "CREATE PROCEDURE slow() BEGIN
           /*M! SET max_statement_time = 0; */ INSERT INTO runs SELECT SLEEP(600);
         END",
    );
    frozen.write("statistics.sql", "CALL slow()");
    other.start();
    other.load(sport(1));
    frozen.start();
    wait_for("the run", || db.is_running("%SLEEP(600)"));
    frozen.process().signal(Signal::STOP);

    other.load(sport(2));
    assert!(!db.is_running("%SLEEP(600)"));
    frozen.write("statistics.sql", "SELECT 1");
    frozen.process().signal(Signal::CONT);
    wait_for("the next run", || runs(db) == 1);
    assert_eq!(db.count("runs"), 0);
}
