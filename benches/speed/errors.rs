//! What a full `Error/` costs the operator who looks at the console or the status.

use std::fs;
use std::time::{Duration, Instant};

use crate::intake::ready;
use crate::running::{Client, wait_until};
use crate::support::{Daemon, Server};
use crate::{median, show};

const FILES: u32 = 100_000;
const ROUNDS: usize = 5;

pub fn full_folder(server: &Server) {
    let daemon = Daemon::on(server.database());
    let empty = first_looks(&daemon);
    show("the console's first load, with Error/ empty", empty[0], "ms");
    show("`status`, with Error/ empty", empty[1], "ms");

    let running = ready(&daemon);
    Client::connect(&daemon).push(b"<spocosy><sport");
    wait_until(|| daemon.files("Error").len() == 1);
    drop(running);
    let damaged = daemon.files("Error").remove(0);
    let reason = fs::read(damaged.with_added_extension("reason.txt")).unwrap();

    let first = jiff::Timestamp::now();
    let push = |at: u32| {
        let arrived = (first + Duration::from_micros(at.into())).strftime("%Y%m%dT%H%M%S%.6f");
        format!("push-{arrived}Z.xml")
    };
    let dropped = |at: u32| format!("odds-{at}.xml");
    for (what, name) in [("pushes", &push as &dyn Fn(u32) -> String), ("dropped files", &dropped)] {
        fs::rename(daemon.path("data/Error"), daemon.path(&format!("before {what}"))).unwrap();
        for name in (0..FILES).map(name) {
            daemon.write(&format!("data/Error/{name}.reason.txt"), &reason);
            daemon.write(&format!("data/Error/{name}"), "<spocosy><sport");
        }
        rustix::fs::sync();
        let full = first_looks(&daemon);
        show(&format!("the console's first load, with 100,000 {what}"), full[0], "ms");
        show(&format!("`status`, with 100,000 {what}"), full[1], "ms");
        let _running = ready(&daemon);
        let look = || timed(&|| assert_eq!(daemon.get("/errors").status, 200));
        show(&format!("the Errors page at the start, with 100,000 {what}"), look(), "ms");
        let after_a_change = |at| {
            fs::remove_file(daemon.path("data/Error").join(name(at))).unwrap();
            look()
        };
        let later: Vec<_> = (0..ROUNDS as u32).map(after_a_change).collect();
        show("  after each change", median(&later), "ms");
    }
}

fn timed(look: &dyn Fn()) -> f64 {
    let started = Instant::now();
    look();
    started.elapsed().as_secs_f64() * 1000.0
}

/// Milliseconds for the overview and for `status`, with a daemon that has just started.
fn first_looks(daemon: &Daemon) -> [f64; 2] {
    let round = |_| {
        let _running = ready(daemon);
        let page = timed(&|| assert_eq!(daemon.get("/").status, 200));
        let status = || assert!(daemon.command(&["status"]).output().unwrap().status.success());
        (page, timed(&status))
    };
    let (pages, statuses): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
    [median(&pages), median(&statuses)]
}
