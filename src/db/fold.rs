//! The version rule, as a pure function from a stored row and its records to the writes needed.
//!
//! - A record is written unless the stored `(n, ut)` is greater. A missing part sorts lowest.
//! - Records are folded over the stored row in arrival order. Merging them first would carry an
//!   outdated record's attributes past the rule.
//! - An absent attribute leaves the stored value, and an identical record writes nothing.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use crate::catalog::{N, Table, UT, Value};
use crate::feed::Record;

/// Versions that tie were sent moments apart, so a replay need only remember this many (twice).
const REMEMBERED_VERSIONS: usize = 200_000;

/// A row's values by column. `None` is a value that is not known, or not to be written.
pub(super) type Cells<'a> = Vec<Option<&'a Value>>;

/// Who wins when a record has the stored version but other values.
#[derive(Debug, Default)]
pub enum Ties {
    /// The record: it arrived later.
    #[default]
    Win,
    /// The stored row, since the record is replayed or retried; unless this same replay wrote it.
    Lose(OwnVersions),
}

#[derive(Debug, Default)]
pub struct OwnVersions {
    hasher: RandomState,
    recent: HashSet<u64>,
    older: HashSet<u64>,
}

#[derive(Debug, PartialEq)]
pub(super) struct RowWrite<'a> {
    pub id: i64,
    pub exists: bool,
    pub cells: Cells<'a>,
    /// The position, among all records given, of the last one that went into this write.
    pub arrival: usize,
}

type Version<'a> = (Option<i64>, Option<&'a str>);

impl Ties {
    pub fn lose() -> Self {
        Self::Lose(OwnVersions::default())
    }

    fn record_wins(&self, row: (&str, i64, Version)) -> bool {
        let Self::Lose(own) = self else { return true };
        let key = own.hasher.hash_one(row);
        own.recent.contains(&key) || own.older.contains(&key)
    }

    fn remember(&mut self, row: (&str, i64, Version)) {
        let Self::Lose(own) = self else { return };
        if own.recent.len() >= REMEMBERED_VERSIONS {
            own.older = std::mem::take(&mut own.recent);
        }
        own.recent.insert(own.hasher.hash_one(row));
    }
}

pub(super) fn version<'a>(n: Option<&Value>, ut: Option<&'a Value>) -> Version<'a> {
    // A customer's column can hold a zero date, or fractions of a second that the feed never sends.
    let ut = ut.and_then(Value::as_text).filter(|time| !time.starts_with("0000"));
    (n.and_then(Value::as_integer), ut.map(|time| time.get(..19).unwrap_or(time)))
}

pub(super) fn version_of(record: &Record) -> Version<'_> {
    version(record.values[N].as_ref(), record.values[UT].as_ref())
}

/// Folds one row's `records` over `stored`, which holds at least its `n` and `ut`, and all its
/// values if a record ties with it. Adds one write for each version, or one for all if `merge`.
pub(super) fn fold<'a>(
    table: &'a Table,
    stored: Option<Cells<'a>>,
    records: &[(usize, &'a Record)],
    (ties, merge): (&mut Ties, bool),
    writes: &mut Vec<RowWrite<'a>>,
) {
    let (mut row, earlier_rows) = (stored, writes.len());
    for &(arrival, record) in records {
        let sent = record.values.iter().zip(&table.columns);
        let mut cells: Cells = sent
            .map(|(value, column)| match value {
                Some(Value::Null) => Some(&column.fallback),
                value => value.as_ref(),
            })
            .collect();
        if let Some(row) = &row {
            let current = version(row[N], row[UT]);
            let differs = || cells.iter().zip(row).any(|(new, old)| new.is_some() && new != old);
            match version_of(record).cmp(&current) {
                Ordering::Greater => {}
                Ordering::Equal
                    if differs() && ties.record_wins((&table.name, record.id, current)) => {}
                _ => continue,
            }
            // Left out of an update, the kit's `ut` would jump to the current time.
            cells[UT] = cells[UT].or(row[UT]);
        }
        let exists = row.is_some();
        let row = row.get_or_insert_with(|| vec![None; cells.len()]);
        overlay(row, &cells);
        ties.remember((&table.name, record.id, version(row[N], row[UT])));
        match writes[earlier_rows..].last_mut().filter(|_| merge) {
            Some(merged) => overlay(&mut merged.cells, &cells),
            None => writes.push(RowWrite { id: record.id, exists, cells, arrival }),
        }
    }
}

fn overlay<'a>(under: &mut Cells<'a>, over: &Cells<'a>) {
    for (old, new) in under.iter_mut().zip(over) {
        *old = new.or(*old);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::DeclaredType;

    /// A row as `n, ut, a, b`, where `-` is absent.
    fn values(text: &str) -> Vec<Option<Value>> {
        let cell = |at, part: &str| match (at, part) {
            (_, "-") => None,
            (0, number) => Some(Value::Integer(number.parse().unwrap())),
            (_, text) => Some(Value::Text(text.into())),
        };
        let mut cells: Vec<_> = text.split(' ').enumerate().map(|(at, it)| cell(at, it)).collect();
        cells.insert(0, Some(Value::Integer(1)));
        cells.insert(3, None);
        cells
    }

    fn writes(stored: Option<&str>, sent: &[&str], mut ties: Ties, merge: bool) -> Vec<String> {
        let table = Table::new("t", ["a", "b"].map(|name| DeclaredType::Text.column(name)));
        let record =
            |text: &&str| Record { table: 0, id: 1, line: 1, ordinal: 0, values: values(text) };
        let (stored, records) = (stored.map(values), sent.iter().map(record).collect::<Vec<_>>());
        let stored = stored.as_ref().map(|row| row.iter().map(Option::as_ref).collect());
        let mut writes = Vec::new();
        let records: Vec<_> = records.iter().enumerate().collect();
        fold(&table, stored, &records, (&mut ties, merge), &mut writes);
        let shown = |cell: Option<&Value>| cell.map_or("-".into(), Value::to_string);
        writes.iter().map(|write| [1, 2, 4, 5].map(|at| shown(write.cells[at])).join(" ")).collect()
    }

    #[test]
    fn an_outdated_record_lends_no_attribute_to_a_newer_one() {
        assert_eq!(
            writes(Some("5 t1 x y"), &["4 t9 old old", "6 t0 new -"], Ties::Win, true),
            ["6 t0 new -"]
        );
    }

    #[test]
    fn versions_are_merged_only_when_allowed() {
        let sent = ["1 t1 x y", "1 t1 x y", "2 - z -"];
        assert_eq!(writes(None, &sent, Ties::Win, true), ["2 t1 z y"]);
        assert_eq!(writes(None, &sent, Ties::Win, false), ["1 t1 x y", "2 t1 z -"]);
    }

    #[test]
    fn a_missing_version_sorts_lowest() {
        assert!(writes(Some("0 t1 x y"), &["- t9 z z", "0 - z z"], Ties::Win, true).is_empty());
    }

    #[test]
    fn a_tie_goes_to_the_later_arrival_but_not_to_a_replay() {
        assert_eq!(writes(Some("1 t1 x y"), &["1 t1 X -"], Ties::Win, true), ["1 t1 X -"]);
        assert!(writes(Some("1 t1 x y"), &["1 t1 x -"], Ties::Win, true).is_empty());
        assert!(writes(Some("1 t1 x y"), &["1 t1 X -"], Ties::lose(), true).is_empty());
    }

    #[test]
    fn a_replay_settles_its_own_ties_as_the_live_feed_did() {
        assert_eq!(writes(None, &["1 t1 x y", "1 t1 X -"], Ties::lose(), true), ["1 t1 X y"]);
    }
}
