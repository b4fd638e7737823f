//! `[[reports]]`: scheduled queries.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::ConfigError;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Report {
    pub name: String,
    pub query: PathBuf,
    #[serde(with = "humantime_serde")]
    pub every: Duration,
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
    /// The RSS channel's title. Defaults to the name.
    pub title: Option<String>,
    /// The RSS channel's website. Defaults to the report's address on the admin listener.
    pub link: Option<String>,
}

impl Default for Report {
    fn default() -> Self {
        Self {
            name: String::new(),
            query: PathBuf::new(),
            every: Duration::from_secs(600),
            timeout: Duration::from_secs(30),
            title: None,
            link: None,
        }
    }
}

pub(super) fn check(reports: &[Report]) -> Result<(), ConfigError> {
    for (at, report) in reports.iter().enumerate() {
        let name = &report.name;
        // It becomes a file name and a part of a URL.
        let is_plain =
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        let (key, problem) = if !is_plain || !(1..=100).contains(&name.len()) {
            ("reports.name", format!("is {name:?}. Use letters, digits, - and _, as in whats-hot"))
        } else if reports[..at].iter().any(|earlier| earlier.name == *name) {
            ("reports.name", format!("is {name:?} twice. Give each report a name of its own"))
        } else if report.query.file_name().is_none() || report.query.is_dir() {
            ("reports.query", format!("is missing for {name}. Name the file that holds its SQL"))
        } else if report.every.is_zero() || report.timeout.is_zero() {
            ("reports.every", format!("or reports.timeout is 0 for {name}. Use a time such as 10m"))
        } else {
            continue;
        };
        return Err(ConfigError::invalid(key, problem));
    }
    Ok(())
}
