//! Finds the file that keeps ending the process, by an abort or a hang that no guard can catch.
//!
//! A death says nothing about its cause, so it only leads to a trial: the files at the head of the
//! line are read by a child process. A file is blamed only if the child dies while reading it, of a
//! signal that a program brings upon itself, and a second child does so on that file alone.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use jiff::Timestamp;
use rustix::process::Signal;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::app::App;
use crate::feed::Fault;
use crate::loader::{CRASH_ADVICE, Source};
use crate::spool::Fingerprint;
use crate::text::printable;

/// One death is usually a kill or a power cut, after which loading should resume at once.
const DEATHS_BEFORE_TRIAL: usize = 2;
/// Enough to read many gigabytes. The child itself ends sooner if it spins without progress.
const TIME_LIMIT: Duration = Duration::from_secs(120);

pub(super) struct Suspects {
    /// Has a line for each start since the last orderly stop.
    starts: PathBuf,
    trial_is_due: bool,
    guilty: HashMap<String, (Fingerprint, Fault)>,
}

impl Suspects {
    /// Counts this run as a death, until [`Suspects::stop_in_order`].
    pub fn at_start(app: &App) -> Self {
        let starts = app.config.data_dir.join("starts");
        let deaths = fs::read_to_string(&starts).map_or(0, |text| text.lines().count());
        let file = File::options().append(true).create(true).open(&starts);
        if let Err(error) = file.and_then(|mut file| writeln!(file, "{}", Timestamp::now())) {
            tracing::warn!(
                "cannot write {}: {error}. Check that path and its disk",
                starts.display()
            );
        }
        Self { starts, trial_is_due: deaths >= DEATHS_BEFORE_TRIAL, guilty: HashMap::new() }
    }

    pub fn stop_in_order(self) {
        // If it stays, the worst that follows is a needless trial.
        let _ = fs::remove_file(self.starts);
    }

    /// Holds the trial, if one is due. Where it cannot be held, nobody is blamed.
    pub async fn try_if_due(&mut self, app: &App, line: impl FnOnce() -> Vec<Source>) {
        let line = if self.trial_is_due { line() } else { Vec::new() };
        if !line.is_empty() {
            tracing::info!(
                files = line.len(),
                "after repeated deaths, trying files in a child process"
            );
            if let Err(error) = self.try_all(app, &line).await {
                tracing::warn!(
                    "the trial was broken off, and the rest are loaded as usual: {error}"
                );
            }
        }
        self.trial_is_due = false;
    }

    /// The fault of a file that was found guilty, unless its name has passed to another since.
    pub fn fault_of(&self, app: &App, name: &str) -> Option<Fault> {
        let (tried, fault) = self.guilty.get(name)?;
        let now = Fingerprint::of(&app.spool.inbox_path(name).metadata().ok()?);
        (now == *tried).then(|| fault.clone())
    }

    async fn try_all(&mut self, app: &App, mut line: &[Source]) -> io::Result<()> {
        while let Some((at, _)) = probe(app, line).await? {
            let suspect = &line[at];
            let fingerprint = Fingerprint::of(&suspect.path.metadata()?);
            if let Some((_, fault)) = probe(app, &line[at..=at]).await? {
                self.guilty.insert(suspect.name.clone(), (fingerprint, fault));
            }
            line = &line[at + 1..];
        }
        Ok(())
    }
}

/// Reads the files in a child, and says which of them it died of, if any.
async fn probe(app: &App, files: &[Source]) -> io::Result<Option<(usize, Fault)>> {
    let mut command = Command::new(std::env::current_exe()?);
    if let Some(settings) = &app.config.file {
        command.arg("--config").arg(settings);
    }
    command.arg("probe").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.kill_on_drop(true).spawn()?;
    let names: Vec<_> = files.iter().map(|file| &file.name).collect();
    let trial = async {
        if let Some(mut input) = child.stdin.take() {
            // A child that ends before it has read this says why.
            let _ = input.write_all(&serde_json::to_vec(&names)?).await;
        }
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(TIME_LIMIT, trial).await??;
    if output.status.success() {
        return Ok(None);
    }
    // The child prints a byte as it begins each file, and one more at the end.
    let reading = output.stdout.len().checked_sub(1).filter(|at| *at < files.len());
    reading.zip(own_fault(output.status)).map(Some).ok_or_else(|| {
        let said = printable(String::from_utf8_lossy(&output.stderr).trim());
        io::Error::other(format!("the child ended with {}. {said}", output.status))
    })
}

/// `None` for an end that came from outside, such as a kill, or that the child chose.
fn own_fault(status: ExitStatus) -> Option<Fault> {
    let cause = match Signal::from_named_raw(status.signal()?)? {
        Signal::ABORT | Signal::SEGV | Signal::ILL | Signal::FPE | Signal::TRAP => {
            "reading this file crashes the process"
        }
        Signal::XCPU => "reading this file never ends",
        _ => return None,
    };
    Some(Fault::new(cause, CRASH_ADVICE).with_value(&status.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_death_from_within_is_held_against_a_file() {
        let is_blamed = |signal: Signal| own_fault(ExitStatus::from_raw(signal.as_raw())).is_some();
        assert!([Signal::ABORT, Signal::SEGV, Signal::XCPU].into_iter().all(is_blamed));
        let outside = [Signal::KILL, Signal::TERM, Signal::INT, Signal::HUP, Signal::BUS];
        assert!(!outside.into_iter().any(is_blamed));
        assert!(own_fault(ExitStatus::from_raw(2 << 8)).is_none());
    }
}
