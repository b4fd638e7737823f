//! The version rule: of a row's records, the greatest `(n, ut, arrival)` wins, by every route.

use std::cmp::Ordering;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Version;
use crate::feed::Record;
use crate::spool::clock::MAX_SKEW;

/// Puts skipped records after all others of their origin, which has fewer records than this.
const SKIPPED_ORDINALS: i64 = 1 << 40;

/// A record's place among all records: by its file's arrival, and then within the file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// In microseconds since 1970.
    pub arrival: i64,
    pub ordinal: i64,
}

impl Position {
    pub fn of(record: &Record) -> Self {
        let first = if record.arrival.is_skipped { SKIPPED_ORDINALS } else { 0 };
        Self { arrival: record.arrival.microsecond, ordinal: first + record.ordinal as i64 }
    }
}

/// How a record compares with its row.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outcome {
    Older,
    /// It has the row's version, and came no later than the record that last carried that.
    LosesTie,
    /// It has the row's version, and the row is to remember this position.
    WinsTie(Position),
    Newer,
}

#[derive(Debug, Clone)]
pub struct Rule {
    zone: TimeZone,
    /// Of a row that the kit or an earlier release wrote.
    assumed: Position,
    /// An arrival after this comes from a wrong clock.
    horizon: i64,
    /// A record also wins against itself, and against a row whose arrival is only assumed.
    overwrites: bool,
}

impl Rule {
    pub fn new(zone: &TimeZone, assumed_arrival: i64, overwrites: bool) -> Self {
        Self {
            zone: zone.clone(),
            assumed: Position { arrival: assumed_arrival, ordinal: i64::MAX },
            horizon: (Timestamp::now() + MAX_SKEW).as_microsecond(),
            overwrites,
        }
    }

    /// `carried` is the position of the record that last carried the row's `version`, if known.
    pub fn compare(&self, record: &Record, version: Version, carried: Option<Position>) -> Outcome {
        let mut sent = Version::of(record);
        if carried == Some(Position::of(record)) {
            // The row has kept the parts that its record lacked.
            (sent.n, sent.ut) = (sent.n.or(version.n), sent.ut.or(version.ut));
        }
        match sent.compare(version, &self.zone) {
            Ordering::Less => Outcome::Older,
            Ordering::Greater => Outcome::Newer,
            Ordering::Equal => self.break_tie(record, carried),
        }
    }

    fn break_tie(&self, record: &Record, carried: Option<Position>) -> Outcome {
        let (own, other) = (Position::of(record), carried.unwrap_or(self.assumed));
        if own > other || self.overwrites && carried.is_none_or(|carried| carried == own) {
            Outcome::WinsTie(own)
        } else if own < other && record.arrival.is_new && other.arrival > self.horizon {
            Outcome::WinsTie(Position { arrival: other.arrival + 1, ..own })
        } else {
            Outcome::LosesTie
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::feed::Arrival;

    fn tie(rule: &Rule, arrival: Arrival, carried: Option<(i64, i64)>) -> Option<i64> {
        let (values, utc_offset) = (vec![None; 4], None);
        let record = Record { table: 0, id: 1, line: 1, ordinal: 5, values, utc_offset, arrival };
        let carried = carried.map(|(arrival, ordinal)| Position { arrival, ordinal });
        match rule.compare(&record, Version::default(), carried) {
            Outcome::WinsTie(position) => Some(position.arrival),
            _ => None,
        }
    }

    #[test]
    fn a_tie_goes_to_the_later_record_and_only_an_overwrite_writes_the_same_again() {
        let arrival = Arrival { microsecond: 20, ..Arrival::default() };
        let rows =
            [Some((19, 9)), Some((20, 4)), Some((20, 5)), Some((20, 6)), Some((21, 0)), None];
        let wins = |overwrites, arrival| {
            let rule = Rule::new(&TimeZone::UTC, 30, overwrites);
            rows.map(|row| u8::from(tie(&rule, arrival, row).is_some()))
        };
        assert_eq!(wins(false, arrival), [1, 1, 0, 0, 0, 0]);
        assert_eq!(wins(true, arrival), [1, 1, 1, 0, 0, 1]);
        assert_eq!(wins(false, Arrival { is_skipped: true, ..arrival }), [1, 1, 1, 1, 0, 0]);
    }

    #[test]
    fn only_a_new_file_follows_an_arrival_in_the_future() {
        let (rule, now) = (Rule::new(&TimeZone::UTC, 0, false), Timestamp::now().as_microsecond());
        let new = Arrival { microsecond: now, is_new: true, ..Arrival::default() };
        let [soon, far] = [30, 90].map(|seconds| now + seconds * 1_000_000);
        assert_eq!(tie(&rule, new, Some((far, 0))), Some(far + 1));
        assert_eq!(tie(&rule, new, Some((soon, 0))), None);
        assert_eq!(tie(&rule, Arrival { is_new: false, ..new }, Some((far, 0))), None);
    }
}
