//! Compares archived records with their rows, under the version rule. It takes no lock.
//!
//! An archived file has been committed, so its row is at least as new. A record that would still
//! win is therefore a real difference, whatever the live feed does meanwhile.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::differences::{Difference, Differences, Kind};
use crate::catalog::{Table, UT};
use crate::db::{Connection, DbError};
use crate::feed::Record;
use crate::store::arrivals::Arrivals;
use crate::store::{Outcome, Position, Rule, Stored, Version, cells_of};

/// What the differences are wanted for.
#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// The rows that a replay would change.
    Replay,
    /// Those that `replay --overwrite` would.
    Overwrite,
    /// Those that are known to be wrong.
    Verify,
}

pub struct Comparison {
    pub differences: Differences,
    /// How many rows were compared with the record that wrote them.
    pub verified: u64,
    /// Arrivals that several files have, as when an archived file was put into the inbox again.
    /// Any of them may have written a row.
    pub(super) shared_arrivals: HashSet<i64>,
    pub(super) goal: Goal,
    existing_only: bool,
    arrivals: Arrivals,
    rule: Rule,
    zone: TimeZone,
}

/// A record, and the name of its file.
pub(super) type Sent<'a> = (&'a Record, &'a str);

impl Comparison {
    pub(super) async fn start(
        connection: &mut Connection,
        goal: Goal,
        existing_only: bool,
        zone: &TimeZone,
    ) -> Result<Self, DbError> {
        let arrivals = Arrivals::read(connection).await?;
        let assumed = arrivals.assumed.unwrap_or_else(|| Timestamp::now().as_microsecond());
        Ok(Self {
            differences: Differences::open().await?,
            verified: 0,
            shared_arrivals: HashSet::new(),
            goal,
            existing_only: existing_only || goal == Goal::Overwrite,
            arrivals,
            rule: Rule::new(zone, assumed, goal == Goal::Overwrite),
            zone: zone.clone(),
        })
    }

    /// Takes records of one table, which is `None` if the database lacks it.
    pub(super) async fn add(
        &mut self,
        connection: &mut Connection,
        table: Option<&Table>,
        records: &[Sent<'_>],
    ) -> Result<(), DbError> {
        let ids = Vec::from_iter(BTreeSet::from_iter(records.iter().map(|(record, _)| record.id)));
        let stored = match table {
            Some(table) => self.arrivals.read_rows(connection, table, &ids).await?,
            None => HashMap::new(),
        };
        let columns = |record: &Record| match table.zip(stored.get(&record.id)) {
            Some((table, row)) => self.differing(table, record, row),
            None => Vec::new(),
        };
        let (mut due, mut verified) = (Vec::new(), 0);
        for &(record, file) in records {
            let row = stored.get(&record.id);
            let Some(kind) = self.kind_of(record, row) else { continue };
            let is_shared = self.shared_arrivals.contains(&record.arrival.microsecond);
            if wrote(record, row) && !is_shared && columns(record).is_empty() {
                verified += 1;
            } else {
                due.push((record, file, kind, wrote(record, row)));
            }
        }
        let Some((first, ..)) = due.first() else {
            self.verified += verified;
            return Ok(());
        };
        let ids = Vec::from_iter(due.iter().map(|(record, ..)| record.id));
        let mut found = self.differences.of_rows(first.table, &ids).await?;
        for (record, file, kind, is_writer) in due {
            let new =
                Difference { kind, record: record.clone(), file: file.into(), columns: vec![] };
            let known = found.remove(&record.id);
            let is_counted =
                known.as_ref().is_some_and(|it| Position::of(&it.record) == Position::of(record));
            verified += u64::from(is_writer && !is_counted);
            let row = table.zip(stored.get(&record.id));
            found.insert(record.id, self.greater(known, new, row));
        }
        self.verified += verified;
        self.differences.put(found.into_values()).await
    }

    /// What it means if the row lacks the record's values. `None` if it means nothing.
    fn kind_of(&self, record: &Record, row: Option<&Stored>) -> Option<Kind> {
        let Some(stored) = row else { return (!self.existing_only).then_some(Kind::Missing) };
        let is_checked = wrote(record, row) && self.goal != Goal::Replay;
        match self.rule.compare(record, stored.version(), stored.carried) {
            Outcome::Older if is_checked => Some(Kind::Raised),
            Outcome::LosesTie | Outcome::WinsTie(_) if is_checked => Some(Kind::Edited),
            Outcome::Newer | Outcome::WinsTie(_) => Some(Kind::Older),
            Outcome::Older | Outcome::LosesTie => None,
        }
    }

    fn differing(&self, table: &Table, record: &Record, row: &Stored) -> Vec<usize> {
        let (sent, stored) = (cells_of(table, record), row.cells(table.columns.len()));
        let is_ut_lost = row.version().is_upper_bound
            && self.rule.compare(record, row.version(), row.carried) != Outcome::Newer;
        let differs = |at: &usize| match (sent[*at], stored[*at]) {
            _ if *at == UT && is_ut_lost => false,
            (Some(sent), Some(stored)) => !table.columns[*at].reads_back(sent, stored),
            _ => false,
        };
        (0..sent.len()).filter(differs).collect()
    }

    /// The record that wins, with the other's values where it has none.
    fn greater(
        &self,
        known: Option<Difference>,
        new: Difference,
        row: Option<(&Table, &Stored)>,
    ) -> Difference {
        let compared = |mut found: Difference| {
            found.columns =
                row.map_or(vec![], |(table, row)| self.differing(table, &found.record, row));
            found
        };
        let Some(known) = known else { return compared(new) };
        let by_version = Version::of(&new.record).compare(Version::of(&known.record), &self.zone);
        let order = by_version.then(Position::of(&new.record).cmp(&Position::of(&known.record)));
        if order.is_eq() {
            return if known.is_real() { compared(new) } else { known };
        }
        let (mut winner, loser) = if order.is_gt() { (new, known) } else { (known, new) };
        for (value, earlier) in winner.record.values.iter_mut().zip(loser.record.values) {
            *value = value.take().or(earlier);
        }
        compared(winner)
    }
}

fn wrote(record: &Record, row: Option<&Stored>) -> bool {
    row.is_some_and(|row| row.carried == Some(Position::of(record)))
}
