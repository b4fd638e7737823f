//! What this process has done since it started.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

#[derive(Debug)]
pub struct Metrics {
    pub pushes: Counter,
    pub push_bytes: Counter,
    /// Labelled `[("reason", ...)]`.
    pub pushes_refused: Family<[(&'static str, &'static str); 1], Counter>,
    /// Unix seconds; 0 before the first push.
    pub last_push_at: Gauge,
    pub files_parsed: Counter,
    pub files_failed: Counter,
    pub records_read: Counter,
    pub records_written: Counter,
    pub records_skipped: Counter,
    /// Seconds from a file's arrival to its commit.
    pub lag: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            pushes: Counter::default(),
            push_bytes: Counter::default(),
            pushes_refused: Family::default(),
            last_push_at: Gauge::default(),
            files_parsed: Counter::default(),
            files_failed: Counter::default(),
            records_read: Counter::default(),
            records_written: Counter::default(),
            records_skipped: Counter::default(),
            // From a millisecond to over an hour.
            lag: Histogram::new(exponential_buckets(0.001, 4.0, 12)),
        }
    }
}
