//! `[statistics]`: the customer's script and when it runs.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Statistics {
    pub script: PathBuf,
    pub threshold: u64,
    #[serde(with = "humantime_serde")]
    pub min_interval: Duration,
    #[serde(with = "humantime_serde")]
    pub max_staleness: Duration,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    pub track: Vec<String>,
}

impl Default for Statistics {
    fn default() -> Self {
        Self {
            script: "statistics.sql".into(),
            threshold: 10,
            min_interval: Duration::ZERO,
            max_staleness: Duration::from_secs(60),
            timeout: Duration::from_secs(60),
            track: Vec::new(),
        }
    }
}
