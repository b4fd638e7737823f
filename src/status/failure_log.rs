//! Logs the failure of work that is retried: only once, and only if it lasts.

use std::time::{Duration, Instant};

use crate::db::DbError;

/// A lock wait or a failover ends sooner than this.
const WARN_AFTER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct FailureLog {
    since: Option<Instant>,
    has_lasted: bool,
}

impl FailureLog {
    /// `effect` says what the operator loses by a failure.
    pub fn check<T>(&mut self, outcome: Result<T, DbError>, effect: &str) -> Option<T> {
        match &outcome {
            Ok(_) => *self = Self::default(),
            Err(error) => {
                let lasted = self.since.get_or_insert_with(Instant::now).elapsed();
                if lasted >= WARN_AFTER && !std::mem::replace(&mut self.has_lasted, true) {
                    tracing::warn!("{effect}: {error}");
                } else {
                    tracing::debug!("{effect}: {error}");
                }
            }
        }
        outcome.ok()
    }

    pub fn has_lasted(&self) -> bool {
        self.has_lasted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_has_lasted_only_if_nothing_succeeded_in_between() {
        let failure = || Err::<(), _>(DbError::Unusable("why".into()));
        let mut failing =
            FailureLog { since: Instant::now().checked_sub(WARN_AFTER), has_lasted: false };
        let verdicts = [failure(), failure(), Ok(()), failure()].map(|outcome| {
            failing.check(outcome, "effect");
            failing.has_lasted()
        });
        assert_eq!(verdicts, [true, true, false, false]);
    }
}
