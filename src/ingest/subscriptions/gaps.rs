//! The open gaps as an operator sees them: listed, and dismissed.

use std::cmp::Reverse;
use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::coverage::Uncovered;
use super::gap_rows;
use crate::db::{Connection, DbError};
use crate::util::text::printable;
use crate::util::wording::roughly;

/// How many gaps the status, the console and the metrics name. They count the rest.
const MAX_SHOWN: usize = 20;

/// A period that no update of a subscription has covered.
#[derive(Debug, Clone, Serialize)]
pub struct Gap {
    pub subscription: String,
    /// `YYYY-MM-DD HH:MM:SS` in `time_zone`, as is `to`.
    pub from: String,
    pub to: String,
    pub time_zone: String,
    pub seconds: u64,
    pub noticed_at: Timestamp,
}

/// One line that the provider can act on.
impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { subscription, from, to, time_zone, .. } = self;
        let length = roughly(Duration::from_secs(self.seconds));
        let line =
            format!("subscription \"{subscription}\": {from} to {to} {time_zone} ({length})");
        f.write_str(&printable(&line))
    }
}

/// The gaps that lie wholly between two times. A part that is `None` excludes nothing.
#[derive(Debug, Deserialize)]
pub struct Selection {
    pub subscription: Option<String>,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl Selection {
    pub fn contains(&self, gap: &Gap) -> bool {
        self.subscription.as_ref().is_none_or(|name| *name == gap.subscription)
            && self.from.as_ref().is_none_or(|from| *from <= gap.from)
            && self.to.as_ref().is_none_or(|to| gap.to <= *to)
    }
}

/// All open gaps, in order of subscription and time.
pub async fn list(connection: &mut Connection, zone: &TimeZone) -> Result<Vec<Gap>, DbError> {
    // A zone that came from the settings has a name or an offset.
    let time_zone = DateTimePrinter::new().time_zone_to_string(zone).unwrap_or_default();
    let instant = |time: &str| zone.to_timestamp(time.parse::<DateTime>().ok()?).ok();
    let gaps = gap_rows::all(connection).await?.into_iter().map(|(subscription, gap)| {
        let Uncovered { from, to, noticed_at } = gap;
        let ends = instant(&from).zip(instant(&to));
        let seconds = ends.map_or(0, |(from, to)| to.as_second().abs_diff(from.as_second()));
        Gap { subscription, from, to, time_zone: time_zone.clone(), seconds, noticed_at }
    });
    Ok(gaps.collect())
}

/// The gaps that a short list shows, in the same order, and the number of the rest. It takes the
/// longest, so that many small gaps cannot hide an outage.
pub fn longest(gaps: &[Gap]) -> (Vec<&Gap>, usize) {
    let mut shown: Vec<_> = gaps.iter().collect();
    shown.sort_by_key(|gap| Reverse(gap.seconds));
    shown.truncate(MAX_SHOWN);
    shown.sort_by_key(|gap| (&gap.subscription, &gap.to));
    let rest = gaps.len() - shown.len();
    (shown, rest)
}

/// Forgets gaps that [`list`] gave, for all nodes.
pub async fn dismiss(connection: &mut Connection, gaps: &[Gap]) -> Result<(), DbError> {
    let delete = async |connection: &mut Connection| {
        for gaps in gaps.chunk_by(|one, next| one.subscription == next.subscription) {
            let ends: Vec<_> = gaps.iter().map(|gap| gap.to.as_str()).collect();
            gap_rows::delete(connection, &gaps[0].subscription, &ends).await?;
        }
        Ok(())
    };
    connection.retry_on_conflict(async |it| it.with_writer_lock(delete).await).await
}
