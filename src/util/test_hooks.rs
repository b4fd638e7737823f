//! Lets the tests make a debug build quicker. A release build ignores these variables.

use std::sync::LazyLock;
use std::time::Duration;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|_| cfg!(debug_assertions))
}

/// A fixed wait, or a tenth of it for a test that has to sit it out.
pub fn wait(usual: Duration) -> Duration {
    static IS_ON: LazyLock<bool> =
        LazyLock::new(|| variable("FEEDKEEPER_TEST_SHORT_WAITS").is_some());
    if *IS_ON { usual / 10 } else { usual }
}

/// Whether a table stays in the catalog. Creating them all is most of the cost of a short test.
pub fn keeps_table(table: &str) -> bool {
    variable("FEEDKEEPER_TEST_TABLES").is_none_or(|kept| kept.split(',').any(|it| it == table))
}

/// The first `quick` seeds, unless the two variables ask for others.
#[cfg(test)]
pub fn fuzz_seeds(quick: u64) -> std::ops::Range<u64> {
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().expect(name));
    let first = number("FEEDKEEPER_TEST_SEED", 0);
    first..first + number("FEEDKEEPER_TEST_SEEDS", quick)
}
