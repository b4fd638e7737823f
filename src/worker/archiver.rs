//! Moves finished files out of the inbox, while the worker goes on with the next batch.
//!
//! A folder that cannot be written does not stop the scores: its files stay in the inbox, known
//! to the queue and recorded as applied, and are tried again.
//!
//! A move locks the inbox and dirties its blocks, which the next push must sync. So moves wait for
//! a few seconds while pushes pour in.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::{Instant, sleep_until, timeout};

use crate::app::App;
use crate::health::Part;
use crate::ingest::queue::{AppliedBatch, Queue};
use crate::ingest::recovery::Checkpoint;
use crate::spool::{FLOOD_PAUSE, Fingerprint, InboxFile, Moved, SpoolError};
use crate::util::task::blocking;

const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// However many files are stuck, trying them takes about a tenth of the time at most.
const COOLDOWN_FACTOR: u32 = 10;
/// How long moves wait for a flood to end. Until then, the status counts their files as waiting.
const MAX_DEFERRAL: Duration = Duration::from_secs(5);
/// How far the worker may get ahead: two full batches, or seconds of small ones while a flood's
/// files are moved. A stop and a reconnect wait for these moves.
const MAX_SENT_FILES: usize = 2000;

pub(super) enum Move {
    Parsed(AppliedBatch),
    Damaged { file: InboxFile, fingerprint: Fingerprint, reason: String },
}

pub(super) struct Sender {
    moves: mpsc::UnboundedSender<(Move, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
}

pub(super) type Receiver = mpsc::UnboundedReceiver<(Move, OwnedSemaphorePermit)>;

pub(super) fn channel() -> (Sender, Receiver) {
    let (moves, receiver) = mpsc::unbounded_channel();
    (Sender { moves, room: Arc::new(Semaphore::new(MAX_SENT_FILES)) }, receiver)
}

impl Sender {
    pub async fn send(&self, next_move: Move) {
        let files = match &next_move {
            Move::Parsed(batch) => batch.files.len().min(MAX_SENT_FILES),
            Move::Damaged { .. } => 1,
        };
        // The archiver outlives the worker. Should it miss a file, the next reconciliation finds it.
        if let Ok(room) = Arc::clone(&self.room).acquire_many_owned(files as u32).await {
            let _ = self.moves.send((next_move, room));
        }
    }
}

#[derive(Clone)]
pub(super) struct Archiver {
    pub app: App,
    pub queue: Arc<Queue>,
    pub checkpoint: Arc<Checkpoint>,
}

impl Archiver {
    /// Runs until the worker has stopped and all that it handed over has been tried.
    pub async fn run(self, left_over: Vec<AppliedBatch>, mut moves: Receiver) {
        let health = &self.app.health;
        let mut stuck: Vec<_> = left_over.into_iter().map(Move::Parsed).collect();
        let mut retry_at = Instant::now();
        if stuck.is_empty() {
            health.recover(Part::Archiving);
        }
        loop {
            let mut attempts = tokio::select! {
                biased;
                () = sleep_until(retry_at), if !stuck.is_empty() => std::mem::take(&mut stuck),
                next_move = moves.recv() => match next_move {
                    Some((next_move, _)) => vec![next_move],
                    None => return,
                },
            };
            let deadline = Instant::now() + MAX_DEFERRAL;
            while stuck.is_empty() && self.app.spool.flood.is_on() && Instant::now() < deadline {
                let collect = async {
                    while let Some((next_move, _)) = moves.recv().await {
                        attempts.push(next_move);
                    }
                };
                if timeout(FLOOD_PAUSE, collect).await.is_ok() {
                    break;
                }
            }
            let (archiver, started) = (self.clone(), Instant::now());
            let (failed, error) = blocking(move || archiver.archive_all(attempts)).await;
            // Only the oldest failure is reported, or each new file would be logged as a new problem.
            if stuck.is_empty() {
                retry_at = Instant::now() + RETRY_INTERVAL.max(started.elapsed() * COOLDOWN_FACTOR);
                match error {
                    Some(error) => health.fail(Part::Archiving, error.to_string()),
                    None => health.recover(Part::Archiving),
                }
            }
            stuck.extend(failed);
        }
    }

    /// Returns what is left, and the first error.
    fn archive_all(&self, mut moves: Vec<Move>) -> (Vec<Move>, Option<SpoolError>) {
        let (spool, heartbeat, mut first_error) =
            (&self.app.spool, self.app.health.heartbeat(), None);
        let mut has_left = |file: &InboxFile, moved: Result<Moved, SpoolError>| {
            heartbeat.beat();
            if let Err(error) = moved {
                first_error.get_or_insert(error);
                return false;
            }
            self.queue.forget(&file.name);
            if spool.inbox_file(&file.name).is_some() {
                self.queue.request_rescan();
            }
            true
        };
        moves.retain_mut(|next_move| match next_move {
            Move::Parsed(AppliedBatch { number, files }) => {
                self.checkpoint.record(*number, files.iter().map(|(file, _)| file.arrived));
                files.retain(|(file, read)| !has_left(file, self.archive(*number, file, read)));
                if files.is_empty() {
                    self.queue.mark_archived(*number);
                }
                !files.is_empty()
            }
            Move::Damaged { file, fingerprint, reason } => {
                !has_left(file, spool.reject(file, fingerprint, reason))
            }
        });
        (moves, first_error)
    }

    fn archive(
        &self,
        batch: i64,
        file: &InboxFile,
        read: &Fingerprint,
    ) -> Result<Moved, SpoolError> {
        let moved = self.app.spool.archive(file, read)?;
        // Another user's file cannot be given the time of its retry, so a replay goes by its own.
        if let Moved::To(path) = &moved
            && !(file.is_push() && path.ends_with(&file.name))
            && (file.is_retry() || !file.needs_arrival())
            && let Ok(kept) = path.metadata().and_then(|metadata| metadata.modified())
        {
            self.checkpoint.record(batch, kept.try_into());
        }
        Ok(moved)
    }
}
