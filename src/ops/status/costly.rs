//! Keeps the status out of the feed's way: what was slow to learn is not asked for again soon.

use std::time::{Duration, Instant};

/// An answer serves for this many times as long as it took, which caps its share of a core at 5%.
const REST_FACTOR: u32 = 20;
/// So that one stall does not freeze a figure for minutes.
const LONGEST_REST: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(super) struct Costly<T> {
    pub value: T,
    rests_until: Option<Instant>,
}

impl<T> Costly<T> {
    pub fn is_due(&self) -> bool {
        self.rests_until.is_none_or(|until| Instant::now() >= until)
    }

    /// Starts the rest that follows work begun at `started`.
    pub fn rest_after(&mut self, started: Instant) {
        let rest = (started.elapsed() * REST_FACTOR).min(LONGEST_REST);
        self.rests_until = Some(Instant::now() + rest);
    }
}
