//! What is holding the daemon up right now, for the status to show.

use std::collections::BTreeMap;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default)]
pub struct Health {
    problems: Mutex<BTreeMap<Part, Problem>>,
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
}
