//! `[database]`: the connection.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::{ConfigError, Secret};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Database {
    pub url: Option<Secret>,
    pub url_file: Option<PathBuf>,
    /// Refuse to fall back to SQLite.
    pub require_url: bool,
    /// How long either side of a connection may stay silent before the other gives it up.
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
}

impl Default for Database {
    fn default() -> Self {
        Self { url: None, url_file: None, require_url: false, timeout: Duration::from_secs(30) }
    }
}

impl Database {
    pub(super) fn resolve(&mut self) -> Result<(), ConfigError> {
        Secret::read_into(&mut self.url, "database.url_file", self.url_file.as_deref())?;
        if self.require_url && self.url.is_none() {
            let problem = "is not set. Give it as mysql://user:password@host/database, \
                           or name a file that holds it in database.url_file";
            return Err(ConfigError::invalid("database.url", problem));
        }
        if self.timeout < Duration::from_secs(2) {
            return Err(ConfigError::invalid("database.timeout", "is too short. Use 2s or more"));
        }
        Ok(())
    }
}
