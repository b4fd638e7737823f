//! Groups the files in `Error/` by cause. The files of one cause have one remedy.

use std::cmp::Reverse;

use indexmap::IndexMap;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::Entry;
use crate::feed::Fault;

/// The files that share a cause, oldest first. There is at least one.
#[derive(Debug)]
pub struct Group {
    pub id: String,
    pub cause: String,
    pub advice: String,
    pub files: Vec<Entry>,
}

impl Group {
    pub fn latest(&self) -> Timestamp {
        self.files.iter().map(|file| file.rejected_at).max().unwrap_or_default()
    }
}

/// Groups files by cause, with the most recent cause first.
pub fn grouped(entries: Vec<Entry>) -> Vec<Group> {
    let mut by_cause: IndexMap<String, Vec<Entry>> = IndexMap::new();
    for entry in entries {
        by_cause.entry(entry.cause_id.clone()).or_default().push(entry);
    }
    let groups = by_cause.into_iter().map(|(id, files)| Group {
        id,
        cause: files[0].fault.cause.clone(),
        advice: usual_advice(&files),
        files,
    });
    let mut groups: Vec<_> = groups.collect();
    groups.sort_by_cached_key(|group| Reverse(group.latest()));
    groups
}

/// The sentences that most files have, since a database's message may fit just one.
fn usual_advice(files: &[Entry]) -> String {
    let mut counts: IndexMap<&str, usize> = IndexMap::new();
    for sentence in files.iter().flat_map(|file| file.fault.advice.split_inclusive(". ")) {
        *counts.entry(sentence).or_default() += 1;
    }
    counts.retain(|_, count| *count > files.len() / 2);
    if counts.is_empty() { files[0].fault.advice.clone() } else { counts.into_keys().collect() }
}

/// Names the column or table in a cause that is about it, because each needs a remedy of its own.
pub(super) fn with_own_cause(fault: &Fault) -> Fault {
    let is_about_table =
        ["column", "the database refuses"].iter().any(|it| fault.cause.contains(it));
    let cause = match (&fault.table, &fault.column) {
        (Some(table), Some(column)) if is_about_table => {
            format!("{table}.{column}: {}", fault.cause)
        }
        (Some(table), None) if is_about_table => format!("table {table}: {}", fault.cause),
        _ => return fault.alone(),
    };
    Fault { cause, ..fault.alone() }
}

pub(super) fn id_of(fault: &Fault) -> String {
    let digest = Sha256::digest(&fault.cause);
    format!("{:08x}", u32::from_be_bytes(std::array::from_fn(|at| digest[at])))
}
