//! `feed.fresh`.

use super::*;

fn feed_now(daemon: &Daemon) -> Value {
    page(daemon, "after=now")["feed"].take()
}

#[track_caller]
fn wait_until_fresh_is(daemon: &Daemon, fresh: bool) {
    daemon.wait_for(&format!("fresh to be {fresh}"), || feed_now(daemon)["fresh"] == fresh);
}

/// A file may wait for a second, in place of ten.
fn impatient(engine: Engine) -> Daemon {
    let daemon = ready(Daemon::small(engine).with(ON).with_short_waits());
    daemon.load(sport(1));
    wait_until_fresh_is(&daemon, true);
    daemon
}

#[test]
fn a_stream_hears_of_the_first_push_a_pause_and_a_silence() {
    let daemon = ready(Daemon::small(Engine::Sqlite).with(ON));
    // No entry passes this filter.
    let mut events = stream(&daemon, "match=40");
    assert_eq!(events.first("alive").data["fresh"], false);
    let mut hears = |fresh: bool| events.find(|it| it.data["fresh"] == fresh).unwrap().data;
    daemon.load(sport(1));
    hears(true);
    daemon.pause();
    assert_eq!(hears(false)["paused"], true);
    daemon.resume();
    hears(true);

    daemon.configure("alerts.silent_after = '3s'");
    daemon.restart();
    daemon.load(sport(2));
    wait_until_fresh_is(&daemon, true);
    let silent = stream(&daemon, "").find(|it| it.data["fresh"] == false).unwrap().data;
    assert!(silent["last_push_age_seconds"].as_u64() > Some(3), "{silent}");
}

#[test]
fn a_file_that_waits_here_counts_even_without_a_row_but_an_incomplete_one_does_not() {
    let daemon = impatient(Engine::Sqlite);
    daemon.write("data/inbox/cut.xml", &sport(2)[..sport(2).len() - 5]);
    let mut open = std::fs::File::create(daemon.path("data/inbox/open.xml")).unwrap();
    std::io::Write::write_all(&mut open, b"<spocosy>").unwrap();
    daemon.wait_for("old files that do not count", || {
        let feed = feed_now(&daemon);
        feed["backlog_age_seconds"].as_u64() > Some(2) && feed["fresh"] == true
    });

    let mut site = daemon.db.session();
    site.execute("BEGIN IMMEDIATE");
    daemon.push(sport(3));
    daemon.wait_for("the push to count", || {
        fields(&[feed_now(&daemon)], &["fresh", "stalled"]) == json!([[false, false]])
    });
    drop(site);
    wait_until_fresh_is(&daemon, true);
}

on_every_engine!(a_file_that_waits_on_another_node_counts_unless_it_is_set_aside);
fn a_file_that_waits_on_another_node_counts_unless_it_is_set_aside(engine: Engine) {
    let daemon = impatient(engine);
    daemon.db.execute(
        "INSERT INTO feedkeeper_nodes (node, host, inbox, version, seen_at) \
         VALUES ('other', 'host', 'inbox', '0', 1); \
         INSERT INTO saved_xml (ut, file_name, node) VALUES (CURRENT_TIMESTAMP, 'a.xml', 'other')",
    );
    wait_until_fresh_is(&daemon, false);
    daemon.db.execute("UPDATE saved_xml SET node = 'other:aside'");
    wait_until_fresh_is(&daemon, true);
    assert_eq!(feed_now(&daemon)["set_aside_files"], 1);
}
