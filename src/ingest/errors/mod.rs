//! The files in `Error/`: what is wrong with them, and retrying or discarding them.
//!
//! Calls block, and need no database.

mod actions;
mod causes;
mod detail;
mod index;

use jiff::Timestamp;
use serde::Serialize;

use crate::feed::Fault;
use crate::spool::{ErrorFile, Spool, SpoolError};

pub use actions::{Action, Outcome, act};
pub use causes::{Group, Member, grouped};
pub use detail::{DEFAULT_CONTEXT_LINES, Detail, Excerpt, show};
pub use index::Index;

const NO_CAUSE: &str = "no cause was recorded";

/// A file in `Error/`, with the first fault of its reason.
#[derive(Debug, Clone, Serialize)]
pub struct Entry {
    pub name: String,
    pub size: u64,
    #[serde(rename = "filed")]
    pub rejected_at: Timestamp,
    /// The same for all files with this cause, on any day and any node.
    pub cause_id: String,
    #[serde(flatten)]
    pub fault: Fault,
    /// How many faults the reason lists.
    pub fault_count: usize,
}

/// Oldest first, which is the order to retry them in.
pub fn list(spool: &Spool) -> Result<Vec<Entry>, SpoolError> {
    Ok(spool.errors()?.into_iter().filter_map(|file| describe(spool, file).ok()).collect())
}

pub fn with_cause(spool: &Spool, cause_id: &str) -> Result<Vec<Entry>, SpoolError> {
    Ok(list(spool)?.into_iter().filter(|entry| entry.cause_id == cause_id).collect())
}

pub fn named(spool: &Spool, name: &str) -> Result<Entry, SpoolError> {
    describe(spool, spool.error_file(name)?)
}

impl Entry {
    fn new(file: ErrorFile, fault: &Fault, reason: &str) -> Self {
        let fault = causes::with_own_cause(fault);
        Self {
            name: file.name,
            size: file.size,
            rejected_at: file.rejected_at,
            cause_id: causes::id_of(&fault),
            fault,
            fault_count: reason.lines().filter(|line| line.starts_with("Cause:")).count(),
        }
    }

    /// Where the first fault is, and how many follow. It may be empty.
    pub fn location(&self) -> String {
        match self.fault_count {
            0 | 1 => self.fault.location(),
            count => format!("{}, and {} more", self.fault.location(), count - 1),
        }
    }
}

/// Fails only if the file has gone meanwhile.
fn describe(spool: &Spool, file: ErrorFile) -> Result<Entry, SpoolError> {
    match spool.reason_of(&file) {
        Ok(reason) => Ok(Entry::new(file, &read_faults(&reason), &reason)),
        Err(gone @ SpoolError::NoSuchFile { .. }) => Err(gone),
        Err(error) => {
            let fault = Fault::new("the reason cannot be read", format!("{error}."));
            Ok(Entry::new(file, &fault, ""))
        }
    }
}

/// A reason as it is shown. Those of 0.1.0 advise a command that only prints the ALTERs.
pub fn with_current_advice(reason: &str) -> String {
    let current = |line: &str| match line.starts_with("Advice:") {
        true => line.replace("schema widen`", "schema widen --apply`"),
        false => line.to_owned(),
    };
    reason.split_inclusive('\n').map(current).collect()
}

fn read_faults(reason: &str) -> Fault {
    Fault::from_reason(&with_current_advice(reason)).unwrap_or_else(|| {
        Fault::new(
            NO_CAUSE,
            "Another program, such as the provider's kit, may have left the file here. \
             Retry it: it will load, or come back with its cause.",
        )
    })
}
