//! What is holding the daemon up right now, for the status to show.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default)]
pub struct Health {
    problems: Mutex<BTreeMap<Part, Problem>>,
    pulses: Mutex<Vec<Weak<LastBeat>>>,
}

/// `None` while there is nothing to do.
type LastBeat = Mutex<Option<Instant>>;

/// The signs of life of some work that only a stuck thread or disk can hold up.
#[derive(Debug, Clone, Default)]
pub struct Pulse(Arc<LastBeat>);

impl Pulse {
    pub fn beat(&self) {
        *self.0.lock() = Some(Instant::now());
    }

    /// The work waits for something else, and owes no sign until its next beat.
    pub fn rest(&self) {
        *self.0.lock() = None;
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// Files wait, because they cannot be read or written to the database.
    Loading,
    /// Finished files cannot be moved out of the inbox.
    Filing,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub part: Part,
    pub since: Timestamp,
    pub message: String,
}

impl Health {
    /// Logs a problem when it is new or has changed, not each time that it is met.
    pub fn fail(&self, part: Part, message: String) {
        let mut problems = self.problems.lock();
        let before = problems.get(&part);
        if before.is_none_or(|before| before.message != message) {
            tracing::error!("{message}");
        }
        let since = before.map_or_else(Timestamp::now, |before| before.since);
        problems.insert(part, Problem { part, since, message });
    }

    pub fn recover(&self, part: Part) {
        if let Some(problem) = self.problems.lock().remove(&part) {
            let seconds = Timestamp::now().duration_since(problem.since).as_secs();
            tracing::info!(seconds, "{part:?} works again");
        }
    }

    pub fn problems(&self) -> Vec<Problem> {
        self.problems.lock().values().cloned().collect()
    }

    /// Watches some work from now until the pulse is dropped.
    pub fn pulse(&self) -> Pulse {
        let (pulse, mut pulses) = (Pulse::default(), self.pulses.lock());
        pulse.beat();
        pulses.retain(|pulse| pulse.strong_count() > 0);
        pulses.push(Arc::downgrade(&pulse.0));
        pulse
    }

    /// The time since the worker last showed a sign of life: up to a second or so, unless a thread
    /// or a disk is stuck. Waiting for the database, however long, counts as alive.
    pub fn stalled_for(&self) -> Duration {
        let pulses = self.pulses.lock();
        let beats = pulses.iter().filter_map(|pulse| *pulse.upgrade()?.lock());
        beats.min().map_or(Duration::ZERO, |oldest| oldest.elapsed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_stuck_part_is_a_stall_until_it_rests_or_ends() {
        let (health, moment) = (Health::default(), Duration::from_millis(20));
        let (stuck, lively) = (health.pulse(), health.pulse());
        std::thread::sleep(moment);
        lively.beat();
        assert!(health.stalled_for() >= moment);
        stuck.rest();
        drop(lively);
        assert_eq!(health.stalled_for(), Duration::ZERO);
    }
}
