use super::hook::Hook;
use super::*;

#[test]
fn a_shared_alert_is_posted_by_one_node_and_its_recovery_by_whichever_is_left() {
    let hook = Hook::start();
    let first = Daemon::new(Engine::Mariadb).with(&hook.settings(&[])).started();
    let id = |daemon: &Daemon| std::fs::read_to_string(daemon.path("data/node-id")).unwrap();
    let announcer = || first.db.column("SELECT announcer FROM feedkeeper_monitoring").remove(0);
    first.wait_for("the lease", || announcer() == id(&first).trim());
    let second = Daemon::on(first.db.clone()).with(&hook.settings(&[])).started();
    second.load(feed([record("sport", 1).set("colour", "red")]));
    hook.expect("new_drift", &["ADVISORY"]);
    wait_for_alert(&second, "new_drift");
    status_when(&first, "the other's push", |status| status["feed"]["last_push_at"].is_string());

    first.pause();
    first.push(sport(2));
    first.push(sport(3));
    let text = shown(&second, &["2 files waiting in", "(this one)"]);
    assert_mentions(&text, &[id(&first).trim(), id(&second).trim()]);
    let state_file = || std::fs::read_to_string(first.path("data/monitoring.json")).unwrap();
    first.wait_for("the post to be saved", || !state_file().contains("ADVISORY"));
    first.kill();
    // Spares the test the wait for three missed heartbeats.
    let dead = id(&first);
    let age = format!("UPDATE feedkeeper_nodes SET seen_at = 1 WHERE node = '{}'", dead.trim());
    first.db.execute(&age);
    // As if its lease dated from before the clock was set back, and one file were set aside.
    first.db.execute(
        "UPDATE feedkeeper_monitoring SET announcer_until = announcer_until + 86400000; \
         UPDATE saved_xml SET node = CONCAT(node, ':aside') ORDER BY id DESC LIMIT 1",
    );
    assert_mentions(
        &wait_for_alert(&second, "node_down"),
        &["2 files", first.path("").file_name().unwrap().to_str().unwrap()],
    );
    shown(&second, &["DOWN", "2 files stranded", "is a copy", "is all that is needed"]);
    hook.expect("node_down", &["CRITICAL"]);
    first.db.execute("DELETE FROM feedkeeper_drift");
    hook.expect("new_drift", &["ADVISORY", "RECOVERED"]);

    first.db.execute("UPDATE saved_xml SET node = REPLACE(node, ':aside', '')");
    first.start();
    first.resume();
    first.drain();
    hook.expect("node_down", &["CRITICAL", "RECOVERED"]);
    first.reject("<spocosy>");
    hook.expect("new_errors", &["WARNING"]);
    hook.expect("new_drift", &["ADVISORY", "RECOVERED"]);
}
