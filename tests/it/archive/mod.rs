//! `Parsed/` after the fact: replaying it, forwarding it, packing it and deleting from it.

mod forward;
mod overwrite;
mod packed_days;
mod packing;
mod replay;
mod retention;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

/// Puts a push into `Parsed/` as if it had arrived at `time`, such as `2026-03-20T17:00:00Z`.
fn archive(daemon: &Daemon, time: &str, document: impl AsRef<[u8]>) -> PathBuf {
    let time: jiff::Timestamp = time.parse().unwrap();
    let path = time.strftime("data/Parsed/%Y-%m-%d/push-%Y%m%dT%H%M%S.%6fZ.xml");
    daemon.write(&path.to_string(), document)
}

fn sports(daemon: &Daemon) -> String {
    daemon.db.column("SELECT id FROM sport ORDER BY id").join(" ")
}

/// With its tables in place, but not running.
fn installed(engine: Engine, retention: &str) -> Daemon {
    let daemon = Daemon::new(engine).with(&format!("[retention]\n{retention}"));
    daemon.cli(&["replay"]).succeeds();
    daemon
}

fn wait_for_log(daemon: &Daemon, text: &str) {
    daemon.wait_for(text, || daemon.log().contains(text));
}

const PACKING: &str = "compress_after = '1d'";
const DAY: &str = "data/Parsed/2024-03-20";
const PACK: &str = "data/Parsed/2024-03-20.tar.gz";

/// Puts a file into `DAY` as if it had been dropped at `time`, such as `12:00:00.5`.
fn dropped(
    daemon: &Daemon,
    name: impl AsRef<Path>,
    time: &str,
    content: impl AsRef<[u8]>,
) -> PathBuf {
    let draft = daemon.write(&format!("{DAY}/.draft"), content);
    let arrived: jiff::Timestamp = format!("2024-03-20T{time}Z").parse().unwrap();
    File::open(&draft).unwrap().set_modified(arrived.try_into().unwrap()).unwrap();
    let path = daemon.path(DAY).join(name);
    std::fs::rename(draft, &path).unwrap();
    path
}

/// Runs the daemon for one round of retention that has something to do.
fn tidy(daemon: &Daemon) {
    let rounds = || daemon.log().matches("retention tidied").count();
    let before = rounds();
    daemon.start();
    daemon.wait_for("a round of retention", || rounds() > before);
    daemon.terminate();
}

#[track_caller]
fn tar(folder: &Path, arguments: &[&str]) {
    Process::spawn(Command::new("tar").current_dir(folder).args(arguments)).finish().succeeds();
}
