//! Counters of what this process has done since it started.

use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use serde::{Deserialize, Serialize};

#[derive(Debug, Default)]
pub struct Metrics {
    pub pushes: Counter,
    pub push_bytes: Counter,
    /// Labelled `[("reason", ...)]`.
    pub pushes_refused: Family<[(&'static str, &'static str); 1], Counter>,
    /// `None` since a push was accepted.
    pub refused: Mutex<Option<Refused>>,
    /// Acknowledged requests, labelled with the position of their token in the settings.
    pub token_uses: Family<[(&'static str, u64); 1], Counter>,
    /// Unix seconds; 0 before the first push.
    pub last_push_at: Gauge,
    pub files_parsed: Counter,
    pub files_failed: Counter,
    pub records_read: Counter,
    pub records_written: Counter,
    pub records_skipped: Counter,
    pub match_reads: Counter,
    pub lag: Lag,
    /// The requests that are reading the change log.
    pub change_readers: Gauge,
}

/// The pushes that were refused in a row. All but the count is about the latest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Refused {
    pub count: u64,
    pub at: Timestamp,
    pub sender: Option<IpAddr>,
    pub status: u16,
    pub cause: String,
}

impl Metrics {
    pub fn add_refused(&self, sender: Option<IpAddr>, status: u16, cause: String) {
        let mut refused = self.refused.lock();
        let count = refused.as_ref().map_or(0, |before| before.count) + 1;
        *refused = Some(Refused { count, at: Timestamp::now(), sender, status, cause });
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
