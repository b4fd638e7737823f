//! Failures that must show in the log and the status.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::support::*;

const DAY: u64 = 86_400;
/// Puts a process's clock ahead by as many seconds as the file `CLOCK_LEAD` has bytes.
const CLOCK_LIBRARY: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

int clock_gettime(clockid_t id, struct timespec *now) {
    int (*real)(clockid_t, struct timespec *) = dlsym(RTLD_NEXT, "clock_gettime");
    struct stat lead;
    if (id != CLOCK_REALTIME || stat(getenv("CLOCK_LEAD"), &lead) != 0) return real(id, now);
    int failed = real(id, now);
    now->tv_sec += lead.st_size;
    return failed;
}
"#;

impl Daemon {
    /// Starts with a clock that follows [`Self::set_clock_ahead`]. The disk's clock stays right.
    pub fn start_with_own_clock(&self) {
        let (source, library) = (self.write("clock.c", CLOCK_LIBRARY), self.path("clock.so"));
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-o"]).args([&library, &source]).arg("-ldl");
        Process::spawn(&mut compiler).finish().succeeds();
        self.start_as(&mut self.command_with_own_clock(&["run"]));
    }

    pub fn command_with_own_clock(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(arguments);
        command.env("LD_PRELOAD", self.path("clock.so")).env("CLOCK_LEAD", self.path("lead"));
        command
    }

    pub fn set_clock_ahead(&self, seconds: u64) {
        let lead = fs::File::options().create(true).append(true).open(self.path("lead"));
        lead.unwrap().set_len(seconds).unwrap();
    }

    /// Waits until the daemon and the `status` command both raise the alert, and gives its cause.
    #[track_caller]
    fn cause_once_raised(&self, kind: &str) -> String {
        let cause = |status: Value| {
            let alert = status["alerts"].as_array()?.iter().find(|alert| alert["kind"] == kind)?;
            Some(alert["cause"].as_str()?.to_owned())
        };
        let mut found = None;
        self.wait_for(kind, || {
            found = cause(serde_json::from_str(&self.get("/api/status").body).unwrap())
                .and_then(|_| cause(self.cli(&["status", "--json"]).json()));
            found.is_some()
        });
        found.unwrap()
    }
}

/// A daemon that has loaded `sport(1)` and stored its time with the clock two days ahead.
fn after_a_push_from_the_future() -> Daemon {
    let limits = "[alerts]\nsilent_after = '1s'\nbehind_after = '1s'";
    let daemon = Daemon::new(Engine::Sqlite).with(limits).with_short_waits();
    daemon.start_with_own_clock();
    daemon.set_clock_ahead(2 * DAY);
    daemon.load(sport(1));
    let tomorrow = (Timestamp::now() + SignedDuration::from_hours(24)).as_millisecond();
    let ahead = format!("feedkeeper_monitoring WHERE last_push_at > {tomorrow}");
    daemon.wait_for("the push's time to be stored", || daemon.db.count(&ahead) == 1);
    daemon
}

fn silence_and_backlog_are_noticed_after(set_the_clock_right: impl FnOnce(&Daemon)) {
    let daemon = after_a_push_from_the_future();
    daemon.pause();
    daemon.push(sport(2));
    set_the_clock_right(&daemon);
    daemon.cause_once_raised("feed_silent");
    daemon.cause_once_raised("falling_behind");
}

#[test]
fn alerts_work_after_the_clock_stepped_forward_and_back() {
    silence_and_backlog_are_noticed_after(|daemon| daemon.set_clock_ahead(0));
}

#[test]
fn alerts_work_after_a_restart_with_the_clock_set_back() {
    silence_and_backlog_are_noticed_after(Daemon::restart);
}

#[test]
fn a_replay_of_the_present_has_the_files_from_before_and_after_the_clock_stepped_back() {
    let daemon = after_a_push_from_the_future();
    daemon.set_clock_ahead(0);
    daemon.load(sport(2));
    daemon.db.execute("DELETE FROM sport");
    let [from, to] =
        [-1, 1].map(|hours| (Timestamp::now() + SignedDuration::from_hours(hours)).to_string());
    daemon.cli(&["replay", "--from", &from, "--to", &to]).succeeds();
    daemon.db.assert_holds_only([sport(1), sport(2)]);
}

#[test]
fn a_node_last_seen_in_the_future_is_not_taken_to_be_alive() {
    let daemon = Daemon::running(Engine::Sqlite);
    let tomorrow = (Timestamp::now() + SignedDuration::from_hours(24)).as_millisecond();
    daemon.load(sport(1));
    daemon.db.execute(&format!(
        "INSERT INTO feedkeeper_nodes (node, host, inbox, version, seen_at) \
         VALUES ('gone', 'web2', '/inbox', '1', {tomorrow}); \
         INSERT INTO saved_xml (file_name, node) VALUES ('a.xml', 'gone'), ('b.xml', 'gone:aside')"
    ));
    assert_mentions(&daemon.cause_once_raised("node_down"), &["web2", "2 files"]);
    daemon.cli(&["nodes", "forget", "gone", "--yes"]).succeeds();
    assert_eq!(daemon.db.count("saved_xml"), 0);
}

#[test]
fn dangling_folders_keep_no_push_out_and_are_used_once_they_are_back() {
    let daemon = Daemon::new(Engine::Sqlite);
    fs::create_dir(daemon.path("data")).unwrap();
    let targets = ["Parsed", "Error"].map(|folder| {
        let target = daemon.path("unmounted").join(folder);
        symlink(&target, daemon.path("data").join(folder)).unwrap();
        target
    });
    let daemon = daemon.started();
    daemon.push(sport(1));
    daemon.push("no feed");
    daemon.push(sport(2));
    daemon.wait_for("the rows", || daemon.db.count("sport") == 2);
    assert_mentions(&daemon.cause_once_raised("cannot_move"), &["follow the link", "Parsed"]);
    let status = daemon.cli(&["status", "--json"]).json();
    assert_mentions(status["errors"]["error"].as_str().unwrap(), &["follow the link", "Error"]);
    assert!(!daemon.path("unmounted").exists());

    targets.iter().for_each(|target| fs::create_dir_all(target).unwrap());
    daemon.drain();
    assert_eq!([daemon.files("Parsed").len(), daemon.files("Error").len()], [2, 1]);
}

#[test]
fn a_replay_does_not_skip_a_day_that_is_not_mounted() {
    let daemon = Daemon::new(Engine::Sqlite);
    daemon.write("data/Parsed/2020-01-02/a.xml", sport(1));
    symlink(daemon.path("unmounted"), daemon.path("data/Parsed/2020-01-01")).unwrap();
    assert_mentions(&daemon.cli(&["replay"]).exits(1).stderr, &["follow the link", "2020-01-01"]);
    daemon.cli(&["replay", "--from", "2020-01-02T00:00Z"]).succeeds();
    daemon.db.assert_holds_only([sport(1)]);
}

#[test]
fn a_report_without_a_connection_raises_an_alert_and_recovers() {
    let daemon = Daemon::new(Engine::Mariadb);
    let url = daemon.db.user("ALL");
    daemon.write("sports.sql", "SELECT name FROM sport");
    let report = "[[reports]]\nname = 'sports'\nquery = 'sports.sql'\nevery = '200ms'";
    let daemon = daemon.with_url(&url).with(report).with_short_waits().started();
    daemon.load(sport(1));
    daemon.wait_for("the report", || daemon.get("/reports/sports.json").status == 200);
    let limit = |most: u32| {
        let user = &daemon.db.name;
        daemon.db.execute(&format!("ALTER USER {user} WITH MAX_USER_CONNECTIONS {most}"));
    };
    limit(1);
    assert_mentions(
        &daemon.cause_once_raised("report_failing"),
        &["sports", "max_user_connections"],
    );
    assert_mentions(&daemon.log(), &["report sports keeps its last files"]);
    limit(0);
    daemon.wait_for("the recovery", || !daemon.get("/api/status").body.contains("report_failing"));
}

#[test]
fn the_status_command_leaves_files_set_aside_out_of_the_backlog_and_names_the_kits_rows() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.load(sport(1));
    daemon.terminate();
    let node = fs::read_to_string(daemon.path("data/node-id")).unwrap();
    daemon.write("data/inbox/stuck.xml", sport(2));
    daemon.db.execute(&format!(
        "INSERT INTO saved_xml (file_name, node) \
         VALUES ('stuck.xml', '{}:aside'), (NULL, NULL), (NULL, NULL)",
        node.trim()
    ));
    let text = daemon.cli(&["status"]).stdout;
    assert_mentions(&text, &["none; 1 file set aside", "saved_xml has 2 rows", "node IS NULL"]);
}
