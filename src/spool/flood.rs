//! Tells when pushes pour in, so that other work on the inbox leaves the disk to the receiver.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// This many pushes within `SAMPLE` are a thousand a second.
const PUSHES: u32 = 50;
const SAMPLE: Duration = Duration::from_millis(50);
/// How long work waits before it asks again.
pub const FLOOD_PAUSE: Duration = SAMPLE;

#[derive(Debug, Default)]
pub struct Flood(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    sample_began: Option<Instant>,
    pushes: u32,
    until: Option<Instant>,
}

impl Flood {
    pub fn is_on(&self) -> bool {
        self.is_on_at(Instant::now())
    }

    fn is_on_at(&self, now: Instant) -> bool {
        self.0.lock().until.is_some_and(|until| now < until)
    }

    pub(super) fn count_push(&self, now: Instant) {
        let mut state = self.0.lock();
        if state.sample_began.is_none_or(|began| now - began > SAMPLE) {
            (state.sample_began, state.pushes) = (Some(now), 0);
        }
        state.pushes += 1;
        if state.pushes >= PUSHES {
            state.until = Some(now + 2 * SAMPLE);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_ends_when_pushes_slow_down() {
        let (flood, mut now) = (Flood::default(), Instant::now());
        let mut after_a_second_at = |rate: u32| {
            for _ in 0..rate {
                now += Duration::from_secs(1) / rate;
                flood.count_push(now);
            }
            flood.is_on_at(now)
        };
        assert_eq!([400, 2000, 400, 1200].map(&mut after_a_second_at), [false, true, false, true]);
    }
}
