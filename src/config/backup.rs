//! `[backup]`: the backup schema and its history.

use serde::Deserialize;
use url::Url;

use super::{ConfigError, Database};

/// The longest name that MySQL gives a schema.
const MAX_NAME_LENGTH: usize = 64;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Backup {
    /// Defaults to the feed database's name with `_backup` added.
    pub schema: Option<String>,
    pub history: Vec<String>,
}

impl Default for Backup {
    fn default() -> Self {
        let history = ["event", "result", "incident", "outcome", "bettingoffer"];
        Self { schema: None, history: history.map(String::from).into() }
    }
}

impl Backup {
    pub(super) fn check(&self, database: &Database) -> Result<(), ConfigError> {
        let Some(schema) = &self.schema else { return Ok(()) };
        let url = database.url.as_ref().and_then(|url| Url::parse(url.expose()).ok());
        let problem = if !(1..=MAX_NAME_LENGTH).contains(&schema.chars().count()) {
            "must have 1 to 64 characters. Correct it, or leave it out for the default"
        } else if url.is_some_and(|url| url.path().eq_ignore_ascii_case(&format!("/{schema}"))) {
            "names the feed's own database. Name another, or leave it out for the default"
        } else {
            return Ok(());
        };
        Err(ConfigError::invalid("backup.schema", problem))
    }
}
