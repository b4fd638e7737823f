//! Settings: one struct per concern. `deploy/feedkeeper.toml` explains every key.

mod admin;
pub mod alert_kinds;
mod alerts;
mod backup;
mod changes;
mod database;
mod environment;
mod error;
#[cfg(test)]
mod example;
mod feed;
mod load;
mod log;
mod push;
mod reports;
mod retention;
mod secret;
mod statistics;

use std::path::PathBuf;

use serde::Deserialize;

pub use admin::Admin;
pub use alerts::Alerts;
pub use backup::Backup;
pub use changes::Changes;
pub use database::Database;
pub use error::ConfigError;
pub use feed::{Feed, OnBadRecord};
pub use load::default_file;
pub use log::{Log, LogFormat};
pub use push::Push;
pub use reports::Report;
pub use retention::Retention;
pub use secret::Secret;
pub use statistics::Statistics;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub data_dir: PathBuf,
    pub folders: Folders,
    pub database: Database,
    pub push: Push,
    pub admin: Admin,
    pub feed: Feed,
    pub backup: Option<Backup>,
    pub changes: Option<Changes>,
    pub statistics: Option<Statistics>,
    pub reports: Vec<Report>,
    pub retention: Retention,
    pub alerts: Alerts,
    pub log: Log,
    /// The file that the settings came from.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Folders {
    pub inbox: Option<PathBuf>,
    pub parsed: Option<PathBuf>,
    pub error: Option<PathBuf>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            data_dir: "data".into(),
            folders: Folders::default(),
            database: Database::default(),
            push: Push::default(),
            admin: Admin::default(),
            feed: Feed::default(),
            backup: None,
            changes: None,
            statistics: None,
            reports: Vec::new(),
            retention: Retention::default(),
            alerts: Alerts::default(),
            log: Log::default(),
            file: None,
        }
    }
}

impl Config {
    /// Whether no setting locates the data, and the default data folder does not exist.
    pub fn is_unconfigured(&self) -> bool {
        let default = Self::default();
        (&self.file, &self.database.url, &self.data_dir, &self.folders)
            == (&None, &None, &default.data_dir, &default.folders)
            && !self.data_dir.exists()
    }

    pub fn inbox_dir(&self) -> PathBuf {
        self.folder(&self.folders.inbox, "inbox")
    }

    pub fn parsed_dir(&self) -> PathBuf {
        self.folder(&self.folders.parsed, "Parsed")
    }

    pub fn error_dir(&self) -> PathBuf {
        self.folder(&self.folders.error, "Error")
    }

    pub fn reports_dir(&self) -> PathBuf {
        self.data_dir.join("reports")
    }

    fn folder(&self, chosen: &Option<PathBuf>, default: &str) -> PathBuf {
        chosen.clone().unwrap_or_else(|| self.data_dir.join(default))
    }
}
