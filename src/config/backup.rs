use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;
use url::Url;

use super::{ConfigError, Database};

/// The longest name that MySQL gives a schema.
const LONGEST_NAME: usize = 64;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Backup {
    /// Defaults to the feed database's name with `_backup` added.
    pub schema: Option<String>,
    pub history: Vec<String>,
}

impl Default for Backup {
    fn default() -> Self {
        let history = ["event", "result", "incident", "bettingoffer"];
        Self { schema: None, history: history.map(String::from).into() }
    }
}

impl Backup {
    pub(super) fn check(&self, database: &Database) -> Result<(), ConfigError> {
        let Some(schema) = &self.schema else { return Ok(()) };
        let url = database.url.as_ref().and_then(|url| Url::parse(url.expose()).ok());
        let problem = if !(1..=LONGEST_NAME).contains(&schema.chars().count()) {
            "must have 1 to 64 characters. Correct it, or leave it out for the default"
        } else if url.is_some_and(|url| url.path().eq_ignore_ascii_case(&format!("/{schema}"))) {
            "names the feed's own database. Name another, or leave it out for the default"
        } else {
            return Ok(());
        };
        Err(ConfigError::invalid("backup.schema", problem))
    }
}

/// Set from a daemon's start until its `[backup]` settings are stored in the database. Only then
/// do settings replace the stored ones, so processes that disagree cannot undo each other for ever.
#[derive(Debug, Clone, Default)]
pub struct DaemonStart(Arc<AtomicBool>);

impl DaemonStart {
    pub fn set(&self, is_starting: bool) {
        self.0.store(is_starting, Ordering::Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl PartialEq for DaemonStart {
    fn eq(&self, other: &Self) -> bool {
        self.is_set() == other.is_set()
    }
}
