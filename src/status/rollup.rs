//! Pushes, records, errors and lag by the minute, over all nodes.
//!
//! A process's own minutes always come from its memory, and everyone else's from the database.
//! So nothing is counted twice, and an outage hides only what the others did meanwhile.
//! The minutes that are not written yet pass to the next process through the persisted state.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::model::Feed;
use super::sql::{self, Counts, MINUTES_KEPT, Minutes};
use super::traffic::{self, minute_of};
use crate::app::App;
use crate::db::{Connection, DbError};
use crate::metrics::Metrics;

/// Old minutes change only when a node catches up after an outage, so they are seldom read.
const FULL_READ_INTERVAL: Duration = Duration::from_secs(120);
/// These minutes are read every time, because the current rate is computed from them.
const RECENT_MINUTES: i64 = 20;
/// Keeps a statement near 50 KB, however long the outage was.
const MINUTES_PER_WRITE: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Span {
    /// 60 points of a minute.
    Hour,
    /// 96 points of a quarter of an hour.
    Day,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Point {
    /// The start of the interval.
    pub at: Timestamp,
    pub seconds: u64,
    pub pushes: u64,
    pub records: u64,
    /// Files sent to `Error/`, and records skipped.
    pub errors: u64,
    /// The longest that a file took from arrival to commit.
    pub lag_seconds: f64,
    /// The database has not been read since the start, so earlier traffic is missing.
    pub partial: bool,
}

/// A process's totals, from the oldest minute that the database lacks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unwritten {
    process: i64,
    minutes: Minutes,
}

pub struct Rollup {
    /// Tells this process's rows from those of other nodes and earlier starts.
    process: i64,
    /// Rows of `process` before this minute are an earlier start's, and are not in memory.
    own_since: i64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The counters when they were last sampled.
    sampled: Counts,
    own: Minutes,
    unwritten: BTreeSet<i64>,
    /// The sum of `own` and the other processes' minutes.
    all: Minutes,
    all_read: Option<Instant>,
}

fn points(minutes: &Minutes, span: Span, now: i64, partial: bool) -> Vec<Point> {
    let (count, width) = match span {
        Span::Hour => (60, 1),
        Span::Day => (96, 15),
    };
    let starts = (0..count).rev().map(|back| (now / width - back) * width);
    let points = starts.map(|start| {
        let counts = traffic::total(minutes, start..start + width);
        Point {
            at: Timestamp::from_second(start * 60).unwrap_or_default(),
            seconds: width.unsigned_abs() * 60,
            pushes: counts.pushes,
            records: counts.records,
            errors: counts.errors,
            lag_seconds: counts.worst_lag_ms as f64 / 1000.0,
            partial,
        }
    });
    points.collect()
}

impl Rollup {
    /// Goes on under the earlier process's number, so that writing a minute twice counts it once.
    pub(super) fn new(earlier: Option<Unwritten>) -> Self {
        let Unwritten { process, minutes } =
            earlier.unwrap_or(Unwritten { process: fastrand::i64(1..), minutes: Minutes::new() });
        let own_since = minutes.keys().next().copied().unwrap_or(0);
        let unwritten = minutes.keys().copied().collect();
        let state = State { unwritten, own: minutes.clone(), all: minutes, ..State::default() };
        Self { process, own_since, state: state.into() }
    }

    pub(super) fn unwritten(&self) -> Option<Unwritten> {
        let State { unwritten, own, .. } = &*self.state.lock();
        let minutes = own.range(unwritten.first()?..).map(|(at, counts)| (*at, *counts));
        Some(Unwritten { process: self.process, minutes: minutes.collect() })
    }

    /// Adds what was counted since the last sample to the current minute.
    pub(super) fn sample(&self, metrics: &Metrics) {
        let state = &mut *self.state.lock();
        let counted = Counts {
            pushes: metrics.pushes.get(),
            records: metrics.records_read.get(),
            errors: metrics.files_failed.get() + metrics.records_skipped.get(),
            worst_lag_ms: 0,
        };
        let before = std::mem::replace(&mut state.sampled, counted);
        let new = Counts {
            pushes: counted.pushes - before.pushes,
            records: counted.records - before.records,
            errors: counted.errors - before.errors,
            worst_lag_ms: metrics.lag.take_worst_ms(),
        };
        if new == Counts::default() {
            return;
        }
        let now = minute_of(Timestamp::now());
        for minutes in [&mut state.own, &mut state.all] {
            minutes.entry(now).or_default().add(&new);
            *minutes = minutes.split_off(&(now - MINUTES_KEPT));
        }
        state.unwritten.insert(now);
        state.unwritten = state.unwritten.split_off(&(now - MINUTES_KEPT));
    }

    pub fn series(&self, metrics: &Metrics, span: Span) -> Vec<Point> {
        self.sample(metrics);
        let state = self.state.lock();
        points(&state.all, span, minute_of(Timestamp::now()), state.all_read.is_none())
    }

    pub fn describe_feed(&self, app: &App, now: Timestamp, feed: &mut Feed) {
        self.sample(&app.metrics);
        let (State { all: minutes, all_read, .. }, now) = (&*self.state.lock(), minute_of(now));
        let [last_push, live] = [feed.last_push_at, feed.live_since].map(|at| at.map(minute_of));
        let learnt = || traffic::silence_allowed(minutes, last_push, live, now);
        feed.silent_after_seconds = app.config.alerts.silent_after.unwrap_or_else(learnt).as_secs();
        feed.pushes_last_hour = all_read.map(|_| traffic::total(minutes, now - 59..now + 1).pushes);
        feed.rate = traffic::rate(minutes, now);
    }

    pub async fn read_others(&self, connection: &mut Connection) -> Result<(), DbError> {
        let reads_all =
            self.state.lock().all_read.is_none_or(|at| at.elapsed() > FULL_READ_INTERVAL);
        let back = if reads_all { MINUTES_KEPT } else { RECENT_MINUTES };
        let first = minute_of(Timestamp::now()) - back;
        let mut read =
            sql::minutes_of_others(connection, (self.process, self.own_since), first).await?;
        let state = &mut *self.state.lock();
        for (minute, own) in state.own.range(first..) {
            read.entry(*minute).or_default().add(own);
        }
        if reads_all {
            (state.all, state.all_read) = (read, Some(Instant::now()));
        } else {
            state.all.split_off(&first);
            state.all.extend(read);
        }
        Ok(())
    }

    pub(super) fn has_unwritten(&self) -> bool {
        !self.state.lock().unwritten.is_empty()
    }

    /// Writes the oldest of the minutes that the database lacks.
    pub(super) async fn write(
        &self,
        connection: &mut Connection,
        last_push: Option<Timestamp>,
    ) -> Result<(), DbError> {
        let minutes: Vec<_> = {
            let State { unwritten, own, .. } = &*self.state.lock();
            let counts = unwritten.iter().filter_map(|at| Some((*at, *own.get(at)?)));
            counts.take(MINUTES_PER_WRITE).collect()
        };
        if minutes.is_empty() {
            return Ok(());
        }
        sql::store_minutes(connection, self.process, &minutes, last_push).await?;
        let State { unwritten, own, .. } = &mut *self.state.lock();
        for (minute, _) in minutes.iter().filter(|(at, written)| own.get(at) == Some(written)) {
            unwritten.remove(minute);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_series_has_a_point_for_every_interval_up_to_now() {
        let counts = |pushes, worst_lag_ms| Counts { pushes, worst_lag_ms, ..Counts::default() };
        let minutes =
            Minutes::from([(100, counts(9, 0)), (3000, counts(1, 500)), (3007, counts(2, 20))]);
        let brief = |point: &Point| (minute_of(point.at), point.pushes, point.lag_seconds);
        let hour: Vec<_> = points(&minutes, Span::Hour, 3007, false).iter().map(brief).collect();
        assert_eq!((hour.len(), hour[0], hour[59]), (60, (2948, 0, 0.0), (3007, 2, 0.02)));
        let day: Vec<_> = points(&minutes, Span::Day, 3007, false).iter().map(brief).collect();
        assert_eq!((day.len(), day[0], day[95]), (96, (1575, 0, 0.0), (3000, 3, 0.5)));
    }
}
