//! When to try the files that are set aside: in rounds, oldest first, between live batches.

use std::time::{Duration, Instant};

use crate::ingest::queue::Entry;
use crate::spool::SetAside;
use crate::util::backoff::Backoff;

/// The longest pause is how long files can go on waiting after their cause is gone.
const BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(16));
/// Failed attempts take a fifth of the time at most, however many or slow they are.
const COOLDOWN_FACTOR: u32 = 4;
const MAX_FILES: usize = 64;

pub(super) struct Retries {
    round: Round,
    backoff: Backoff,
    next_attempt: Instant,
}

#[derive(Default)]
struct Round {
    /// The id of the last file that was tried.
    last: Option<i64>,
    /// How many files have loaded in a row. The next attempt takes one more than that.
    loaded: usize,
    has_failed: bool,
    has_restarted: bool,
}

impl Retries {
    pub fn new() -> Self {
        Self { round: Round::default(), backoff: BACKOFF, next_attempt: Instant::now() }
    }

    /// A file is about to join those that are set aside.
    pub fn expect_file(&mut self, files: &SetAside) {
        self.backoff.reset();
        let soon = Instant::now() + BACKOFF.pause_after(1);
        if files.count() == 0 {
            (self.round, self.next_attempt) = (Round::default(), soon);
        } else if self.round.last.is_none() {
            self.next_attempt = self.next_attempt.min(soon);
        }
    }

    pub fn next_attempt_in(&self, files: &SetAside) -> Duration {
        match files.count() {
            0 => Duration::MAX,
            _ => self.next_attempt.saturating_duration_since(Instant::now()),
        }
    }

    pub fn begins_round(&self) -> bool {
        self.round.last.is_none()
    }

    /// The files to try now. It is empty if none is due.
    pub fn due(&mut self, files: &SetAside) -> Vec<Entry> {
        if !self.next_attempt_in(files).is_zero() {
            return Vec::new();
        }
        let limit = MAX_FILES.min(self.round.loaded + 1);
        let due = files.after(self.round.last.unwrap_or(i64::MIN), limit);
        if due.is_empty() {
            (self.round, self.next_attempt) =
                (Round::default(), Instant::now() + self.backoff.fail());
        }
        due.into_iter().map(|(row, file)| Entry { row, file }).collect()
    }

    /// Follows [`Self::due`]. Files that failed together are tried again one by one.
    pub fn attempted(&mut self, tried: &[Entry], files: &SetAside, took: Duration) {
        let (round, Some(last)) = (&mut self.round, tried.last()) else { return };
        if files.contains(&last.file.name) {
            (round.has_failed, round.loaded) = (true, 0);
            round.last = if tried.len() == 1 { Some(last.row) } else { round.last };
            self.next_attempt = Instant::now() + took * COOLDOWN_FACTOR;
        } else if round.has_failed && !round.has_restarted {
            // The cause may have just gone, and then the older files should go first.
            *round = Round { has_restarted: true, ..Round::default() };
        } else {
            (round.last, round.loaded) = (Some(last.row), round.loaded + tried.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spool::{FailingRecord, InboxFile};

    #[test]
    fn a_success_in_a_round_lets_older_files_go_first_and_more_at_a_time() {
        let (files, mut retries, mut tried) = (SetAside::default(), Retries::new(), Vec::new());
        for row in 1..=9 {
            let file = InboxFile { name: format!("{row}.xml"), arrived: Default::default() };
            files.add(row, &file, "locked", FailingRecord::Unknown);
        }
        while let due @ [_, ..] = &retries.due(&files)[..] {
            tried.push(Vec::from_iter(due.iter().map(|entry| entry.row)));
            due.iter().filter(|_| tried.len() > 2).for_each(|it| drop(files.remove(&it.file.name)));
            retries.attempted(due, &files, Duration::ZERO);
        }
        assert_eq!(format!("{tried:?}"), "[[1], [2], [3], [1], [2, 4], [5, 6, 7, 8], [9]]");
    }
}
