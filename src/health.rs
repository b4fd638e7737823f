//! The daemon's current problems and heartbeats, for the status and the watchdog.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default)]
pub struct Health {
    /// A part is absent until it has been tried, and `None` while it works.
    problems: Mutex<BTreeMap<Part, Option<Problem>>>,
    heartbeats: Mutex<Vec<Weak<LastBeat>>>,
}

/// `None` while there is nothing to do.
type LastBeat = Mutex<Option<Instant>>;

/// Shows that a piece of work is making progress. Only a stuck thread or disk stops the beats.
#[derive(Debug, Clone, Default)]
pub struct Heartbeat(Arc<LastBeat>);

impl Heartbeat {
    pub fn beat(&self) {
        *self.0.lock() = Some(Instant::now());
    }

    /// Marks the work as idle. It does not count as stalled until after its next beat.
    pub fn idle(&self) {
        *self.0.lock() = None;
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// Files wait, because they cannot be read or written to the database.
    Loading,
    /// Finished files cannot be moved out of the inbox.
    #[serde(rename = "filing")]
    Archiving,
    /// Some files keep failing, and wait in the inbox while the others load.
    SetAside,
    /// A row keeps refusing later records, because its `n` is too high.
    FrozenRows,
    /// Rows cannot be copied to the backup, or its triggers cannot be replaced.
    Backup,
}

impl Part {
    /// A problem in these explains a backlog.
    pub const BLOCKING: [Self; 2] = [Self::Loading, Self::Archiving];
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub part: Part,
    pub since: Timestamp,
    pub message: String,
    /// The connection is lost, and the next attempt may well succeed.
    #[serde(default)]
    pub reconnecting: bool,
}

impl Health {
    /// Records a problem. It is logged only when it is new or its message has changed.
    pub fn fail(&self, part: Part, message: String) {
        self.record(part, message, false);
    }

    /// Records that loading has stopped until the next attempt to connect.
    pub fn lose_connection(&self, message: String) {
        self.record(Part::Loading, message, true);
    }

    fn record(&self, part: Part, message: String, reconnecting: bool) {
        let mut problems = self.problems.lock();
        let before = problems.get(&part).and_then(Option::as_ref);
        if before.is_none_or(|before| before.message != message) {
            tracing::error!("{message}");
        }
        let since = before.map_or_else(Timestamp::now, |before| before.since);
        problems.insert(part, Some(Problem { part, since, message, reconnecting }));
    }

    pub fn recover(&self, part: Part) {
        if let Some(problem) = self.problems.lock().insert(part, None).flatten() {
            let seconds = Timestamp::now().duration_since(problem.since).as_secs();
            match part {
                Part::Loading | Part::Archiving | Part::Backup => {
                    tracing::info!(seconds, "{part:?} works again")
                }
                Part::SetAside => tracing::info!(seconds, "no file is set aside any more"),
                Part::FrozenRows => tracing::info!(seconds, "no row is known to be frozen"),
            }
        }
    }

    pub fn problems(&self) -> Vec<Problem> {
        self.problems.lock().values().flatten().cloned().collect()
    }

    /// The parts that have failed or worked since the start.
    pub fn tried(&self) -> Vec<Part> {
        self.problems.lock().keys().copied().collect()
    }

    pub fn problem(&self, part: Part) -> Option<Problem> {
        self.problems.lock().get(&part)?.clone()
    }

    /// Whether there is a problem that holds up the whole feed.
    pub fn is_blocked(&self) -> bool {
        self.problems.lock().values().flatten().any(|it| Part::BLOCKING.contains(&it.part))
    }

    /// Watches a piece of work until the heartbeat is dropped.
    pub fn heartbeat(&self) -> Heartbeat {
        let (heartbeat, mut heartbeats) = (Heartbeat::default(), self.heartbeats.lock());
        heartbeat.beat();
        heartbeats.retain(|heartbeat| heartbeat.strong_count() > 0);
        heartbeats.push(Arc::downgrade(&heartbeat.0));
        heartbeat
    }

    /// The age of the oldest heartbeat: about a second at most, unless a thread or a disk is stuck.
    /// Waiting for the database does not count as a stall.
    pub fn stalled_for(&self) -> Duration {
        let heartbeats = self.heartbeats.lock();
        let beats = heartbeats.iter().filter_map(|heartbeat| *heartbeat.upgrade()?.lock());
        beats.min().map_or(Duration::ZERO, |oldest| oldest.elapsed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missed_heartbeat_is_a_stall_until_the_work_is_idle_or_ends() {
        let (health, moment) = (Health::default(), Duration::from_millis(20));
        let (stuck, active) = (health.heartbeat(), health.heartbeat());
        std::thread::sleep(moment);
        active.beat();
        assert!(health.stalled_for() >= moment);
        stuck.idle();
        drop(active);
        assert_eq!(health.stalled_for(), Duration::ZERO);
    }
}
