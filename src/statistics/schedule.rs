//! Decides when the statistics script runs, so that neither it nor the loader starves.

use std::time::Duration;

use super::sql::ScheduleState;
use crate::config::Statistics;
use crate::util::backoff::Backoff;

/// A script that keeps failing is still tried this often, so that fixing it needs no restart.
const BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(60));

pub fn script_is_due(settings: &Statistics, state: &ScheduleState, waiting: u64) -> bool {
    let Some(stale_for) = state.stale_for else { return false };
    // No run causes a longer cooldown than this. A longer one means that the clock was set back.
    let max_cooldown = cooldown_after(settings, settings.timeout.saturating_mul(2), u32::MAX);
    let has_cooled_down = state.cooldown_left.is_zero() || state.cooldown_left > max_cooldown;
    let may_run = !state.is_held && has_cooled_down;
    may_run && (waiting <= settings.threshold || stale_for >= settings.max_staleness)
}

/// How long the script must wait after a run that lasted `took`, so that the loader can write.
pub fn cooldown_after(settings: &Statistics, took: Duration, failures_in_a_row: u32) -> Duration {
    took.max(settings.min_interval).max(BACKOFF.pause_after(failures_in_a_row))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const BATCH: Duration = Duration::from_millis(100);

    fn schedule_state(stale_for: Option<Duration>, cooldown_left: Duration) -> ScheduleState {
        ScheduleState { stale_for, cooldown_left, is_held: false, failures: 0 }
    }

    #[test]
    fn the_threshold_decides_until_the_figures_are_too_old() {
        let settings = Statistics::default();
        let is_due = |stale: Option<u64>, waiting| {
            let state = schedule_state(stale.map(Duration::from_secs), Duration::ZERO);
            script_is_due(&settings, &state, waiting)
        };
        assert!(
            is_due(Some(0), 10)
                && !is_due(Some(59), 11)
                && is_due(Some(60), 11)
                && !is_due(None, 0)
        );
    }

    #[test]
    fn cooldown_set_by_a_wrong_clock_is_ignored() {
        let is_due = |cooldown| {
            script_is_due(&Statistics::default(), &schedule_state(Some(BATCH), cooldown), 0)
        };
        assert_eq!([Duration::from_secs(60), Duration::from_hours(48)].map(is_due), [false, true]);
    }

    #[test]
    fn failures_back_off_up_to_a_minute() {
        let cooldown =
            |failures| cooldown_after(&Statistics::default(), Duration::ZERO, failures).as_secs();
        assert_eq!([0, 1, 2, 3, 500].map(cooldown), [0, 1, 2, 4, 60]);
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
            let (mut last_run, mut loader_has_had) = (Duration::ZERO, Duration::MAX);
            for (waiting, took) in steps {
                let stale_for = changed_at.map(|changed_at| now - changed_at);
                let bound = max_staleness.max(last_run).max(min_interval) + BATCH;
                prop_assert!(stale_for.unwrap_or_default() <= bound, "the script starves");
                if script_is_due(&settings, &schedule_state(stale_for, not_before.saturating_sub(now)), waiting) {
                    prop_assert!(changed_at.is_some(), "a run without a change");
                    prop_assert!(loader_has_had >= last_run.max(min_interval), "the loader starves");
                    (last_run, loader_has_had, changed_at) = (Duration::from_millis(took), Duration::ZERO, None);
                    now += last_run;
                    not_before = now + cooldown_after(&settings, last_run, 0);
                } else {
                    (now, loader_has_had) = (now + BATCH, loader_has_had.saturating_add(BATCH));
                    changed_at = changed_at.or((waiting > 0).then_some(now));
                }
            }
        }
    }
}
