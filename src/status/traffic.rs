//! What is ordinary for this feed at this time of day, learnt from the minutes of earlier days.
//!
//! Sport comes in bursts and sleeps at night, so nothing is unusual that any recent day has seen
//! at about the same hour.

use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::sql::{Counts, MATCH_LENGTH, Minutes};

/// Even a feed that is busy all day may pause this long.
pub(super) const MIN_SILENCE: Duration = Duration::from_mins(10);
/// In a quarter of an hour. Under five pushes a minute, chance alone moves the rate by any factor.
pub(super) const MIN_PUSHES: u64 = 75;
/// Until one day is on record, a feed that has tailed off may be silent for longer than a night.
const FIRST_DAY_SILENCE: Duration = Duration::from_hours(12);
/// However quiet earlier days were, a match in progress has no longer break than this.
const MATCH_SILENCE: Duration = Duration::from_mins(30);
/// A feed of one match's scores has nothing to send at half time, which lasts 15 minutes.
const HALF_TIME_SILENCE: Duration = Duration::from_mins(20);

// In minutes.
const DAY: i64 = 24 * 60;
const QUARTER: i64 = 15;
/// How long after its start a football match's first half ends.
const HALF_TIME: Range<i64> = 45..55;
/// How much earlier or later than on another day a match day may start or end.
const LEEWAY: i64 = 3 * 60;
/// The leeway for a feed that stops while it is busy, which a match day seldom does.
const ABRUPT_LEEWAY: i64 = QUARTER;
/// The norm is the median of this many quarter hours, so that one burst does not move it.
const NORM_QUARTERS: i64 = 8;

/// Pushes in a quarter of an hour.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Rate {
    /// In the last whole 15 minutes.
    pub recent: u64,
    /// The median of the two hours before.
    pub norm: u64,
    /// The extremes of earlier days, at about this time of day.
    pub usual_low: u64,
    pub usual_high: u64,
}

pub(super) fn minute_of(time: Timestamp) -> i64 {
    time.as_second() / 60
}

pub(super) fn total(minutes: &Minutes, range: Range<i64>) -> Counts {
    let mut total = Counts::default();
    minutes.range(range).for_each(|(_, counts)| total.add(counts));
    total
}

/// 1.5 times the longest silence that earlier days had around this time, and less during a match.
pub(super) fn silence_allowed(
    minutes: &Minutes,
    last_push: Option<i64>,
    live_since: Option<i64>,
    now: i64,
) -> Duration {
    let began = last_push.unwrap_or(now).min(now);
    let is_abrupt = total(minutes, began + 1 - QUARTER..began + 1).pushes >= MIN_PUSHES;
    let (leeway, on_first_day) =
        if is_abrupt { (ABRUPT_LEEWAY, MIN_SILENCE) } else { (LEEWAY, FIRST_DAY_SILENCE) };
    let mut longest = None;
    for back in days_on_record(minutes, began - leeway) {
        let (from, to) = (began - back - leeway, now - back + leeway);
        let before = active(minutes, i64::MIN..from).next_back();
        let after = active(minutes, to..i64::MAX).next();
        let pushes = before.into_iter().chain(active(minutes, from..to)).chain(after);
        longest = longest.max(longest_step(pushes));
    }
    let is_playing = |start: i64| Duration::from_mins(began.abs_diff(start)) < MATCH_LENGTH;
    let is_half_time = |start: i64| HALF_TIME.contains(&(began - start));
    match longest.map(|longest| (longest * 3 / 2).max(MIN_SILENCE)) {
        Some(usual) if live_since.is_some_and(is_playing) => usual.min(MATCH_SILENCE),
        Some(usual) => usual,
        None if live_since.is_some_and(is_half_time) => on_first_day.min(HALF_TIME_SILENCE),
        None if live_since.is_some() => MIN_SILENCE,
        None => on_first_day,
    }
}

pub(super) fn rate(minutes: &Minutes, now: i64) -> Option<Rate> {
    // A silence has an alert of its own, and says nothing about the rate.
    let edges = [now - QUARTER].into_iter().chain(active(minutes, now - QUARTER..now)).chain([now]);
    if longest_step(edges)? >= MIN_SILENCE {
        return None;
    }
    let quarter = |end: i64| total(minutes, end - QUARTER..end).pushes;
    let usual: Vec<_> = days_on_record(minutes, now - LEEWAY - QUARTER)
        .flat_map(|back| (now - back - LEEWAY..=now - back + LEEWAY).step_by(QUARTER as usize))
        .map(quarter)
        .collect();
    let mut before: Vec<_> = (1..=NORM_QUARTERS).map(|it| quarter(now - it * QUARTER)).collect();
    before.sort_unstable();
    Some(Rate {
        recent: quarter(now),
        norm: before[before.len() / 2],
        usual_low: *usual.iter().min()?,
        usual_high: *usual.iter().max()?,
    })
}

/// The offsets, in minutes, of the earlier days that have data from the time of day of `from`. The
/// time before the first recorded push is neither quiet nor busy, so it is left out.
fn days_on_record(minutes: &Minutes, from: i64) -> impl Iterator<Item = i64> {
    let first = active(minutes, i64::MIN..from).next().unwrap_or(from);
    (1..=7).map(|days| days * DAY).take_while(move |back| from - back >= first)
}

/// The minutes in which a push came.
fn active(minutes: &Minutes, range: Range<i64>) -> impl DoubleEndedIterator<Item = i64> {
    minutes.range(range).filter(|(_, counts)| counts.pushes > 0).map(|(minute, _)| *minute)
}

fn longest_step(mut minutes: impl Iterator<Item = i64>) -> Option<Duration> {
    let first = minutes.next()?;
    let steps = minutes.scan(first, |before, at| Some(at.abs_diff(std::mem::replace(before, at))));
    steps.max().map(Duration::from_mins)
}
