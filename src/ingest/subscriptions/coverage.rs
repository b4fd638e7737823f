//! Tracks which time ranges a subscription's updates have covered, in whatever order they arrive.
//!
//! Times are `YYYY-MM-DD HH:MM:SS`, so their order as text is their order in time.

use jiff::Timestamp;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Uncovered {
    pub from: String,
    pub to: String,
    pub noticed_at: Timestamp,
}

#[derive(Debug, Default)]
pub(super) struct Coverage {
    /// The latest `current_push`; empty until one is known.
    pub reached: String,
    /// An update has gone beyond `reached`, without saying how far.
    pub is_open_ended: bool,
    /// All are before `reached`.
    pub gaps: Vec<Uncovered>,
}

impl Coverage {
    /// Adds one update's `last_push` and `current_push`. An unknown time never causes a gap.
    pub fn add(&mut self, from: Option<&str>, to: Option<&str>, now: Timestamp) {
        let Some(to) = to else {
            self.is_open_ended |= from.is_none_or(|from| *from >= *self.reached);
            return;
        };
        if let Some(from) = from {
            // The two times are swapped when the clocks go back.
            self.fill(from.min(to), to.max(from));
            if !self.reached.is_empty() && !self.is_open_ended && *from > *self.reached {
                let (from, to) = (self.reached.clone(), from.to_owned());
                self.gaps.push(Uncovered { from, to, noticed_at: now });
            }
        }
        let latest = to.max(from.unwrap_or_default());
        if *latest > *self.reached {
            (self.reached, self.is_open_ended) = (latest.to_owned(), false);
        }
    }

    fn fill(&mut self, from: &str, to: &str) {
        if from == to || *from >= *self.reached {
            return;
        }
        let overlapped = self.gaps.extract_if(.., |gap| *gap.from < *to && *from < *gap.to);
        let remainders = overlapped.flat_map(|gap| {
            let before = Uncovered { to: from.to_owned(), ..gap.clone() };
            [before, Uncovered { from: to.to_owned(), ..gap }]
        });
        let remainders: Vec<_> = remainders.filter(|gap| gap.from < gap.to).collect();
        self.gaps.extend(remainders);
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
    fn a_resend_after_an_unreadable_time_opens_no_gap_over_what_came() {
        let mut coverage = Coverage::default();
        add(&mut coverage, 0, 100);
        coverage.add(None, None, Timestamp::UNIX_EPOCH);
        for (from, to) in [(0, 5), (105, 110), (120, 125)] {
            add(&mut coverage, from, to);
        }
        let gaps: Vec<_> = coverage.gaps.into_iter().map(|gap| (gap.from, gap.to)).collect();
        assert_eq!(gaps, [(time(110), time(120))]);
    }
}
