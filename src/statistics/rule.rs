//! Whose turn it is: the parser's or the statistics script's.

use std::time::Duration;

use crate::config::Statistics;
use crate::db::statistics::Standing;

/// A script that keeps failing is still tried this often, so that mending it is enough.
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

pub fn script_goes_next(settings: &Statistics, standing: &Standing, waiting: u64) -> bool {
    let Some(stale_for) = standing.stale_for else { return false };
    let may_run = !standing.is_held && standing.rest_left.is_zero();
    may_run && (waiting <= settings.threshold || stale_for >= settings.max_staleness)
}

/// How long the parser keeps the turn after a run that `took` so long.
pub fn rest_after(settings: &Statistics, took: Duration, failures_in_a_row: u32) -> Duration {
    let backoff = match failures_in_a_row.checked_sub(1) {
        Some(doublings) => Duration::from_secs(2u64.saturating_pow(doublings)).min(LONGEST_BACKOFF),
        None => Duration::ZERO,
    };
    took.max(settings.min_interval).max(backoff)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const BATCH: Duration = Duration::from_millis(100);

    fn standing(stale_for: Option<Duration>, rest_left: Duration) -> Standing {
        Standing { stale_for, rest_left, is_held: false, failures: 0 }
    }

    #[test]
    fn the_threshold_decides_until_the_figures_are_too_old() {
        let settings = Statistics::default();
        let goes = |stale: Option<u64>, waiting| {
            let standing = standing(stale.map(Duration::from_secs), Duration::ZERO);
            script_goes_next(&settings, &standing, waiting)
        };
        assert!(goes(Some(0), 10) && !goes(Some(59), 11) && goes(Some(60), 11) && !goes(None, 0));
    }

    #[test]
    fn failures_back_off_up_to_a_minute() {
        let rest =
            |failures| rest_after(&Statistics::default(), Duration::ZERO, failures).as_secs();
        assert_eq!([0, 1, 2, 3, 500].map(rest), [0, 1, 2, 4, 60]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(4),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// Each step is the backlog at that moment, and how long the script would take.
        #[test]
        fn neither_side_starves(
            (threshold, interval, staleness) in (0..20u64, 0..3000u64, 0..5000u64),
            steps in prop::collection::vec((prop_oneof![0..25u64, Just(100_000)], 0..4000u64), 400),
        ) {
            let [min_interval, max_staleness] = [interval, staleness].map(Duration::from_millis);
            let settings = Statistics { threshold, min_interval, max_staleness, ..Statistics::default() };
            let (mut now, mut not_before, mut changed_at) = (Duration::ZERO, Duration::ZERO, None);
            let (mut last_run, mut parser_has_had) = (Duration::ZERO, Duration::MAX);
            for (waiting, took) in steps {
                let stale_for = changed_at.map(|changed_at| now - changed_at);
                let bound = max_staleness.max(last_run).max(min_interval) + BATCH;
                prop_assert!(stale_for.unwrap_or_default() <= bound, "the script starves");
                if script_goes_next(&settings, &standing(stale_for, not_before.saturating_sub(now)), waiting) {
                    prop_assert!(changed_at.is_some(), "a run without a change");
                    prop_assert!(parser_has_had >= last_run.max(min_interval), "the parser starves");
                    (last_run, parser_has_had, changed_at) = (Duration::from_millis(took), Duration::ZERO, None);
                    now += last_run;
                    not_before = now + rest_after(&settings, last_run, 0);
                } else {
                    (now, parser_has_had) = (now + BATCH, parser_has_had.saturating_add(BATCH));
                    changed_at = changed_at.or((waiting > 0).then_some(now));
                }
            }
        }
    }
}
