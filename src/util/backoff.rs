//! Pauses that double after each failure.

use std::time::Duration;

#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    failures: u32,
}

impl Backoff {
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, failures: 0 }
    }

    /// Counts a failure, and gives the pause that follows it.
    pub fn fail(&mut self) -> Duration {
        self.failures = self.failures.saturating_add(1);
        self.pause_after(self.failures)
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }

    /// For failures in a row that are counted elsewhere. No failure needs no pause.
    pub fn pause_after(&self, failures: u32) -> Duration {
        let factor = failures.checked_sub(1).map_or(0, |doublings| 2u32.saturating_pow(doublings));
        self.first.saturating_mul(factor).min(self.longest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_longest_and_begin_again_after_a_success() {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(5));
        assert_eq!([(); 5].map(|()| backoff.fail().as_secs()), [1, 2, 4, 5, 5]);
        backoff.reset();
        assert_eq!(backoff.fail().as_secs(), 1);
        assert_eq!([0, u32::MAX].map(|it| backoff.pause_after(it).as_secs()), [0, 5]);
    }
}
