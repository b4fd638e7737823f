use serde::Deserialize;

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
