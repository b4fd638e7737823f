//! `Parsed/` after the fact: replaying it, forwarding it, compressing it and deleting from it.

mod forward;
mod overwrite;
mod replay;
mod retention;

use std::path::PathBuf;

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
