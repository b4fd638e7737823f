//! Moves finished files out of the inbox, while the worker goes on with the next batch.
//!
//! A folder that cannot be written does not stop the scores: its files stay in the inbox, known
//! to the queue and recorded as applied, and are tried again.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use crate::app::{App, blocking};
use crate::health::Part;
use crate::queue::{AppliedBatch, Queue};
use crate::recovery::Checkpoint;
use crate::spool::{Fingerprint, InboxFile, Moved, SpoolError};

const RETRY_EVERY: Duration = Duration::from_secs(1);
/// However many files are stuck, trying them takes about a tenth of the time at most.
const RETRY_REST: u32 = 10;

pub(super) enum Filing {
    Parsed(AppliedBatch),
    Damaged { file: InboxFile, fingerprint: Fingerprint, reason: String },
}

#[derive(Clone)]
pub(super) struct Filer {
    pub app: App,
    pub queue: Arc<Queue>,
    pub checkpoint: Arc<Checkpoint>,
}

impl Filer {
    /// Runs until the worker has stopped and all that it handed over has been tried.
    pub async fn run(self, left_over: Vec<AppliedBatch>, mut filings: mpsc::Receiver<Filing>) {
        let health = &self.app.health;
        let mut stuck: Vec<_> = left_over.into_iter().map(Filing::Parsed).collect();
        let mut retry_at = Instant::now();
        if stuck.is_empty() {
            health.recover(Part::Filing);
        }
        loop {
            let attempts = tokio::select! {
                biased;
                () = sleep_until(retry_at), if !stuck.is_empty() => std::mem::take(&mut stuck),
                filing = filings.recv() => match filing {
                    Some(filing) => vec![filing],
                    None => return,
                },
            };
            let (filer, started) = (self.clone(), Instant::now());
            let (failed, error) = blocking(move || filer.file_all(attempts)).await;
            // The oldest failure speaks for all, or each new file would be logged as a new problem.
            if stuck.is_empty() {
                retry_at = Instant::now() + RETRY_EVERY.max(started.elapsed() * RETRY_REST);
                match error {
                    Some(error) => health.fail(Part::Filing, error.to_string()),
                    None => health.recover(Part::Filing),
                }
            }
            stuck.extend(failed);
        }
    }

    /// Returns what is left, and the first error.
    fn file_all(&self, mut filings: Vec<Filing>) -> (Vec<Filing>, Option<SpoolError>) {
        let (spool, pulse, mut first_error) = (&self.app.spool, self.app.health.pulse(), None);
        let mut has_left = |file: &InboxFile, moved: Result<Moved, SpoolError>| {
            pulse.beat();
            if let Err(error) = moved {
                first_error.get_or_insert(error);
                return false;
            }
            self.queue.forget(&file.name);
            if spool.inbox_file(&file.name).is_some() {
                self.queue.ask_for_rescan();
            }
            true
        };
        filings.retain_mut(|filing| match filing {
            Filing::Parsed(AppliedBatch { number, files }) => {
                self.checkpoint.note(*number, files.iter().map(|(file, _)| file.arrived));
                files.retain(|(file, read)| !has_left(file, self.archive(*number, file, read)));
                if files.is_empty() {
                    self.queue.batch_is_filed(*number);
                }
                !files.is_empty()
            }
            Filing::Damaged { file, fingerprint, reason } => {
                !has_left(file, spool.reject(file, fingerprint, reason))
            }
        });
        (filings, first_error)
    }

    fn archive(
        &self,
        batch: i64,
        file: &InboxFile,
        read: &Fingerprint,
    ) -> Result<Moved, SpoolError> {
        let moved = self.app.spool.archive(file, read)?;
        // Another user's file cannot be given its arrival time, so a replay goes by its own.
        if let Moved::To(path) = &moved
            && let Ok(kept) = path.metadata().and_then(|metadata| metadata.modified())
        {
            self.checkpoint.note(batch, kept.try_into());
        }
        Ok(moved)
    }
}
