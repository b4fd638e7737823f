//! The files in the inbox that keep failing, though the fault is not clearly theirs.
//!
//! This is the one list of them. The queue changes it, the worker retries from it, and the status
//! reads it. It outlasts a connection, because a file may be what ends that. `saved_xml.node` is a
//! copy, for other processes and the next start.

use std::collections::{BTreeMap, HashMap, HashSet};

use parking_lot::Mutex;

use super::InboxFile;
use crate::util::text::printable;

/// Fits a chat message.
const MAX_NAMED: usize = 4;

#[derive(Debug, Default)]
pub struct SetAside(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    /// By id in `saved_xml`, which is the order of arrival.
    files: BTreeMap<i64, Failed>,
    rows: HashMap<String, i64>,
    has_changed: bool,
}

#[derive(Debug)]
struct Failed {
    file: InboxFile,
    cause: String,
    record: FailingRecord,
    /// Whether `saved_xml` says so.
    is_marked: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum FailingRecord {
    NotSearched,
    Unknown,
    At(String),
}

impl SetAside {
    pub fn count(&self) -> usize {
        self.0.lock().files.len()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.lock().rows.contains_key(name)
    }

    /// Up to `limit` of those that come after the id `row`.
    pub fn after(&self, row: i64, limit: usize) -> Vec<(i64, InboxFile)> {
        let state = self.0.lock();
        let files = state.files.range(row.saturating_add(1)..).take(limit);
        files.map(|(row, failed)| (*row, failed.file.clone())).collect()
    }

    /// Notes why a file failed, for the first time or again.
    pub fn add(&self, row: i64, file: &InboxFile, cause: &str, record: FailingRecord) {
        let mut state = self.0.lock();
        let known = state.files.get(&row);
        if known.is_some_and(|known| known.cause == cause) {
            return;
        } else if known.is_none() {
            tracing::warn!(file = %printable(&file.name), "set aside, to be tried again: {cause}");
        }
        let is_marked = known.is_some_and(|known| known.is_marked);
        state.insert(row, Failed { file: file.clone(), cause: cause.into(), record, is_marked });
    }

    pub fn remove(&self, name: &str) -> Option<(i64, InboxFile)> {
        let mut state = self.0.lock();
        let row = state.rows.remove(name)?;
        state.has_changed = true;
        Some((row, state.files.remove(&row)?.file))
    }

    /// Takes the rows of a queue that was built anew, each with whether it is marked.
    pub fn replace(&self, listed: Vec<(i64, InboxFile, bool)>) {
        let mut state = self.0.lock();
        let mut before =
            std::mem::replace(&mut *state, State { has_changed: true, ..State::default() });
        for (row, file, is_marked) in listed {
            let known = before.rows.get(&file.name).and_then(|row| before.files.remove(row));
            let unknown = "it failed before the last start, and has not been tried since";
            let (cause, record) =
                known.map_or((unknown.into(), FailingRecord::Unknown), |it| (it.cause, it.record));
            state.insert(row, Failed { file, cause, record, is_marked });
        }
    }

    pub fn unmarked(&self) -> Vec<i64> {
        let state = self.0.lock();
        state.files.iter().filter(|(_, failed)| !failed.is_marked).map(|(row, _)| *row).collect()
    }

    pub fn marked(&self, rows: &[i64]) {
        let files = &mut self.0.lock().files;
        for row in rows {
            files.entry(*row).and_modify(|it| it.is_marked = true);
        }
    }

    /// The files that the summary names, and whose failing record has not been searched for.
    pub fn to_search(&self) -> Vec<(i64, InboxFile)> {
        let state = self.0.lock();
        let named =
            state.named().into_iter().filter(|(_, it)| it.record == FailingRecord::NotSearched);
        named.map(|(row, failed)| (row, failed.file.clone())).collect()
    }

    pub fn searched(&self, row: i64, record: FailingRecord) {
        self.0.lock().files.entry(row).and_modify(|failed| failed.record = record);
    }

    /// Whether the last summary is out of date, or a mark is missing.
    pub fn has_changed(&self) -> bool {
        self.0.lock().has_changed
    }

    /// `None` if no file is set aside.
    pub fn summary(&self) -> Option<String> {
        let mut state = self.0.lock();
        state.has_changed = state.files.values().any(|failed| !failed.is_marked);
        let named = state.named().into_iter().map(|(_, Failed { file, cause, record, .. })| {
            let name = printable(&file.name);
            match record {
                FailingRecord::At(record) => format!("{name} ({record}): {cause}"),
                _ => format!("{name}: {cause}"),
            }
        });
        let more =
            if state.files.len() > MAX_NAMED { "; and more, which the log names" } else { "" };
        let named = named.collect::<Vec<_>>().join("; ");
        (!named.is_empty()).then(|| format!("cannot load {named}{more}"))
    }
}

impl State {
    fn insert(&mut self, row: i64, failed: Failed) {
        self.rows.insert(failed.file.name.clone(), row);
        self.files.insert(row, failed);
        self.has_changed = true;
    }

    /// The oldest file of each cause, and then the oldest of the rest.
    fn named(&self) -> Vec<(i64, &Failed)> {
        let mut causes = HashSet::new();
        let files = self.files.iter().map(|(row, failed)| (*row, failed));
        let (firsts, rest): (Vec<_>, Vec<_>) = files.partition(|(_, it)| causes.insert(&it.cause));
        firsts.into_iter().chain(rest).take(MAX_NAMED).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(number: i64) -> InboxFile {
        InboxFile { name: format!("{number}.xml"), arrived: Default::default() }
    }

    #[test]
    fn a_rare_cause_is_named_beside_a_common_one() {
        let aside = SetAside::default();
        for row in 1..=6 {
            let cause = if row == 6 { "locked" } else { "denied" };
            aside.add(row, &file(row), cause, FailingRecord::NotSearched);
        }
        aside.searched(1, FailingRecord::At("line 3".into()));
        let named = "1.xml (line 3): denied; 6.xml: locked; 2.xml: denied; 3.xml: denied; and more";
        assert!(aside.summary().unwrap().contains(named));
        assert_eq!(aside.to_search().len(), 3);
    }

    /// The model is each file's cause and mark, by its number. A rebuild gives it another row.
    #[test]
    fn any_sequence_of_changes_agrees_with_a_model() {
        let (aside, mut random) = (SetAside::default(), fastrand::Rng::with_seed(1));
        let (mut model, mut offset) = (BTreeMap::<i64, (&str, bool)>::new(), 0);
        for _ in 0..2000 {
            let number = random.i64(0..4);
            match random.u8(0..6) {
                0..3 => {
                    let cause = ["locked", "denied"][random.usize(0..2)];
                    aside.add(offset + number, &file(number), cause, FailingRecord::Unknown);
                    model.entry(number).or_insert((cause, false)).0 = cause;
                }
                3 => {
                    let removed = aside.remove(&file(number).name).map(|(row, _)| row);
                    assert_eq!(removed, model.remove(&number).map(|_| offset + number));
                }
                4 => {
                    aside.marked(&aside.unmarked());
                    model.values_mut().for_each(|(_, is_marked)| *is_marked = true);
                }
                _ => {
                    offset = random.i64(0..3);
                    model.remove(&number);
                    aside.replace(
                        model.iter().map(|(n, it)| (offset + n, file(*n), it.1)).collect(),
                    );
                }
            }
            let rows = |wanted: fn(bool) -> bool| {
                Vec::from_iter(model.iter().filter(|(_, it)| wanted(it.1)).map(|(n, _)| offset + n))
            };
            let listed = aside.after(i64::MIN, usize::MAX).into_iter().map(|(row, _)| row);
            assert_eq!((listed.collect(), aside.unmarked()), (rows(|_| true), rows(|it| !it)));
            assert_eq!(aside.contains(&file(number).name), model.contains_key(&number));
            let summary = aside.summary().unwrap_or_default();
            assert!(model.iter().all(|(n, it)| summary.contains(&format!("{n}.xml: {}", it.0))));
            assert_eq!(aside.has_changed(), !aside.unmarked().is_empty());
        }
    }
}
