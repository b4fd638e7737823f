//! Moves finished files out of the inbox, while the worker goes on with the next batch.
//!
//! A folder that cannot be written does not stop the scores: its files stay in the inbox, known
//! to the queue and recorded as applied, and are tried again.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::app::{App, blocking};
use crate::health::Part;
use crate::queue::{AppliedBatch, Queue};
use crate::spool::{Fingerprint, InboxFile, Spool, SpoolError};

const RETRY_EVERY: Duration = Duration::from_secs(1);

pub(super) enum Filing {
    Parsed(AppliedBatch),
    Damaged { file: InboxFile, fingerprint: Fingerprint, reason: String },
}

/// Runs until the worker has stopped and all that it handed over has been tried.
pub(super) async fn run(
    app: &App,
    queue: &Arc<Queue>,
    left_over: Vec<AppliedBatch>,
    mut filings: mpsc::Receiver<Filing>,
) {
    let mut stuck: VecDeque<_> = left_over.into_iter().map(Filing::Parsed).collect();
    let mut retry_at = Instant::now();
    if stuck.is_empty() {
        app.health.recover(Part::Filing);
    }
    loop {
        let attempts = tokio::select! {
            biased;
            () = tokio::time::sleep_until(retry_at), if !stuck.is_empty() => std::mem::take(&mut stuck),
            filing = filings.recv() => match filing {
                Some(filing) => VecDeque::from([filing]),
                None => return,
            },
        };
        let (spool, queue) = (Arc::clone(&app.spool), Arc::clone(queue));
        let (failed, error) = blocking(move || file_all(&spool, &queue, attempts)).await;
        if stuck.is_empty() {
            retry_at = Instant::now() + RETRY_EVERY;
        }
        stuck.extend(failed);
        match error {
            Some(error) => app.health.fail(Part::Filing, error.to_string()),
            None if stuck.is_empty() => app.health.recover(Part::Filing),
            None => {}
        }
    }
}

/// Returns what is left, and the first error.
fn file_all(
    spool: &Spool,
    queue: &Queue,
    mut filings: VecDeque<Filing>,
) -> (VecDeque<Filing>, Option<SpoolError>) {
    let mut first_error = None;
    let mut has_left = |file: &InboxFile, moved: Result<_, SpoolError>| {
        if let Err(error) = moved {
            first_error.get_or_insert(error);
            return false;
        }
        queue.forget(&file.name);
        if spool.inbox_file(&file.name).is_some() {
            queue.ask_for_rescan();
        }
        true
    };
    filings.retain_mut(|filing| match filing {
        Filing::Parsed(batch) => {
            batch
                .files
                .retain(|(file, fingerprint)| !has_left(file, spool.archive(file, fingerprint)));
            if batch.files.is_empty() {
                queue.batch_is_filed(batch.turn);
            }
            !batch.files.is_empty()
        }
        Filing::Damaged { file, fingerprint, reason } => {
            !has_left(file, spool.reject(file, fingerprint, reason))
        }
    });
    (filings, first_error)
}
