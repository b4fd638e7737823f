//! Ages and counts, as the alerts and the status put them.

use std::time::Duration;

use jiff::Timestamp;

/// Zero if `then` is ahead, as another machine's clock can be.
pub fn age(then: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(then).try_into().unwrap_or_default()
}

/// The two largest units: `45s`, `3m 20s`, `2h 5m`, `3d 4h`.
pub fn roughly(span: Duration) -> String {
    let seconds = span.as_secs();
    let units = [(86_400, "d"), (3600, "h"), (60, "m"), (1, "s")];
    let Some(&[(large, name), (small, small_name)]) =
        units.array_windows().find(|[(large, _), _]| seconds >= *large)
    else {
        return format!("{seconds}s");
    };
    match seconds % large / small {
        0 => format!("{}{name}", seconds / large),
        rest => format!("{}{name} {rest}{small_name}", seconds / large),
    }
}

pub(super) fn files(count: u64) -> String {
    format!("{} file{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_is_given_in_its_two_largest_units() {
        let shown = [0, 59, 60, 200, 7530, 273_700].map(|it| roughly(Duration::from_secs(it)));
        assert_eq!(shown, ["0s", "59s", "1m", "3m 20s", "2h 5m", "3d 4h"]);
    }
}
