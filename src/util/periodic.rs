//! Paces a background job that works in rounds, and tries again when something holds it up.

use std::fmt::Display;
use std::time::Duration;

use super::backoff::Backoff;

/// What ended or interrupted a round.
pub trait Obstacle: Display {
    /// Whether it takes an operator to remove it.
    fn is_stuck(&self) -> bool;
}

/// Spaces out a job's attempts, and logs each new reason once.
pub struct Periodic {
    job: String,
    backoff: Backoff,
    reason: String,
}

impl Periodic {
    pub fn new(job: impl Into<String>, longest_retry: Duration) -> Self {
        let backoff = Backoff::new(Duration::from_secs(1), longest_retry);
        Self { job: job.into(), backoff, reason: String::new() }
    }

    /// Sleeps until the next round. One that has finished says for how long.
    pub async fn rest(&mut self, round: Result<Duration, impl Obstacle>) {
        let pause = match round {
            Ok(pause) => {
                self.reason.clear();
                self.made_progress();
                pause
            }
            Err(obstacle) => self.pause_after(&obstacle),
        };
        tokio::time::sleep(pause).await;
    }

    pub fn made_progress(&mut self) {
        self.backoff.reset();
    }

    /// For a thread, which cannot await [`Self::rest`].
    pub fn pause_after(&mut self, obstacle: &impl Obstacle) -> Duration {
        let (job, reason) = (&self.job, obstacle.to_string());
        if reason != self.reason && obstacle.is_stuck() {
            // No reset: the same failure may name another temporary file each time.
            tracing::warn!("{job} is stuck: {reason}");
        } else if reason != self.reason {
            tracing::info!("{job} waits: {reason}");
            self.backoff.reset();
        }
        self.reason = reason;
        self.backoff.fail()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Obstacle for &str {
        fn is_stuck(&self) -> bool {
            self.starts_with("full")
        }
    }

    #[test]
    fn a_new_reason_to_wait_is_tried_soon_but_failures_always_back_off() {
        let mut job = Periodic::new("a job", Duration::from_secs(8));
        let reasons =
            ["paused", "paused", "paused", "busy", "full 1", "full 2", "full 3", "full 4"];
        assert_eq!(reasons.map(|it| job.pause_after(&it).as_secs()), [1, 2, 4, 1, 2, 4, 8, 8]);
    }
}
