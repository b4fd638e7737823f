//! Counters of what this process has done since it started.

use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use serde::{Deserialize, Serialize};

/// How long a reason is shown after its latest refusal: long enough to outlast a long weekend.
const REFUSALS_SHOWN_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Debug, Default)]
pub struct Metrics {
    pub pushes: Counter,
    pub push_bytes: Counter,
    /// Labelled `[("reason", ...)]`.
    pub pushes_refused: Family<[(&'static str, &'static str); 1], Counter>,
    /// Those refused in a row. `None` since a push was accepted.
    pub refused: Mutex<Option<Refused>>,
    /// One entry for each reason. An accepted push does not end these.
    pub refusals: Mutex<Vec<Refusals>>,
    /// Acknowledged requests, labelled with the position of their token in the settings.
    pub token_uses: Family<[(&'static str, u64); 1], Counter>,
    /// Unix seconds; 0 before the first push.
    pub last_push_at: Gauge,
    pub files_parsed: Counter,
    pub files_failed: Counter,
    pub records_read: Counter,
    pub records_written: Counter,
    /// Labelled with the name of a table in the catalog.
    pub table_records_written: Family<[(&'static str, String); 1], Counter>,
    pub records_skipped: Counter,
    pub match_reads: Counter,
    pub lag: Lag,
    /// The requests that are reading the change log.
    pub change_readers: Gauge,
}

/// Pushes that were refused. All but the count is about the latest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Refused {
    pub count: u64,
    pub at: Timestamp,
    pub sender: Option<IpAddr>,
    pub status: u16,
    pub cause: String,
}

/// The pushes that were refused for one reason, whether or not others got through.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Refusals {
    /// As in the metric `pushes_refused_total`.
    pub reason: String,
    /// The first one that is counted.
    pub since: Timestamp,
    #[serde(flatten)]
    pub refused: Refused,
}

impl Refusals {
    pub fn is_recent(&self) -> bool {
        Timestamp::now().duration_since(self.refused.at) < REFUSALS_SHOWN_FOR
    }
}

impl Metrics {
    pub fn add_refused(&self, reason: &str, sender: Option<IpAddr>, status: u16, cause: String) {
        let latest = Refused { count: 1, at: Timestamp::now(), sender, status, cause };
        let after = |before: &Refused| Refused { count: before.count + 1, ..latest.clone() };
        let mut in_a_row = self.refused.lock();
        *in_a_row = Some(in_a_row.as_ref().map_or_else(|| latest.clone(), after));
        let mut refusals = self.refusals.lock();
        refusals.retain(Refusals::is_recent);
        match refusals.iter_mut().find(|known| known.reason == reason) {
            Some(known) => known.refused = after(&known.refused),
            None => {
                refusals.push(Refusals {
                    reason: reason.into(),
                    since: latest.at,
                    refused: latest,
                });
            }
        }
    }

    pub fn last_push(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.last_push_at.get()).ok().filter(|at| at.as_second() > 0)
    }
}

/// Seconds from a file's arrival to its commit.
#[derive(Debug)]
pub struct Lag {
    pub histogram: Histogram,
    worst_ms: AtomicU64,
}

impl Default for Lag {
    fn default() -> Self {
        // From a millisecond to over an hour.
        let histogram = Histogram::new(exponential_buckets(0.001, 4.0, 12));
        Self { histogram, worst_ms: AtomicU64::new(0) }
    }
}

impl Lag {
    pub fn observe(&self, seconds: f64) {
        self.histogram.observe(seconds);
        self.worst_ms.fetch_max((seconds * 1000.0).ceil() as u64, Ordering::Relaxed);
    }

    /// Returns the highest lag since the last call.
    pub fn take_worst_ms(&self) -> u64 {
        self.worst_ms.swap(0, Ordering::Relaxed)
    }
}
