//! What `deploy/` ships, tried with the programs that it is written for.

mod grants;
mod manual;
mod nginx;
mod package;
mod restart;
mod systemd;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn shipped(name: &str) -> String {
    std::fs::read_to_string(in_project("deploy").join(name)).unwrap()
}

/// Runs another program, which must succeed, and gives its output.
#[track_caller]
fn run(command: &mut Command) -> String {
    Process::spawn(command).finish().succeeds().stdout
}
