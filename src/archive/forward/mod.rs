//! Sends `Parsed/` to another receiver, in arrival order.
//!
//! Invariants:
//! - The archive is only read. Nothing here uses the database, or takes a lock that the daemon or
//!   retention could wait for.
//! - One file is under way at a time. It is recorded after its answer, so a crash may repeat it.
//! - A file that does not arrive is reported. Files that retention deleted before they were listed
//!   are noticed by the loss of the last sent file, and so are missed if retention kept that one.

mod backlog;
mod journal;
mod target;
mod unsent;

use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::sender::{self, SendError, Sender};
use crate::spool::period::Period;
use crate::spool::{ArchivedFile, Day, IoContext, Spool, SpoolError, until_stopped};
use crate::util::text::printable;
use crate::util::wording::age;
use backlog::Backlog;
use journal::Journal;
use unsent::Unsent;

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// However large the archive is, searching it takes about a tenth of the time at most.
const COOLDOWN_FACTOR: u32 = 10;

pub struct Forward {
    pub sender: Sender,
    pub period: Period,
    /// How many times faster than the files arrived. `None` is as fast as the receiver answers.
    pub speed: Option<f64>,
    /// Goes on until stopped, and resumes where the last such run stopped.
    pub follow: bool,
    /// Counts files.
    pub progress: ProgressBar,
    pub stop: CancellationToken,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub sent: u64,
    pub bytes: u64,
    pub refused: u64,
    /// Files that were listed, and gone when their turn came.
    pub deleted: u64,
    pub damaged_packs: u64,
    /// Whether files may have gone before they were listed.
    pub has_gap: bool,
    /// When the file arrived that was next when the run was stopped.
    pub stopped_at: Option<Timestamp>,
}

#[derive(Debug, thiserror::Error)]
pub enum ForwardError {
    #[error(
        "{0} is this node's own push.listen, so every file would come back. Name another receiver, or use `feedkeeper replay`"
    )]
    OwnListener(String),
    #[error("another `feedkeeper forward --follow` is sending to that receiver. Stop it first")]
    AlreadyFollowing,
    #[error(
        "{origin} refused {file}: {cause}. Check the URL, the token, and any proxy in front of the receiver"
    )]
    Denied { origin: String, file: String, cause: String },
    #[error(transparent)]
    Spool(#[from] SpoolError),
}

impl Forward {
    /// Blocks until the files that have arrived so far are sent or, when following, until stopped.
    pub fn run(mut self, config: &Config) -> Result<Tally, ForwardError> {
        if target::is_listener(self.sender.url(), config.push.listen) {
            return Err(ForwardError::OwnListener(self.sender.origin()));
        }
        let spool = Spool::open(config)?;
        self.sender.node = Some(spool.node_id()?);
        if !self.follow {
            let scratch = tempfile::tempdir().context("write to", &tempfile::env::temp_dir())?;
            return self.send_all(&spool, Journal::open(scratch.path())?);
        }
        let folder = config.data_dir.join("forward").join(target::folder_name(self.sender.url()));
        let journal = Journal::open(&folder)?;
        self.period.from = Some(journal.earliest_start(self.period.from)?);
        tracing::info!(to = self.sender.origin(), journal = ?folder, "following the archive");
        self.send_all(&spool, journal)
    }

    fn send_all(&self, spool: &Spool, journal: Journal) -> Result<Tally, ForwardError> {
        let pace = until_stopped(&self.stop);
        let mut backlog = Backlog::new(spool, journal, self.period, &pace)?;
        let mut reached = self.period.from.unwrap_or_default();
        let cutoff = (!self.follow).then(Timestamp::now);
        let (mut tally, mut speed, mut first) = (Tally::default(), self.speed, None);
        loop {
            let searching = Instant::now();
            let next = match backlog.next(cutoff) {
                Err(_) if self.stop.is_cancelled() => {
                    return Ok(Tally { stopped_at: Some(reached), ..tally });
                }
                next => next?,
            };
            let cooldown = POLL_INTERVAL.max(searching.elapsed() * COOLDOWN_FACTOR);
            for after in backlog.gaps.drain(..) {
                tally.has_gap = true;
                self.warn(format!(
                    "Parsed/ has been deleted up to {after} or beyond, so later files may be gone \
                     unsent. Compare the receiver's tables with `feedkeeper compare`"
                ));
            }
            for damage in backlog.damage.drain(..) {
                tally.damaged_packs += 1;
                self.warn(format!("a pack's files are left out: {damage}"));
            }
            let (day, files) = match next {
                Some(next) => next,
                None if !self.follow => return Ok(tally),
                None => {
                    // From here on, files come at their own pace.
                    speed = None;
                    (Day::Undated, Vec::new())
                }
            };
            self.progress.inc_length(files.len() as u64);
            let mut unsent = Unsent::new(spool, day, files);
            while let Some(file) = &unsent.first().cloned() {
                let arrived = file.arrived.min(Timestamp::now());
                let (first_arrived, started) = *first.get_or_insert((arrived, Instant::now()));
                let delay = sender::delay(age(first_arrived, arrived), speed, started);
                if !sender::wait(delay, &self.stop)
                    || !self.deliver(&mut unsent, file, &mut tally)?
                {
                    return Ok(Tally { stopped_at: Some(file.arrived), ..tally });
                }
                backlog.mark_sent(day, file)?;
                unsent.remove_first();
                self.progress.inc(1);
                reached = file.arrived;
            }
            let pause = cooldown.saturating_sub(searching.elapsed());
            if self.follow && !sender::wait(pause, &self.stop) {
                return Ok(tally);
            }
        }
    }

    /// Tries until the first file is acknowledged, refused or gone. False if told to stop before that.
    fn deliver(
        &self,
        unsent: &mut Unsent,
        file: &ArchivedFile,
        tally: &mut Tally,
    ) -> Result<bool, ForwardError> {
        let (origin, name) = (self.sender.origin(), printable(&file.label()));
        let (mut attempts, mut last_cause) = (0u32, None);
        loop {
            let (content, size) = match unsent.open_first(&until_stopped(&self.stop)) {
                Ok(Some(opened)) => opened,
                Ok(None) => break,
                Err(_) if self.stop.is_cancelled() => return Ok(false),
                Err(error) => return Err(error.into()),
            };
            let retry_after = match self.sender.post(content, size) {
                Ok(()) => {
                    if last_cause.is_some() {
                        self.progress.suspend(|| tracing::info!("{origin} takes pushes again"));
                    }
                    (tally.sent, tally.bytes) = (tally.sent + 1, tally.bytes + size);
                    return Ok(true);
                }
                Err(SendError::BadFeed(cause)) => {
                    self.warn(format!("{origin} refused {name}, which is left out: {cause}"));
                    tally.refused += 1;
                    return Ok(true);
                }
                Err(SendError::Denied(cause)) => {
                    return Err(ForwardError::Denied { origin, file: name, cause });
                }
                Err(SendError::Unavailable { cause, retry_after }) => {
                    if last_cause.replace(cause.clone()).as_ref() != Some(&cause) {
                        self.warn(format!(
                            "{origin} did not take {name}, and is tried again: {cause}"
                        ));
                    }
                    retry_after
                }
            };
            attempts = attempts.saturating_add(1);
            if !sender::wait(sender::BACKOFF.pause_after(attempts).max(retry_after), &self.stop) {
                return Ok(false);
            }
        }
        self.warn(format!("{name} was deleted before it could be sent"));
        tally.deleted += 1;
        Ok(true)
    }

    fn warn(&self, message: String) {
        self.progress.suspend(|| tracing::warn!("{message}"));
    }
}
