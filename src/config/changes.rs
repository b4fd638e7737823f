//! `[changes]`: the change log.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Changes {
    #[serde(deserialize_with = "keep")]
    pub keep: Duration,
    /// Empty means all.
    pub tables: Vec<String>,
}

impl Default for Changes {
    fn default() -> Self {
        Self { keep: Duration::from_hours(24), tables: Vec::new() }
    }
}

fn keep<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    match humantime_serde::deserialize(input)? {
        keep if keep >= Duration::from_secs(1) => Ok(keep),
        _ => Err(D::Error::custom("expected a second or more, such as \"24h\"")),
    }
}
