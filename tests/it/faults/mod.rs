//! The promises under faults, peaks and hostile input. `docs/promises.md` says which test holds which.

mod access;
// The parser can be made to crash in a debug build only.
#[cfg(debug_assertions)]
mod crashes;
mod disk;
mod inject;
mod oracle;
mod parsed_disk;
mod peak;
mod provider;
mod restore;
mod storm;

use std::io::Write;

/// Shows a line even if the test passes, which `eprintln!` would not.
fn announce(line: &str) {
    std::io::stderr().write_all(format!("\n{line}\n").as_bytes()).unwrap();
}

#[track_caller]
fn run(command: &mut std::process::Command) -> String {
    crate::support::Process::spawn(command).finish().succeeds().stdout
}
