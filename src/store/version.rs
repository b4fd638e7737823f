//! The order of versions: by `n`, then by `ut`. A missing part sorts lowest.

use std::cmp::Ordering;

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone};

use crate::catalog::{N, UT, Value};
use crate::feed::Record;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Version<'a> {
    pub n: Option<i64>,
    /// In the feed's time zone.
    pub ut: Option<&'a str>,
    /// Seconds from UTC, if `ut` is in an hour that its zone repeats and the feed said which.
    pub utc_offset: Option<i32>,
    /// The provider's `ut` is lost, and only known to be before `ut`.
    pub is_upper_bound: bool,
}

impl<'a> Version<'a> {
    pub fn new(n: Option<&Value>, ut: Option<&'a Value>) -> Self {
        // A customer's column can hold a zero date, or fractions that the feed never sends.
        let ut = ut.and_then(Value::as_text).filter(|time| !time.starts_with("0000"));
        let ut = ut.map(|time| time.get(..19).unwrap_or(time));
        Self { n: n.and_then(Value::as_integer), ut, ..Self::default() }
    }

    pub fn of(record: &'a Record) -> Self {
        let version = Self::new(record.values[N].as_ref(), record.values[UT].as_ref());
        Self { utc_offset: record.utc_offset, ..version }
    }

    /// A version that may be older or newer is equal, so that the order of arrival decides.
    pub fn compare(self, stored: Self, zone: &TimeZone) -> Ordering {
        self.n.cmp(&stored.n).then_with(|| match (self.ut, stored.ut) {
            (Some(ut), Some(bound)) if stored.is_upper_bound => {
                if ut < bound {
                    Ordering::Equal
                } else {
                    Ordering::Greater
                }
            }
            (Some(ut), Some(other)) => match (self.utc_offset, stored.utc_offset) {
                // The clocks go back, so the second pass has the lower offset.
                (Some(own), Some(theirs)) if in_one_repeated_hour(ut, other, zone) => {
                    theirs.cmp(&own).then(ut.cmp(other))
                }
                // Either may be from the second pass.
                _ if ut != other && in_one_repeated_hour(ut, other, zone) => Ordering::Equal,
                _ => ut.cmp(other),
            },
            (ut, other) => ut.cmp(&other),
        })
    }
}

fn in_one_repeated_hour(one: &str, other: &str, zone: &TimeZone) -> bool {
    let is_repeated = |time: &str| {
        time.parse::<DateTime>().is_ok_and(|time| {
            matches!(zone.to_ambiguous_timestamp(time).offset(), AmbiguousOffset::Fold { .. })
        })
    };
    one.get(..10) == other.get(..10) && is_repeated(one) && is_repeated(other)
}

#[cfg(test)]
mod tests {
    use Ordering::*;

    use super::*;

    fn at(ut: &str, hours: Option<i32>) -> Version<'_> {
        let utc_offset = hours.map(|hours| hours * 3600);
        Version { n: Some(1), ut: Some(ut), utc_offset, is_upper_bound: false }
    }

    #[test]
    fn times_in_a_repeated_hour_tie_unless_both_have_an_offset() {
        let zone = TimeZone::get("Europe/Copenhagen").unwrap();
        let (early, late) = ("2026-10-25 02:10:00", "2026-10-25 02:50:00");
        assert_eq!(at(early, None).compare(at(late, None), &zone), Equal);
        assert_eq!(at(late, None).compare(at(early, None), &zone), Equal);
        assert_eq!(at(early, Some(1)).compare(at(late, Some(2)), &zone), Greater);
        assert_eq!(at(late, Some(2)).compare(at(late, Some(1)), &zone), Less);
        assert_eq!(at(early, Some(2)).compare(at(late, Some(2)), &zone), Less);
        assert_eq!(at("2026-10-25 01:59:59", None).compare(at(early, None), &zone), Less);
        assert_eq!(at(early, None).compare(at(late, None), &TimeZone::UTC), Less);
    }

    #[test]
    fn only_a_time_past_an_upper_bound_is_known_to_be_later() {
        let stored = Version { is_upper_bound: true, ..at("2026-03-20 17:00:00", None) };
        let compare = |ut| at(ut, None).compare(stored, &TimeZone::UTC);
        assert_eq!(["2026-03-20 16:59:59", "2026-03-20 17:00:00"].map(compare), [Equal, Greater]);
    }
}
