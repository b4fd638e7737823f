//! A pure function from a stored row and its records to the writes that the version rule needs.
//!
//! - Records are folded over the stored row in arrival order. Merging them first would carry an
//!   outdated record's attributes past the rule.
//! - An absent attribute leaves the stored value, and an identical record writes nothing.

use super::frozen::Refusal;
use super::sent_versions::SentUt;
use super::{Outcome, Position, Rule, Version};
use crate::catalog::{N, Table, UT, Value};
use crate::db::Row;
use crate::feed::Record;

/// A row's values by column. `None` is a value that is not known, or not to be written.
pub(super) type Cells<'a> = Vec<Option<&'a Value>>;

pub struct Stored {
    /// At least `n` and `ut`, and all values if a record ties with it.
    pub row: Row,
    pub(super) sent_ut: Option<SentUt>,
    /// The record that last carried its version. Needed only for a tie.
    pub carried: Option<Position>,
}

/// A row in which a record won.
pub(super) struct Won<'a> {
    pub id: i64,
    pub version: Version<'a>,
    pub position: Position,
    /// Its records were identical to it, and so nothing is written.
    pub is_repeat: bool,
}

#[derive(Debug, PartialEq)]
pub(super) struct RowWrite<'a> {
    pub id: i64,
    pub exists: bool,
    pub cells: Cells<'a>,
    /// The index, among all records given, of the first one that went into this write.
    pub index: usize,
}

/// What the records of one table come to.
pub(super) struct Fold<'a> {
    table: &'a Table,
    rule: &'a Rule,
    pub writes: Vec<RowWrite<'a>>,
    /// The records that changed their row, each by its index among all records given.
    pub applied: Vec<usize>,
    pub won: Vec<Won<'a>>,
    /// The records that are older than their row.
    pub outdated: Vec<&'a Record>,
    pub refusals: Vec<Refusal<'a>>,
}

impl Stored {
    pub fn new(row: Row) -> Self {
        Self { row, sent_ut: None, carried: None }
    }

    pub fn version(&self) -> Version<'_> {
        let n = Some(self.row.value(N));
        match &self.sent_ut {
            None => Version::new(n, Some(self.row.value(UT))),
            Some(SentUt { ut, utc_offset, is_upper_bound }) => Version {
                utc_offset: *utc_offset,
                is_upper_bound: *is_upper_bound,
                ..Version::new(n, Some(ut))
            },
        }
    }

    pub fn cells(&self, width: usize) -> Cells<'_> {
        let mut cells: Cells = (0..width).map(|at| self.row.0.get(at)).collect();
        if let Some(sent) = self.sent_ut.as_ref().filter(|sent| !sent.is_upper_bound) {
            cells[UT] = Some(&sent.ut);
        }
        cells
    }
}

impl<'a> Fold<'a> {
    pub fn new(table: &'a Table, rule: &'a Rule) -> Self {
        let (writes, applied, won, outdated, refusals) = Default::default();
        Self { table, rule, writes, applied, won, outdated, refusals }
    }

    /// Folds one row's `records` over `stored`. Its versions become one write, unless the table
    /// must see each.
    pub fn add_row(&mut self, stored: Option<&'a Stored>, records: &[(usize, &'a Record)]) {
        let (table, id, earlier_rows) = (self.table, records[0].1.id, self.writes.len());
        let merges = !(table.needs_every_version || table.rules_out_upserts);
        let mut row = stored.map(|stored| stored.cells(table.columns.len()));
        let mut current = stored.map(Stored::version).unwrap_or_default();
        let (mut carried, mut has_won) = (stored.and_then(|it| it.carried), false);
        for &(index, record) in records {
            let (mut cells, sent) = (cells_of(table, record), Version::of(record));
            let outcome = row.as_ref().map(|_| self.rule.compare(record, current, carried));
            carried = Some(match outcome.unwrap_or(Outcome::Newer) {
                Outcome::Older => {
                    self.outdated.push(record);
                    self.refusals.extend(Refusal::of(id, sent, current));
                    continue;
                }
                Outcome::LosesTie => continue,
                Outcome::WinsTie(position) => position,
                Outcome::Newer => Position::of(record),
            });
            has_won = true;
            if let Some(row) = &row {
                let is_same =
                    || cells.iter().zip(row).all(|(new, old)| new.is_none() || new == old);
                if outcome != Some(Outcome::Newer) && is_same() {
                    continue;
                }
                // Left out of an update, the kit's `ut` would jump to the current time.
                cells[UT] = cells[UT].or(row[UT]);
            }
            let exists = row.is_some();
            let row = row.get_or_insert_with(|| vec![None; cells.len()]);
            overlay(row, &cells);
            self.applied.push(index);
            current = Version { utc_offset: sent.utc_offset, ..Version::new(row[N], row[UT]) };
            match self.writes[earlier_rows..].last_mut().filter(|_| merges) {
                Some(merged) => overlay(&mut merged.cells, &cells),
                None => self.writes.push(RowWrite { id, exists, cells, index }),
            }
        }
        if let Some(position) = carried.filter(|_| has_won) {
            let is_repeat = self.writes.len() == earlier_rows;
            self.won.push(Won { id, version: current, position, is_repeat });
        }
    }
}

/// The record's values, with what stands in for NULL in a NOT NULL column.
pub fn cells_of<'a>(table: &'a Table, record: &'a Record) -> Cells<'a> {
    let sent = record.values.iter().zip(&table.columns);
    sent.map(|(value, column)| Some(column.stored(value.as_ref()?))).collect()
}

fn overlay<'a>(under: &mut Cells<'a>, over: &Cells<'a>) {
    for (old, new) in under.iter_mut().zip(over) {
        *old = new.or(*old);
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;
    use crate::catalog::DeclaredType;
    use crate::feed::Arrival;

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

    fn writes(stored: Option<&str>, sent: &[&str], loses_tie: bool, merge: bool) -> Vec<String> {
        let table = Table::new("t", ["a", "b"].map(|name| DeclaredType::Text.column(name)));
        let table = Table { needs_every_version: !merge, ..table };
        let record = |(ordinal, text): (u64, &&str)| Record {
            table: 0,
            id: 1,
            line: 1,
            ordinal,
            arrival: Arrival { microsecond: 1, ..Arrival::default() },
            values: values(text),
            utc_offset: None,
        };
        let records: Vec<_> = (0..).zip(sent).map(record).collect();
        let row = |text| Row(values(text).into_iter().map(Option::unwrap_or_default).collect());
        let stored = stored.map(|text| Stored::new(row(text)));
        let rule = Rule::new(&TimeZone::UTC, if loses_tie { 0 } else { 2 }, false);
        let mut fold = Fold::new(&table, &rule);
        fold.add_row(stored.as_ref(), &records.iter().enumerate().collect::<Vec<_>>());
        let writes = fold.writes;
        let shown = |cell: Option<&Value>| cell.map_or("-".into(), Value::to_string);
        writes.iter().map(|write| [1, 2, 4, 5].map(|at| shown(write.cells[at])).join(" ")).collect()
    }

    #[test]
    fn an_outdated_record_lends_no_attribute_to_a_newer_one() {
        assert_eq!(
            writes(Some("5 t1 x y"), &["4 t9 old old", "6 t0 new -"], true, true),
            ["6 t0 new -"]
        );
    }

    #[test]
    fn versions_are_merged_only_when_allowed() {
        let sent = ["1 t1 x y", "1 t1 x y", "2 - z -"];
        assert_eq!(writes(None, &sent, true, true), ["2 t1 z y"]);
        assert_eq!(writes(None, &sent, true, false), ["1 t1 x y", "2 t1 z -"]);
    }

    #[test]
    fn a_missing_version_sorts_lowest() {
        assert!(writes(Some("0 t1 x y"), &["- t9 z z", "0 - z z"], true, true).is_empty());
    }

    #[test]
    fn a_tie_goes_to_the_later_arrival() {
        assert_eq!(writes(Some("1 t1 x y"), &["1 t1 X -"], true, true), ["1 t1 X -"]);
        assert!(writes(Some("1 t1 x y"), &["1 t1 x -"], true, true).is_empty());
        assert!(writes(Some("1 t1 x y"), &["1 t1 X -"], false, true).is_empty());
    }

    #[test]
    fn the_later_record_of_a_file_wins() {
        assert_eq!(writes(None, &["1 t1 x y", "1 t1 X -"], false, true), ["1 t1 X y"]);
    }
}
