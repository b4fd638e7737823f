//! Copes with a clock that is set forward or back.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;

/// Clocks may differ by this much without either being wrong.
pub const MAX_SKEW: Duration = Duration::from_secs(60);

/// Whether `time` is in the future, and so comes from a wrong clock.
pub fn is_ahead(time: Timestamp) -> bool {
    is_beyond_skew(time, Timestamp::now())
}

/// Replaces a time in the future by now. Store the result, because each call gives a later one.
pub fn at_most_now(time: Timestamp) -> Timestamp {
    if is_ahead(time) { Timestamp::now() } else { time }
}

pub(super) fn is_beyond_skew(time: Timestamp, now: Timestamp) -> bool {
    Duration::try_from(time.duration_since(now)).is_ok_and(|lead| lead > MAX_SKEW)
}

/// The system clock, except that it ignores a jump until the jump has lasted for `follows_after`.
#[derive(Debug)]
pub struct SteadyClock {
    follows_after: Duration,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    trusted: Timestamp,
    trusted_at: Instant,
    stepped_at: Option<Instant>,
}

impl SteadyClock {
    pub fn new(follows_after: Duration) -> Self {
        let state =
            State { trusted: Timestamp::now(), trusted_at: Instant::now(), stepped_at: None };
        Self { follows_after, state: Mutex::new(state) }
    }

    pub fn now(&self) -> Timestamp {
        self.read(Timestamp::now(), Instant::now())
    }

    fn read(&self, system: Timestamp, at: Instant) -> Timestamp {
        let mut state = self.state.lock();
        let expected = state.trusted.checked_add(at - state.trusted_at).unwrap_or(system);
        let has_stepped = system.duration_since(expected).unsigned_abs() > MAX_SKEW;
        if has_stepped && at - *state.stepped_at.get_or_insert(at) < self.follows_after {
            return expected;
        }
        *state = State { trusted: system, trusted_at: at, stepped_at: None };
        system
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_followed_only_once_it_has_lasted() {
        let clock = SteadyClock::new(Duration::from_hours(2));
        let State { trusted, trusted_at, .. } = *clock.state.lock();
        let steps = [(1, 100), (2, 0), (3, -100), (4, -100), (5, -100), (6, -100)];
        let errors = steps.map(|(hour, error)| {
            let passed = Duration::from_hours(hour);
            let system = trusted + passed + jiff::SignedDuration::from_hours(error);
            clock.read(system, trusted_at + passed).duration_since(trusted + passed).as_hours()
        });
        assert_eq!(errors, [0, 0, 0, 0, -100, -100]);
    }
}
