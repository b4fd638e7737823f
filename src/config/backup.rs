use std::sync::Arc;

use parking_lot::Mutex;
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
pub struct DaemonStart(Arc<Mutex<Option<String>>>);

impl DaemonStart {
    pub fn begin(&self, node: &str) {
        *self.0.lock() = Some(node.to_owned());
    }

    /// Says whether a start was under way.
    pub fn end(&self) -> bool {
        self.0.lock().take().is_some()
    }

    /// The id of the node that is starting.
    pub fn node(&self) -> Option<String> {
        self.0.lock().clone()
    }
}

impl PartialEq for DaemonStart {
    fn eq(&self, other: &Self) -> bool {
        self.node() == other.node()
    }
}
