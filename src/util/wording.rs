//! Formats ages and counts for people.

use std::time::Duration;

use indicatif::HumanCount;
use jiff::Timestamp;

/// Zero if `then` is in the future, as it can be when another machine recorded it.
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

/// A count with its noun: `1 file`, `2,000 pushes`, `3 entries`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = HumanCount(count.try_into().unwrap_or(u64::MAX));
    match noun.strip_suffix("ry") {
        _ if count.0 == 1 => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ries"),
        None if noun.ends_with("sh") => format!("{count} {noun}es"),
        None => format!("{count} {noun}s"),
    }
}

pub fn files(count: impl TryInto<u64>) -> String {
    counted(count, "file")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_noun_is_plural_unless_the_count_is_one() {
        let counts = [(0, "day"), (1, "entry"), (2, "entry"), (2000, "push")];
        let shown = counts.map(|(count, noun)| counted(count, noun));
        assert_eq!(shown, ["0 days", "1 entry", "2 entries", "2,000 pushes"]);
    }

    #[test]
    fn a_span_is_given_in_its_two_largest_units() {
        let shown = [0, 59, 60, 200, 7530, 273_700].map(|it| roughly(Duration::from_secs(it)));
        assert_eq!(shown, ["0s", "59s", "1m", "3m 20s", "2h 5m", "3d 4h"]);
    }
}
