//! Tracks which time ranges a subscription's updates have covered, in whatever order they arrive.
//!
//! Times are `YYYY-MM-DD HH:MM:SS`, so their order as text is their order in time.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Enough to see a pattern. The row is read and written with every batch, so it must stay small.
const MAX_GAPS: usize = 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub from: String,
    pub to: String,
    pub noticed_at: Timestamp,
}

#[derive(Debug, Default)]
pub(super) struct Coverage {
    /// The latest `current_push`; empty while it is not known.
    pub reached: String,
    /// In order of time, and all before `reached`.
    pub gaps: Vec<Gap>,
}

impl Coverage {
    /// Adds one update's `last_push` and `current_push`. An unknown time never causes a gap.
    pub fn add(&mut self, from: Option<&str>, to: Option<&str>, now: Timestamp) {
        let Some(to) = to else {
            return self.reached.clear();
        };
        if let Some(from) = from {
            // The two times are swapped when the clocks go back.
            self.fill(from.min(to), to.max(from));
            if !self.reached.is_empty() && *from > *self.reached {
                let (from, to) = (self.reached.clone(), from.to_owned());
                self.gaps.push(Gap { from, to, noticed_at: now });
            }
        }
        self.reached = to.max(from.unwrap_or_default()).max(&self.reached).to_owned();
        self.gaps.drain(..self.gaps.len().saturating_sub(MAX_GAPS));
    }

    fn fill(&mut self, from: &str, to: &str) {
        if from == to {
            return;
        }
        let remainders = self.gaps.drain(..).flat_map(|gap| {
            let before = Gap { to: from.min(&gap.to).to_owned(), ..gap.clone() };
            let after = Gap { from: to.max(&gap.from).to_owned(), ..gap };
            [before, after]
        });
        self.gaps = remainders.filter(|gap| gap.from < gap.to).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(second: usize) -> String {
        format!("2026-03-20 17:{:02}:{:02}", second / 60, second % 60)
    }

    fn add(coverage: &mut Coverage, from: usize, to: usize) {
        coverage.add(Some(&time(from)), Some(&time(to)), Timestamp::UNIX_EPOCH);
    }

    #[test]
    fn the_gaps_are_what_never_came_whatever_the_order_and_the_repeats() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let came: Vec<_> = (0..random.usize(1..40)).map(|_| random.usize(1..30)).collect();
            let mut coverage = Coverage::default();
            [0].iter().chain(&came).for_each(|&second| add(&mut coverage, second, second + 1));
            let is_in_gap =
                |at| coverage.gaps.iter().any(|gap| gap.from <= time(at) && time(at) < gap.to);
            for second in 1..40 {
                let is_missing = !came.contains(&second) && came.iter().any(|it| *it > second);
                assert_eq!(is_in_gap(second), is_missing, "{second} of {came:?}");
            }
        }
    }

    #[test]
    fn an_unreadable_time_or_a_clock_going_back_is_no_gap() {
        let mut coverage = Coverage::default();
        add(&mut coverage, 0, 5);
        coverage.add(None, Some(&time(10)), Timestamp::UNIX_EPOCH);
        coverage.add(Some(&time(10)), None, Timestamp::UNIX_EPOCH);
        for (from, to) in [(15, 20), (20, 3), (3, 8), (8, 25)] {
            add(&mut coverage, from, to);
        }
        assert_eq!((coverage.gaps, coverage.reached), (vec![], time(25)));
    }

    #[test]
    fn only_the_latest_gaps_are_kept() {
        let mut coverage = Coverage::default();
        (0..100).for_each(|step| add(&mut coverage, step * 2, step * 2 + 1));
        assert_eq!(coverage.gaps.len(), MAX_GAPS);
        assert_eq!(coverage.gaps[MAX_GAPS - 1].to, time(198));
    }
}
