//! The files in `Error/`: what is wrong with them, and retrying or discarding them.
//!
//! Calls block, and need no database.

use std::cmp::Reverse;
use std::fs::File;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::feed::{self, Fault};
use crate::spool::{ErrorFile, Spool, SpoolError};

/// Lines on each side of the faulty one: enough to see which record it belongs to.
pub const DEFAULT_CONTEXT_LINES: usize = 3;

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
}

/// The files that share a cause, oldest first. There is at least one.
#[derive(Debug)]
pub struct Group {
    pub id: String,
    pub cause: String,
    pub advice: String,
    pub files: Vec<Entry>,
}

#[derive(Debug, Serialize)]
pub struct Detail {
    #[serde(flatten)]
    pub entry: Entry,
    pub path: String,
    /// The whole reason file, which may name several faults.
    pub reason: String,
    /// Raw feed text around the fault, or the file's start if the fault has no line.
    pub context: Vec<Line>,
}

#[derive(Debug, Serialize)]
pub struct Line {
    pub number: u64,
    pub text: String,
    pub faulty: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Retry,
    Discard,
}

#[derive(Debug, Default, Serialize)]
pub struct Outcome {
    pub done: Vec<String>,
    pub failed: Vec<Failed>,
}

#[derive(Debug, Serialize)]
pub struct Failed {
    pub name: String,
    pub error: String,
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

/// Groups files by cause, with the most recent cause first.
pub fn grouped(entries: Vec<Entry>) -> Vec<Group> {
    let mut groups = IndexMap::new();
    for entry in entries {
        let group = groups.entry(entry.cause_id.clone()).or_insert_with(|| Group {
            id: entry.cause_id.clone(),
            cause: entry.fault.cause.clone(),
            advice: entry.fault.advice.clone(),
            files: Vec::new(),
        });
        // Keep only the advice that all files share: a database's message may fit just one.
        let sentences = group.advice.split_inclusive(". ");
        group.advice = sentences.filter(|sentence| entry.fault.advice.contains(sentence)).collect();
        group.files.push(entry);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_cached_key(|group| Reverse(group.latest()));
    groups
}

pub fn show(spool: &Spool, name: &str, context: usize) -> Result<Detail, SpoolError> {
    let file = spool.error_file(name)?;
    let reason = spool.reason(name)?;
    let fault = first_fault(&reason);
    let lines = File::open(&file.path)
        .and_then(|source| feed::lines_around(source, &fault, context))
        .map_err(|source| SpoolError::Io { action: "read", path: file.path.clone(), source })?;
    // A file that is cut short after a line break has its fault on a line that is not there.
    let faulty = fault.line.min(lines.last().map(|(number, _)| *number));
    let line = |(number, text): (u64, String)| Line {
        number,
        text: text.trim_end_matches('\r').to_owned(),
        faulty: faulty == Some(number),
    };
    Ok(Detail {
        context: lines.into_iter().map(line).collect(),
        path: file.path.to_string_lossy().into_owned(),
        entry: Entry::new(file, fault),
        reason,
    })
}

/// Retries or discards each file. One failure does not stop the others.
pub fn act(spool: &Spool, action: Action, names: impl IntoIterator<Item = String>) -> Outcome {
    let mut outcome = Outcome::default();
    for name in names {
        let result = match action {
            Action::Retry => spool.retry(&name).map(drop),
            Action::Discard => spool.discard(&name),
        };
        match result {
            Ok(()) => outcome.done.push(name),
            Err(error) => outcome.failed.push(Failed { name, error: error.to_string() }),
        }
    }
    outcome
}

impl Entry {
    fn new(file: ErrorFile, fault: Fault) -> Self {
        let digest = Sha256::digest(&fault.cause);
        let cause_id = format!("{:08x}", u32::from_be_bytes(std::array::from_fn(|at| digest[at])));
        Self { name: file.name, size: file.size, rejected_at: file.rejected_at, cause_id, fault }
    }

    /// Such as `line 7, bettingoffer 12, odds = "two"`. It is raw feed text, and may be empty.
    pub fn location(&self) -> String {
        let Fault { line, table, id, column, value, .. } = &self.fault;
        let record = table.as_ref().map(|table| match id {
            Some(id) => format!("{table} {id}"),
            None => table.clone(),
        });
        let attribute = match (column, value) {
            (Some(column), Some(value)) => Some(format!("{column} = \"{value}\"")),
            (None, Some(value)) => Some(format!("\"{value}\"")),
            (column, None) => column.clone(),
        };
        let parts = [line.map(|line| format!("line {line}")), record, attribute];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl Group {
    pub fn latest(&self) -> Timestamp {
        self.files.iter().map(|file| file.rejected_at).max().unwrap_or_default()
    }
}

/// Fails only if the file has gone meanwhile.
fn describe(spool: &Spool, file: ErrorFile) -> Result<Entry, SpoolError> {
    let fault = match spool.reason(&file.name) {
        Ok(reason) => first_fault(&reason),
        Err(gone @ SpoolError::NoSuchFile { .. }) => return Err(gone),
        Err(error) => Fault::new("the reason cannot be read", format!("{error}.")),
    };
    Ok(Entry::new(file, fault))
}

fn first_fault(reason: &str) -> Fault {
    Fault::from_reason(reason).unwrap_or_else(|| {
        Fault::new(
            "no cause was recorded",
            "Another program, such as the provider's kit, may have left the file here. \
             Retry it: it will load, or come back with its cause.",
        )
    })
}
