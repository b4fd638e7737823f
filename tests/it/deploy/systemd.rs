use std::os::unix::net::UnixDatagram;
use std::process::Command;

use super::{in_project, run, shipped};
use crate::support::*;

/// The socket on which systemd listens to a service.
struct Manager {
    socket: UnixDatagram,
    heard: String,
}

impl Manager {
    fn start(daemon: &Daemon) -> Self {
        let path = daemon.path("notify");
        let socket = UnixDatagram::bind(&path).unwrap();
        socket.set_nonblocking(true).unwrap();
        let mut command = daemon.command(&["run"]);
        command.env("NOTIFY_SOCKET", path).env("WATCHDOG_USEC", "2000000").env("RUST_LOG", "info");
        daemon.start_as(&mut command);
        Self { socket, heard: String::new() }
    }

    fn count(&mut self, text: &str) -> usize {
        let mut message = [0; 4096];
        while let Ok(length) = self.socket.recv(&mut message) {
            self.heard += str::from_utf8(&message[..length]).unwrap();
        }
        self.heard.matches(text).count()
    }
}

#[test]
fn without_a_database_the_service_is_ready_and_alive_and_says_what_is_wrong() {
    let nobody = Port::claim();
    let daemon = Daemon::new(Engine::Sqlite)
        .with_url(&format!("mysql://feed@{}/sports", nobody.address()))
        .with("push.allow = '203.0.113.7'");
    let mut systemd = Manager::start(&daemon);
    daemon.wait_for("the watchdog", || systemd.count("WATCHDOG=1\n") >= 4);
    let first = "FDSTORE=1\nFDNAME=push\nREADY=1\nSTATUS=Receiving on";
    assert!(systemd.heard.starts_with(first), "{}", systemd.heard);
    daemon.wait_for("the outage in the status", || systemd.count("database") > 0);

    let metrics = daemon.get("/metrics").body;
    let mut refusals = metrics.lines().filter(|it| it.starts_with("feedkeeper_pushes_refused"));
    assert!(refusals.all(|line| line.ends_with(" 0")), "{metrics}");
    assert!(!daemon.log().contains("refused a"), "{}", daemon.log());
    // A real refusal shows in both places.
    assert_eq!(daemon.try_push(sport(1)).status, 403);
    daemon.wait_for("the refusal in the log", || daemon.log().contains("refused a"));
    let is_counted = |it: &str| it.starts_with("feedkeeper_pushes_refused") && it.ends_with(" 1");
    assert!(daemon.get("/metrics").body.lines().any(is_counted));
    daemon.terminate();
    assert_eq!(systemd.count("STOPPING=1\n"), 1);
}

#[test]
fn a_stuck_worker_starves_the_watchdog() {
    let daemon = Daemon::running(Engine::Sqlite);
    daemon.terminate();
    // Reading a pipe blocks the worker as a dead disk would.
    let checkpoint = daemon.path("data/checkpoint");
    let _ = std::fs::remove_file(&checkpoint);
    run(Command::new("mkfifo").arg(checkpoint));
    let mut systemd = Manager::start(&daemon);
    let mut fed_after = |complaints| {
        let mut fed = 0;
        daemon.wait_for("the worker to be missed", || {
            let missed = daemon.log().matches("the worker has been stuck").count() >= complaints;
            fed = systemd.count("WATCHDOG=1");
            missed
        });
        fed
    };
    assert_eq!(fed_after(1), fed_after(4));
}

#[test]
fn the_units_are_valid_and_their_exposure_is_at_most_two() {
    ["feedkeeper.service", "feedkeeper-forward.service"].into_iter().for_each(check_unit);
}

fn check_unit(name: &str) {
    let unit = in_project("deploy").join(name);
    // The threshold is in tenths.
    let security = ["security", "--offline=true", "--threshold=20"];
    assert_mentions(&run(Command::new("systemd-analyze").args(security).arg(unit)), &["Overall"]);

    let folder = tempfile::tempdir().unwrap();
    let unit = folder.path().join(name);
    let text = shipped(name);
    let text = text.replace("/usr/bin/feedkeeper", env!("CARGO_BIN_EXE_feedkeeper"));
    let complaints = |text: &str| {
        std::fs::write(&unit, text).unwrap();
        let mut verify = Command::new("systemd-analyze");
        Process::spawn(verify.args(["verify", "--man=no"]).arg(&unit)).finish().succeeds().text()
    };
    assert!(!complaints(&text).contains("feedkeeper"));
    assert_mentions(&complaints(&format!("{text}\nMisspelt=yes")), &[name, "Misspelt"]);
}
