//! Nodes that come, go and are copied, on one server.

use std::fs;
use std::process::Command;
use std::sync::Arc;

use super::rig::start_at_once;
use crate::support::*;

pub fn id_of(node: &Daemon) -> String {
    fs::read_to_string(node.path("data/node-id")).unwrap().trim().to_owned()
}

fn rows_of(node: &Daemon) -> usize {
    node.db.count(&format!("saved_xml WHERE node = '{}'", id_of(node)))
}

/// Spares the test the wait until a node that was killed counts as dead.
pub fn kill_and_mark_dead(node: &Daemon) {
    node.kill();
    let id = id_of(node);
    node.db.execute(&format!(
        "UPDATE feedkeeper_nodes SET seen_at = seen_at - 60000 WHERE node = '{id}'"
    ));
}

/// The feed must be paused.
pub fn queue_up(node: &Daemon, ids: std::ops::Range<i64>) {
    ids.clone().for_each(|id| node.push(sport(id)));
    node.wait_for("the files to be listed", || rows_of(node) == ids.clone().count());
}

pub fn two_running(engine: Engine, settings: &str) -> [Daemon; 2] {
    let db = Arc::new(Database::new(engine).with_tables(FEW_TABLES));
    let nodes = [(); 2].map(|()| Daemon::on(db.clone()).with(settings));
    nodes.iter().for_each(|node| drop(node.write("statistics.sql", "SELECT 1")));
    start_at_once(&nodes);
    nodes
}

on_every_engine!(nodes_that_start_at_once_share_the_version_rule_and_the_pause);
fn nodes_that_start_at_once_share_the_version_rule_and_the_pause(engine: Engine) {
    let [one, other] = &two_running(engine, "[backup]\nhistory = ['result']");
    let version = |n| feed([record("result", 1).n(n).set("value", n)]);
    one.load(version(2));
    other.load(version(1));
    one.db.assert_holds_only([sport(1), sport(2), version(2)]);
    one.cli(&["backup", "verify"]).succeeds();

    one.pause();
    queue_up(other, 10..13);
    // A start reconciles, and must leave alone the rows whose files it does not have.
    one.restart();
    queue_up(one, 20..21);
    assert_eq!((rows_of(other), one.db.count("sport")), (3, 2));
    other.resume();
    [one, other].into_iter().for_each(Daemon::drain);
    assert_eq!((one.db.count("sport"), one.db.count("feedkeeper_nodes")), (6, 2));
}

on_both_servers!(a_dead_nodes_files_are_shown_until_it_returns_or_hands_them_over);
fn a_dead_nodes_files_are_shown_until_it_returns_or_hands_them_over(engine: Engine) {
    let [survivor, victim] = &two_running(engine, "");
    let (id, db) = (id_of(victim), &survivor.db);
    let strand = |ids| {
        survivor.pause();
        queue_up(victim, ids);
        kill_and_mark_dead(victim);
        survivor.resume();
    };
    let is_alerted = || survivor.cli(&["status", "--json"]).stdout.contains("node_down");
    assert_mentions(&survivor.cli(&["nodes", "forget", &id]).exits(1).text(), &["is alive"]);
    assert_mentions(&survivor.cli(&["nodes", "forget", "x"]).exits(1).text(), &["no node has"]);

    strand(10..13);
    let status = survivor.cli(&["status", "--json"]).json();
    let nodes = status["nodes"].as_array().unwrap();
    let shown = |id: &str| nodes.iter().find(|node| node["id"] == id).unwrap();
    assert_eq!((&shown(&id)["alive"], &shown(&id)["stranded"]), (&false.into(), &3.into()));
    assert_eq!(shown(&id_of(survivor))["alive"], true);
    assert!(is_alerted());
    assert_mentions(&survivor.cli(&["status"]).stdout, &[&id, &id_of(survivor), "stranded"]);
    survivor.wait_for("the console", || {
        let page = survivor.get("/").body;
        [&id, &id_of(survivor), "stranded"].iter().all(|part| page.contains(part))
    });
    victim.start();
    victim.drain();
    assert!(db.count("sport") == 5 && !is_alerted());

    // The procedure of docs/cluster.md.
    strand(20..24);
    let question = survivor.cli(&["nodes", "forget", &id]).exits(1).text();
    assert_mentions(&question, &["4 files", victim.path("data/inbox").to_str().unwrap()]);
    let mut rsync = Command::new("rsync");
    rsync.args(["-rt", "--ignore-existing", "--remove-source-files", "--exclude=.*"]);
    Process::spawn(rsync.args([victim, survivor].map(|it| it.path("data/inbox/"))))
        .finish()
        .succeeds();
    survivor.cli(&["nodes", "forget", &id, "--yes"]).succeeds();
    survivor.drain();
    assert!(db.count("sport") == 9 && victim.files("inbox").is_empty() && !is_alerted());
    for table in ["saved_xml", "feedkeeper_nodes", "feedkeeper_batches"] {
        assert_eq!(db.count(&format!("{table} WHERE node = '{id}'")), 0, "{table}");
    }
    victim.start();
    victim.load(sport(30));
    assert!(!victim.path("data/gap.json").exists(), "its return passed for a restore");
}

on_both_servers!(a_copy_of_a_live_node_keeps_its_pushes_and_touches_no_row);
fn a_copy_of_a_live_node_keeps_its_pushes_and_touches_no_row(engine: Engine) {
    let original = Daemon::running(engine);
    original.load(sport(5));
    original.pause();
    queue_up(&original, 1..4);
    let rows = original.db.rows("SELECT * FROM saved_xml");

    let copy = Daemon::on(original.db.clone());
    copy.write("data/node-id", id_of(&original));
    copy.write("data/checkpoint", fs::read(original.path("data/checkpoint")).unwrap());
    copy.start();
    copy.push(sport(4));
    copy.wait_for("the copy to notice", || copy.log().contains("delete the file node-id"));
    copy.wait_for("the status to say so", || copy.cli(&["status"]).text().contains("is in use by"));
    assert_eq!(original.db.rows("SELECT * FROM saved_xml"), rows);

    // A restart is no copy, however fresh the heartbeat.
    original.kill();
    original.start();
    original.resume();
    original.drain();
    assert!(!original.log().contains("is in use by") && copy.files("inbox").len() == 1);

    fs::remove_file(copy.path("data/node-id")).unwrap();
    copy.restart();
    copy.drain();
    original.db.assert_holds_only((1..=5).map(sport));
    assert!(!copy.path("data/gap.json").exists(), "the new id passed for a restore");
}

on_both_servers!(a_node_with_only_the_url_keeps_the_others_backup_and_tracking);
fn a_node_with_only_the_url_keeps_the_others_backup_and_tracking(engine: Engine) {
    let settings = "backup.history = ['result']\nstatistics.track = ['result']";
    let first = Daemon::small(engine).with(settings);
    let (db, plain) = (&first.db, Daemon::on(first.db.clone()));
    // With no script to run, the list of changes is never emptied.
    first.start();
    first.load(sport(1));
    first.terminate();
    plain.start();
    plain.load(feed([record("result", 7)]));
    let history = format!("{}_backup.result_history", db.name);
    assert_eq!((db.count(&history), db.count("feedkeeper_changes WHERE record_id = 7")), (1, 1));

    kill_and_mark_dead(&first);
    plain.cli(&["nodes", "forget", &id_of(&first), "--yes"]).succeeds();
    plain.restart();
    plain.load(feed([record("result", 8)]));
    assert_eq!((db.count(&history), db.count("feedkeeper_changes WHERE record_id = 8")), (1, 0));
}

#[test]
fn drift_stays_listed_until_every_nodes_archive_can_have_been_read() {
    let nodes = two_running(Engine::Sqlite, "");
    for (id, node) in (1..).zip(&nodes) {
        node.load(feed([record("event", id).set("tv", id)]));
    }
    for node in &nodes {
        let said = node.cli(&["schema", "accept", "--all"]).succeeds().stdout;
        assert_mentions(&said, &["Still listed", "event.tv", "Other nodes", "schema forget"]);
    }
    assert_eq!(nodes[0].db.column("SELECT tv FROM event ORDER BY id"), ["1", "2"]);
}
