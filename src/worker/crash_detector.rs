//! Finds the file that keeps ending the process, by an abort or a hang that cannot be caught.
//!
//! A crash says nothing about its cause. So after repeated crashes, a child process reads the files
//! at the head of the queue. A file is blamed only if the child crashes while reading it, with a
//! signal that did not come from outside, and a second child does so on that file alone.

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
use crate::ingest::loader::{CRASH_ADVICE, Source};
use crate::spool::Fingerprint;
use crate::util::text::printable;

/// One crash is usually a kill or a power cut, after which loading should resume at once.
const CRASHES_BEFORE_PROBE: usize = 2;
/// Enough to read many gigabytes. The child itself ends sooner if it spins without progress.
const TIME_LIMIT: Duration = Duration::from_secs(120);

pub(super) struct CrashDetector {
    /// Has a line for each start since the last orderly stop.
    starts: PathBuf,
    probe_is_due: bool,
    blamed: HashMap<String, (Fingerprint, Fault)>,
}

impl CrashDetector {
    /// Counts this run as a crash, until [`CrashDetector::stop_cleanly`].
    pub fn at_start(app: &App) -> Self {
        let starts = app.config.data_dir.join("starts");
        let crashes = fs::read_to_string(&starts).map_or(0, |text| text.lines().count());
        let file = File::options().append(true).create(true).open(&starts);
        if let Err(error) = file.and_then(|mut file| writeln!(file, "{}", Timestamp::now())) {
            tracing::warn!(
                "cannot write {}: {error}. Check that path and its disk",
                starts.display()
            );
        }
        Self { starts, probe_is_due: crashes >= CRASHES_BEFORE_PROBE, blamed: HashMap::new() }
    }

    pub fn stop_cleanly(self) {
        // If it stays, the worst that follows is a needless probe.
        let _ = fs::remove_file(self.starts);
    }

    /// If the child cannot be run, no file is blamed.
    pub async fn probe_if_due(&mut self, app: &App, head: impl FnOnce() -> Vec<Source>) {
        let files = if self.probe_is_due { head() } else { Vec::new() };
        if !files.is_empty() {
            tracing::info!(
                files = files.len(),
                "after repeated crashes, trying files in a child process"
            );
            if let Err(error) = self.try_all(app, &files).await {
                tracing::warn!(
                    "the probe failed, so the remaining files are loaded as usual: {error}"
                );
            }
        }
        self.probe_is_due = false;
    }

    /// The fault of a file that was blamed, unless another file has taken its name since.
    pub fn fault_of(&self, app: &App, name: &str) -> Option<Fault> {
        let (tried, fault) = self.blamed.get(name)?;
        let now = Fingerprint::of(&app.spool.inbox_path(name).metadata().ok()?);
        (now == *tried).then(|| fault.clone())
    }

    async fn try_all(&mut self, app: &App, mut files: &[Source]) -> io::Result<()> {
        while let Some((at, _)) = probe(app, files).await? {
            let suspect = &files[at];
            let fingerprint = Fingerprint::of(&suspect.path.metadata()?);
            if let Some((_, fault)) = probe(app, &files[at..=at]).await? {
                self.blamed.insert(suspect.name.clone(), (fingerprint, fault));
            }
            files = &files[at + 1..];
        }
        Ok(())
    }
}

/// Reads the files in a child, and says which of them crashed it, if any.
async fn probe(app: &App, files: &[Source]) -> io::Result<Option<(usize, Fault)>> {
    let mut command = Command::new(std::env::current_exe()?);
    if let Some(settings) = &app.config.file {
        command.arg("--config").arg(settings);
    }
    command.arg("probe").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.kill_on_drop(true).spawn()?;
    let names: Vec<_> = files.iter().map(|file| &file.name).collect();
    let run = async {
        if let Some(mut input) = child.stdin.take() {
            // A child that ends before it has read this says why.
            let _ = input.write_all(&serde_json::to_vec(&names)?).await;
        }
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(TIME_LIMIT, run).await??;
    if output.status.success() {
        return Ok(None);
    }
    // The child prints a byte as it begins each file, and one more at the end.
    let at = output.stdout.len().checked_sub(1).filter(|at| *at < files.len());
    at.zip(own_fault(output.status)).map(Some).ok_or_else(|| {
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
    fn a_signal_from_outside_is_not_blamed_on_a_file() {
        let is_blamed = |signal: Signal| own_fault(ExitStatus::from_raw(signal.as_raw())).is_some();
        assert!([Signal::ABORT, Signal::SEGV, Signal::XCPU].into_iter().all(is_blamed));
        let outside = [Signal::KILL, Signal::TERM, Signal::INT, Signal::HUP, Signal::BUS];
        assert!(!outside.into_iter().any(is_blamed));
        assert!(own_fault(ExitStatus::from_raw(2 << 8)).is_none());
    }
}
