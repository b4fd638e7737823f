//! A range of arrival times, with both ends included.

use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use serde::Serialize;

use super::Day;

const LAST_NANOSECOND: i32 = 999_999_999;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Period {
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
}

/// A time as an operator writes it. Without a date it is today's.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    date: Option<Date>,
    time: Option<Time>,
    offset: Option<Offset>,
}

#[derive(Debug, thiserror::Error)]
pub enum UnreadableMoment {
    #[error(
        "write it as 2026-03-20, \"2026-03-20 17:00\", 2026-03-20T17:00:00Z, or 17:00 for today"
    )]
    Form,
    #[error(
        "the feed's zone was on {0} then. Give the time in that, in UTC, or with an offset such as +03"
    )]
    Zone(String),
}

impl FromStr for Moment {
    type Err = UnreadableMoment;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        if let Ok(time) = Time::strptime("%H:%M:%S", text).or(Time::strptime("%H:%M", text)) {
            return Ok(Self { date: None, time: Some(time), offset: None });
        }
        let pieces = Pieces::parse(text).map_err(|_| UnreadableMoment::Form)?;
        let offset = pieces.to_numeric_offset();
        if offset.is_none() && pieces.time_zone_annotation().is_some() {
            return Err(UnreadableMoment::Form);
        }
        Ok(Self { date: Some(pieces.date()), time: pieces.time(), offset })
    }
}

impl Moment {
    /// The first and the last instant that it can mean: a date lasts a day, a time a second, and
    /// a time in the hour that a change of clocks repeats happens twice.
    fn bounds(self, zone: &TimeZone) -> (Timestamp, Timestamp) {
        let date = self.date.unwrap_or_else(|| zone.to_datetime(Timestamp::now()).date());
        let (first, last) = match self.time {
            None => (Time::MIN, Time::MAX),
            Some(time) if time.subsec_nanosecond() > 0 => (time, time),
            Some(time) => {
                (time, time.with().subsec_nanosecond(LAST_NANOSECOND).build().unwrap_or(time))
            }
        };
        let zone = self.offset.map_or_else(|| zone.clone(), TimeZone::fixed);
        let instant = |time| zone.to_ambiguous_timestamp(date.to_datetime(time));
        // Timestamps end a day before dates do, on either side.
        let beyond = if date.year() < 0 { Timestamp::MIN } else { Timestamp::MAX };
        (instant(first).compatible().unwrap_or(beyond), instant(last).later().unwrap_or(beyond))
    }
}

/// The first instant that `text` can mean. It may end in a zone as `%Z` prints it: UTC, an offset,
/// or the abbreviation that `zone` had then, which tells the two sides of a repeated hour apart.
pub fn instant(text: &str, zone: &TimeZone) -> Result<Timestamp, UnreadableMoment> {
    let is_zone = |word: &str| word.starts_with(|it: char| it.is_alphabetic() || "+-".contains(it));
    let Some((time, name)) = text.trim().rsplit_once(' ').filter(|(_, last)| is_zone(last)) else {
        return Ok(text.parse::<Moment>()?.bounds(zone).0);
    };
    let moment = time.parse::<Moment>()?;
    if moment.offset.is_some() {
        return Err(UnreadableMoment::Form);
    }
    if name.eq_ignore_ascii_case("UTC") {
        return Ok(moment.bounds(&TimeZone::UTC).0);
    }
    let with_offset = format!("2000-01-01T00:00{name}");
    if let Some(offset) = Pieces::parse(&with_offset).ok().and_then(|it| it.to_numeric_offset()) {
        return Ok(moment.bounds(&TimeZone::fixed(offset)).0);
    }
    let (first, last) = moment.bounds(zone);
    let sides = [first, last].map(|side| zone.to_offset_info(side));
    let named = sides.iter().find(|side| side.abbreviation().eq_ignore_ascii_case(name));
    let named = named.ok_or_else(|| UnreadableMoment::Zone(sides[0].abbreviation().into()))?;
    Ok(moment.bounds(&TimeZone::fixed(named.offset())).0)
}

impl Period {
    /// Plain times are read in `zone`.
    pub fn new(from: Option<Moment>, to: Option<Moment>, zone: &TimeZone) -> Self {
        Self {
            from: from.map(|moment| moment.bounds(zone).0),
            to: to.map(|moment| moment.bounds(zone).1),
        }
    }

    pub fn is_backwards(&self) -> bool {
        self.from.zip(self.to).is_some_and(|(from, to)| from > to)
    }

    pub fn touches(&self, day: Day) -> bool {
        self.overlaps(bounds_of(day))
    }

    /// The folder's day overrides the modification time, which a copy may have reset.
    pub fn holds(&self, day: Day, arrived: Timestamp) -> bool {
        let (first, last) = bounds_of(day);
        let arrived = arrived.clamp(first, last);
        self.overlaps((arrived, arrived))
    }

    /// A file that a wrong clock dated in the future has already arrived, so it counts from now on.
    fn overlaps(&self, (first, last): (Timestamp, Timestamp)) -> bool {
        let first = first.min(Timestamp::now());
        self.from.is_none_or(|from| from <= last) && self.to.is_none_or(|to| first <= to)
    }
}

pub(super) fn bounds_of(day: Day) -> (Timestamp, Timestamp) {
    match day {
        Day::Undated => (Timestamp::MIN, Timestamp::MAX),
        Day::On(date) => {
            Moment { date: Some(date), time: None, offset: None }.bounds(&TimeZone::UTC)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn copenhagen() -> TimeZone {
        TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap()
    }

    fn bounds(text: &str) -> String {
        let (first, last) = text.parse::<Moment>().unwrap().bounds(&copenhagen());
        format!("{first:.1} {last:.1}")
    }

    #[test]
    fn a_moment_covers_all_that_it_can_mean() {
        for (text, expected) in [
            ("2026-03-20", "2026-03-19T23:00:00.0Z 2026-03-20T22:59:59.9Z"),
            ("2026-03-20 17:00", "2026-03-20T16:00:00.0Z 2026-03-20T16:00:00.9Z"),
            ("2026-03-20T17:00:00.5Z", "2026-03-20T17:00:00.5Z 2026-03-20T17:00:00.5Z"),
            ("2026-03-20T17:00:00-05:00", "2026-03-20T22:00:00.0Z 2026-03-20T22:00:00.9Z"),
            ("2026-10-25 02:30", "2026-10-25T00:30:00.0Z 2026-10-25T01:30:00.9Z"),
        ] {
            assert_eq!(bounds(text), expected, "{text}");
        }
    }

    #[test]
    fn an_instant_may_end_in_its_zone() {
        let read = |text| {
            instant(text, &copenhagen()).map_or_else(|it| it.to_string(), |it| it.to_string())
        };
        for (text, expected) in [
            ("2026-03-20 18:00", "2026-03-20T17:00:00Z"),
            (" 2026-03-20 18:00 CET ", "2026-03-20T17:00:00Z"),
            ("2026-03-20 18:00 utc", "2026-03-20T18:00:00Z"),
            ("2026-03-20 18:00 +03", "2026-03-20T15:00:00Z"),
            ("2026-03-20 18:00 -0330", "2026-03-20T21:30:00Z"),
            ("2026-10-25 02:30 CEST", "2026-10-25T00:30:00Z"),
            ("2026-10-25 02:30 CET", "2026-10-25T01:30:00Z"),
            ("2026-03-20 18:00 EST", "the feed's zone was on CET then"),
            ("2026-07-01 18:00 CET", "the feed's zone was on CEST then"),
            ("2026-03-20T18:00+01 UTC", "write it as"),
            ("last night", "write it as"),
        ] {
            assert!(read(text).starts_with(expected), "{text}: {}", read(text));
        }
    }

    #[test]
    fn a_time_alone_is_todays_and_for_ever_is_no_error() {
        let moment = |text: &str| text.parse().ok();
        let period = Period::new(moment("00:00"), moment("9999-12-31"), &copenhagen());
        let hours = Timestamp::now().duration_since(period.from.unwrap()).as_hours();
        assert!((0..=25).contains(&hours), "{period:?}");
        assert_eq!(period.to, Some(Timestamp::MAX));
    }

    #[test]
    fn a_file_dated_in_the_future_is_in_every_period_that_reaches_the_present() {
        let hours = |hours| Timestamp::now() + jiff::SignedDuration::from_hours(hours);
        let (arrived, day) = (hours(48), Day::On(Offset::UTC.to_datetime(hours(48)).date()));
        let included = [(-2, -1), (-1, 1), (47, 49), (100, 101)].map(|(from, to)| {
            let period = Period { from: Some(hours(from)), to: Some(hours(to)) };
            period.touches(day) && period.holds(day, arrived)
        });
        assert_eq!(included, [false, true, true, false]);
    }

    #[test]
    fn what_is_ambiguous_is_refused() {
        for text in ["03/04/2026", "2026", "2026-02-30", "2026-03-20T17:00[Asia/Tokyo]", ""] {
            assert!(text.parse::<Moment>().is_err(), "{text}");
        }
    }
}
