//! Files that keep failing, though the server takes other work and the fault is not clearly theirs.
//!
//! They stay in the inbox and are tried again in rounds, oldest first, between live batches. What
//! is known of them here outlasts a connection, because a file may be what ends it.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use crate::health::{Health, Part};
use crate::ingest::queue::Entry;
use crate::util::text::printable;

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
/// How long files can go on waiting after their cause is gone.
const MAX_BACKOFF: Duration = Duration::from_secs(16);
/// Failed attempts take a fifth of the time at most, however many or slow they are.
const COOLDOWN_FACTOR: u32 = 4;
/// Fits a chat message.
const MAX_NAMED: usize = 4;

pub(super) struct SetAside {
    /// By id in `saved_xml`, which is the order of arrival.
    files: BTreeMap<i64, Failure>,
    /// The files that were being written when a connection was lost, and still wait.
    interrupted: HashSet<String>,
    /// A file that lost the connection twice in a row, and how.
    lost_twice: Option<(String, String)>,
    round: Round,
    backoff: Duration,
    next_attempt: Instant,
    has_changed: bool,
}

struct Failure {
    name: String,
    cause: String,
    /// Which record fails, once that has been searched for.
    record: Option<Option<String>>,
}

#[derive(Default)]
struct Round {
    /// The id of the last file that was tried.
    last: Option<i64>,
    has_failed: bool,
    has_restarted: bool,
}

impl SetAside {
    pub fn new() -> Self {
        Self {
            files: BTreeMap::new(),
            interrupted: HashSet::new(),
            lost_twice: None,
            round: Round::default(),
            backoff: FIRST_BACKOFF,
            next_attempt: Instant::now(),
            has_changed: false,
        }
    }

    /// Agrees with the queue, which has been rebuilt or has lost files.
    pub fn sync_with(&mut self, queued: &[Entry], health: &Health) {
        let mut known = std::mem::take(&mut self.files);
        for Entry { row, file } in queued {
            let failure = known.remove(row).filter(|failure| failure.name == file.name);
            let failure = failure.unwrap_or_else(|| Failure {
                name: file.name.clone(),
                cause: "it failed before the last start, and has not been tried since".into(),
                record: Some(None),
            });
            self.files.insert(*row, failure);
        }
        known.values().for_each(|gone| health.release(&gone.name));
        self.files.values().for_each(|failure| health.set_aside(&failure.name));
        self.has_changed = true;
    }

    pub fn count(&self) -> usize {
        self.files.len()
    }

    /// Notes why a file failed, for the first time or again.
    pub fn failed(&mut self, entry: &Entry, cause: String, health: &Health) {
        let name = &entry.file.name;
        match self.files.get(&entry.row) {
            Some(known) if known.cause == cause => return,
            Some(_) => {}
            None => {
                tracing::warn!(file = %printable(name), "set aside, to be tried again: {cause}");
                health.set_aside(name);
                self.interrupted.remove(name);
                self.backoff = FIRST_BACKOFF;
                if self.round.last.is_none() {
                    let soon = Instant::now() + FIRST_BACKOFF;
                    self.next_attempt =
                        if self.files.is_empty() { soon } else { self.next_attempt.min(soon) };
                }
            }
        }
        self.files.insert(entry.row, Failure { name: name.clone(), cause, record: None });
        self.has_changed = true;
    }

    /// The file has been loaded, rejected or removed.
    pub fn finished(&mut self, entry: &Entry, health: &Health) {
        self.interrupted.remove(&entry.file.name);
        if self.files.remove(&entry.row).is_some() {
            health.release(&entry.file.name);
            self.has_changed = true;
        }
    }

    /// It may have been an unrelated outage, so the files get another try, each alone.
    pub fn connection_lost(&mut self, entries: &[Entry], cause: String) {
        match entries {
            [only] if self.interrupted.contains(&only.file.name) => {
                self.lost_twice = Some((only.file.name.clone(), cause));
            }
            _ => self.interrupted.extend(entries.iter().map(|it| it.file.name.clone())),
        }
    }

    pub fn interrupted(&self) -> &HashSet<String> {
        &self.interrupted
    }

    /// The cause, if this file has lost the connection twice. It is then set aside without a try.
    pub fn take_repeated_loss(&mut self, name: &str) -> Option<String> {
        self.lost_twice.take_if(|(lost, _)| lost == name).map(|(_, cause)| cause)
    }

    pub fn next_attempt_in(&self) -> Duration {
        match self.files.is_empty() {
            true => Duration::MAX,
            false => self.next_attempt.saturating_duration_since(Instant::now()),
        }
    }

    /// The id of the file to try now, if one is due, and whether it begins a round.
    pub fn next_due(&mut self) -> Option<(i64, bool)> {
        if !self.next_attempt_in().is_zero() {
            return None;
        }
        let after = self.round.last;
        let next = self.files.range(after.map_or(i64::MIN, |last| last.saturating_add(1))..).next();
        let Some((&row, _)) = next else {
            (self.round, self.next_attempt) = (Round::default(), Instant::now() + self.backoff);
            self.backoff = (self.backoff * 2).min(MAX_BACKOFF);
            return None;
        };
        self.round.last = Some(row);
        Some((row, after.is_none()))
    }

    /// Follows [`Self::next_due`].
    pub fn attempted(&mut self, row: i64, took: Duration) {
        if self.files.contains_key(&row) {
            self.round.has_failed = true;
            self.next_attempt = Instant::now() + took * COOLDOWN_FACTOR;
        } else if self.round.has_failed && !self.round.has_restarted {
            // The cause may have just gone, and then the older files should go first.
            self.round = Round { has_restarted: true, ..Round::default() };
        }
    }

    pub fn has_changed(&self) -> bool {
        self.has_changed
    }

    /// The files that the alert names and whose failing record has not been searched for.
    pub fn to_search(&self) -> Vec<i64> {
        self.named().into_iter().filter(|row| self.files[row].record.is_none()).collect()
    }

    pub fn searched(&mut self, row: i64, record: Option<String>) {
        self.files.entry(row).and_modify(|failure| failure.record = Some(record));
    }

    pub fn report(&mut self, health: &Health) {
        self.has_changed = false;
        let named = self.named().into_iter().map(|row| {
            let Failure { name, cause, record } = &self.files[&row];
            let record = record.iter().flatten().map(|record| format!(" ({record})"));
            format!("{}{}: {cause}", printable(name), record.collect::<String>())
        });
        let more =
            if self.files.len() > MAX_NAMED { "; and more, which the log names" } else { "" };
        match named.collect::<Vec<_>>().join("; ") {
            nothing if nothing.is_empty() => health.recover(Part::SetAside),
            named => health.fail(Part::SetAside, format!("cannot load {named}{more}")),
        }
    }

    /// The oldest file of each cause, and then the oldest of the rest.
    fn named(&self) -> Vec<i64> {
        let mut causes = HashSet::new();
        let firsts = self.files.iter().filter(|(_, failure)| causes.insert(&failure.cause));
        let mut named: Vec<_> = firsts.map(|(row, _)| *row).take(MAX_NAMED).collect();
        let rest: Vec<_> = self
            .files
            .keys()
            .filter(|row| !named.contains(row))
            .take(MAX_NAMED - named.len())
            .collect();
        named.extend(rest);
        named
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spool::InboxFile;

    fn entry(row: i64) -> Entry {
        Entry { row, file: InboxFile { name: format!("{row}.xml"), arrived: Default::default() } }
    }

    fn with_files(causes: &[&str], health: &Health) -> SetAside {
        let mut aside = SetAside::new();
        (1..)
            .zip(causes)
            .for_each(|(row, cause)| aside.failed(&entry(row), (*cause).into(), health));
        aside.next_attempt = Instant::now();
        aside
    }

    #[test]
    fn a_success_in_a_round_lets_older_files_go_first() {
        let health = Health::default();
        let mut aside = with_files(&["locked"; 4], &health);
        let mut tried = Vec::new();
        while let Some((row, _)) = aside.next_due() {
            tried.push(row);
            if tried.len() > 2 {
                aside.finished(&entry(row), &health);
            }
            aside.attempted(row, Duration::ZERO);
        }
        assert_eq!((tried, health.set_aside_count()), (vec![1, 2, 3, 1, 2, 4], 0));
    }

    #[test]
    fn a_rare_cause_is_named_beside_a_common_one() {
        let health = Health::default();
        let aside =
            with_files(&["denied", "denied", "denied", "denied", "denied", "locked"], &health);
        assert_eq!(aside.named(), [1, 6, 2, 3]);
    }

    #[test]
    fn only_a_second_loss_of_the_connection_counts_against_a_file() {
        let mut aside = SetAside::new();
        aside.connection_lost(&[entry(1), entry(2)], "gone".into());
        assert_eq!(aside.take_repeated_loss("2.xml"), None);
        aside.connection_lost(&[entry(2)], "gone again".into());
        assert_eq!(
            ["1.xml", "2.xml"].map(|it| aside.take_repeated_loss(it)),
            [None, Some("gone again".into())]
        );
    }
}
