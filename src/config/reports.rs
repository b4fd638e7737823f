use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Report {
    pub name: String,
    pub query: PathBuf,
    #[serde(with = "humantime_serde", default = "ten_minutes")]
    pub every: Duration,
}

fn ten_minutes() -> Duration {
    Duration::from_secs(600)
}

pub(super) fn check(_reports: &[Report]) -> Result<(), super::ConfigError> {
    Ok(())
}
