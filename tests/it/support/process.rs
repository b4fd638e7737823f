//! Child processes that cannot outlive their test, nor hang it.

use std::ffi::{OsStr, OsString};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::wait_for;

/// The real binary, or the build that `FEEDKEEPER_TEST_PROGRAM` names.
pub fn program() -> OsString {
    std::env::var_os("FEEDKEEPER_TEST_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_feedkeeper").into())
}

pub fn feedkeeper() -> Command {
    command_of(&program())
}

/// Untouched by any settings in the developer's environment.
pub(super) fn command_of(program: &OsStr) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("FEEDKEEPER_") || name == "RUST_LOG" {
            command.env_remove(name);
        }
    }
    command
}

pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended the process.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_with_stdin(command, Stdio::null())
    }

    pub fn spawn_with_stdin(command: &mut Command, stdin: Stdio) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdin(stdin).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.child.wait().unwrap();
    }

    /// Waits for the process to end.
    #[track_caller]
    pub fn finish(&mut self) -> Output {
        wait_for("a process to end", || !self.is_running());
        self.output()
    }

    /// What it has written so far.
    pub fn output(&mut self) -> Output {
        let status = self.child.try_wait().unwrap().and_then(|status| status.code());
        let [stdout, stderr] = [&self.stdout, &self.stderr]
            .map(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned());
        Output { status, stdout, stderr }
    }

    pub fn peak_memory_mib(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let mut words = status.split_whitespace().skip_while(|word| *word != "VmHWM:");
        words.nth(1).unwrap().parse::<u64>().unwrap() / 1024
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let text = self.output().text();
            let lines: Vec<_> = text.lines().collect();
            let last = lines[lines.len().saturating_sub(60)..].join("\n");
            eprintln!("--- the last output of process {} ---\n{last}", self.child.id());
        }
    }
}

impl Output {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.text());
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Both streams.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}", self.text()))
    }
}
