//! Acts while a command waits for its confirmation.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::Daemon;

/// Runs a command up to its question, calls `meanwhile`, and answers yes. Gives the standard output.
pub fn answer_after(daemon: &Daemon, arguments: &[&str], meanwhile: impl FnOnce()) -> String {
    let mut command = daemon.command(arguments);
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    let (mut errors, mut said) = (BufReader::new(child.stderr.take().unwrap()), Vec::new());
    while !said.ends_with(b"[y/N]") {
        let read = errors.read_until(b']', &mut said).unwrap();
        assert!(read > 0, "it did not ask: {}", String::from_utf8_lossy(&said));
    }
    meanwhile();
    child.stdin.take().unwrap().write_all(b"y\n").unwrap();
    let rest = std::io::read_to_string(errors).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{rest}");
    String::from_utf8(output.stdout).unwrap()
}
