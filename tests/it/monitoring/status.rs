use std::fs;
use std::time::{Duration, SystemTime};

use rustix::process::Signal;

use super::*;

on_every_engine!(the_status_follows_an_installation_through_its_life);
fn the_status_follows_an_installation_through_its_life(engine: Engine) {
    let daemon =
        Daemon::new(engine).with("alerts.ignore = ['disk_low']\nbackup.history = ['sport']");
    let fresh = shown(&daemon, &["not set up yet"]);
    assert_mentions(&fresh, &["STOPPED", "not running", "none yet"]);
    assert_eq!(daemon.db.tables(), [""; 0], "the status must run no DDL");

    let daemon = daemon.started();
    shown(&daemon, &["OK", "running for", "none yet", "up, version", "history has about"]);
    daemon.load(feed([record("sport", 1).set("colour", "red")]));
    let status = status_when(&daemon, "the drift", |status| status["drift"]["entries"] == 1);
    assert_eq!(status["state"], "ok", "drift is only advisory");
    assert_mentions(&wait_for_alert(&daemon, "new_drift"), &["sport.colour"]);
    daemon.reject("<spocosy>");
    assert_mentions(&wait_for_alert(&daemon, "new_errors"), &["1 file in Error/"]);
    daemon.pause();
    daemon.push(sport(2));
    let before = status_when(&daemon, "the pause", |status| status["state"] == "paused");
    assert_eq!([&before["backlog"]["files"], &before["nodes"][0]["waiting"]], [1, 1]);
    shown(&daemon, &["PAUSED", "1 file, the oldest", "`feedkeeper resume`", "errors list"]);
    daemon.cli(&["status"]).succeeds();
    daemon.cli(&["status", "--fail-on-alert"]).exits(1);

    daemon.terminate();
    let stopped = daemon.cli(&["status", "--json"]).succeeds().json();
    assert_eq!(stopped["state"], "stopped");
    assert_eq!(stopped["feed"]["last_push_at"], before["feed"]["last_push_at"]);
    assert_eq!(stopped["nodes"][0]["stranded"], 0, "a lone daemon strands nothing");
    assert_eq!(alert(&stopped, "node_down"), None);

    // The database remembers too.
    fs::remove_file(daemon.path("data/monitoring.json")).unwrap();
    daemon.start();
    let after = status_when(&daemon, "the pushes", |it| it["feed"]["pushes_last_hour"] == 3);
    assert_eq!(after["feed"]["last_push_at"], before["feed"]["last_push_at"]);
    daemon.kill();
    shown(&daemon, &["STOPPED", "not running"]);
}

#[test]
fn the_status_answers_with_the_database_silent_or_away() {
    let daemon = Daemon::new(Engine::Mariadb);
    let proxy = Proxy::to(&daemon.db.user("ALL"));
    // Were the status to wait this long, the test would give up first.
    let daemon = daemon.with_url(&proxy.url).with("database.timeout = '10m'").started();
    daemon.load(sport(1));
    proxy.silence();
    assert_mentions(&wait_for_alert(&daemon, "database_down"), &["no answer within"]);
    daemon.push(sport(2));
    let text = daemon.cli(&["status"]).exits(1).text();
    assert_mentions(&text, &["FAILING", "Database down", "running for", "1 file, the oldest"]);
    proxy.cut();
    daemon.terminate();
    let output = daemon.cli(&["status", "--json"]).exits(1);
    let status = output.json();
    assert_eq!(status["database"]["reachable"], false);
    assert!(status["feed"]["last_push_at"].is_string() && status["paused"].is_null());
    assert!(!(text + &output.text()).contains(PASSWORD));
}

#[test]
fn the_command_shows_what_only_the_daemon_knows_and_keeps_feed_text_inert() {
    let daemon = Daemon::running(Engine::Sqlite).with("alerts.ignore = ['disk_low']");
    shown(&daemon, &["OK", "up, version"]);
    daemon.cli(&["status", "--fail-on-alert"]).succeeds();
    for day in [0, 24].map(|hours| jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours))
    {
        daemon.write(&day.strftime("data/Parsed/%F").to_string(), "a file in a folder's place");
    }
    daemon.push(sport(1));
    daemon.write("data/inbox/\x1b[2Jwiped.xml", "no feed");
    daemon.db.execute("INSERT INTO feedkeeper_imports VALUES ('digest', 'dump.xml', 5000, 1, 1)");
    let text = shown(&daemon, &["Files cannot be moved", "Parsed", "\\u{1b}[2Jwiped.xml"]);
    assert_mentions(&text, &["WARNING", "dump.xml is unfinished: 5,000 records"]);
    assert!(!text.contains('\x1b'));

    daemon.process().signal(Signal::STOP);
    wait_for("the daemon to count as stuck", || {
        let state_file = fs::File::open(daemon.path("data/monitoring.json")).unwrap();
        state_file.set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
        daemon.cli(&["status"]).stdout.contains("no sign of life for 1m")
    });
    daemon.process().signal(Signal::CONT);
    shown(&daemon, &["running for"]);
}

#[test]
fn the_status_creates_no_database_file() {
    let folder = tempfile::tempdir().unwrap();
    Process::spawn(feedkeeper().current_dir(&folder).arg("status")).finish().succeeds();
    assert!(folder.path().join("data/inbox").exists());
    assert!(!folder.path().join("data/feed.db").exists());
}

on_every_engine!(the_status_shows_a_pause_or_a_resume_at_once_whoever_asked_for_it);
fn the_status_shows_a_pause_or_a_resume_at_once_whoever_asked_for_it(engine: Engine) {
    let daemon = Daemon::running(engine);
    daemon.load(sport(1));
    let ask = |path: String| {
        assert!(request("POST", &daemon.admin_port.url(&path), &[], &[]).status < 400)
    };
    let ways: [&dyn Fn(&str); 3] =
        [&|action| ask(format!("/api/{action}")), &|action| ask(format!("/{action}")), &|action| {
            _ = daemon.cli(&[action]).succeeds()
        }];
    for way in ways {
        for action in ["pause", "resume"].repeat(3) {
            // A status that was read just before must not be served again.
            api_status(&daemon);
            way(action);
            assert_eq!(api_status(&daemon)["paused"], action == "pause");
        }
    }
}

#[test]
fn check_and_status_agree_on_the_disk() {
    let cases = [
        ("alerts.disk_low = '1000PB'", "warning", true),
        ("alerts.disk_low = '1000PB'\nalerts.ignore = ['disk_low']", "ok", false),
        ("alerts.disk_low = '1B'", "ok", false),
    ];
    for (settings, verdict, is_low) in cases {
        let daemon = Daemon::new(Engine::Sqlite).with(settings);
        let status = daemon.cli(&["status", "--json"]).json();
        assert_eq!(alert(&status, "disk_low").is_some(), is_low, "{settings}");
        let results = daemon.cli(&["check", "--json"]).json();
        let disk = results["findings"].as_array().unwrap().iter().find(|it| it["topic"] == "disk");
        assert_eq!(disk.unwrap()["status"], verdict, "{settings}");
    }
}
