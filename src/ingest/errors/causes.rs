//! Groups the files in `Error/` by cause. The files of one cause have one remedy.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::Entry;
use crate::feed::Fault;

/// The files that share a cause, oldest first. There is at least one.
#[derive(Debug, PartialEq)]
pub struct Group {
    pub id: String,
    pub cause: String,
    pub advice: String,
    pub files: Vec<Arc<Member>>,
    pub latest: Timestamp,
}

/// What a list shows of a file. It is small, since the daemon keeps one for each.
#[derive(Debug, PartialEq)]
pub struct Member {
    pub name: String,
    pub size: u64,
    pub rejected_at: Timestamp,
    pub location: Box<str>,
    cause: Arc<Cause>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Cause {
    id: String,
    text: String,
    advice: String,
}

/// Lets files share the texts of their cause.
#[derive(Default)]
pub(super) struct Causes(HashSet<Arc<Cause>>);

impl Causes {
    pub fn member(&mut self, entry: Entry) -> Arc<Member> {
        let location = entry.location().into();
        let Entry { name, size, rejected_at, cause_id: id, fault, .. } = entry;
        let cause = Cause { id, text: fault.cause, advice: fault.advice };
        let cause = self.0.get(&cause).cloned().unwrap_or_else(|| Arc::new(cause));
        self.0.insert(Arc::clone(&cause));
        Arc::new(Member { name, size, rejected_at, location, cause })
    }

    pub fn forget_unused(&mut self) {
        self.0.retain(|cause| Arc::strong_count(cause) > 1);
    }
}

/// Groups files by cause, with the most recent cause first.
pub fn grouped(entries: Vec<Entry>) -> Vec<Group> {
    let mut causes = Causes::default();
    grouped_members(entries.into_iter().map(|entry| causes.member(entry)))
}

pub(super) fn grouped_members(files: impl Iterator<Item = Arc<Member>>) -> Vec<Group> {
    let mut by_cause: IndexMap<String, Vec<Arc<Member>>> = IndexMap::new();
    for file in files {
        by_cause.entry(file.cause.id.clone()).or_default().push(file);
    }
    let groups = by_cause.into_iter().map(|(id, files)| Group {
        id,
        cause: files[0].cause.text.clone(),
        advice: usual_advice(&files),
        latest: files.iter().map(|file| file.rejected_at).max().unwrap_or_default(),
        files,
    });
    let mut groups: Vec<_> = groups.collect();
    groups.sort_by_key(|group| Reverse(group.latest));
    groups
}

/// The sentences that most files have, since a database's message may fit just one.
fn usual_advice(files: &[Arc<Member>]) -> String {
    let mut counts: IndexMap<&str, usize> = IndexMap::new();
    for alike in files.chunk_by(|one, next| one.cause == next.cause) {
        for sentence in alike[0].cause.advice.split_inclusive(". ") {
            *counts.entry(sentence).or_default() += alike.len();
        }
    }
    counts.retain(|_, count| *count > files.len() / 2);
    if counts.is_empty() { files[0].cause.advice.clone() } else { counts.into_keys().collect() }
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
