//! Why the settings cannot be used.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read the settings file {}: {source}. Check its path and permissions", path.display())]
    Unreadable { path: PathBuf, source: std::io::Error },
    #[error("{} is not valid TOML at line {line}: {problem}. Correct that line", path.display())]
    Syntax { path: PathBuf, line: usize, problem: String },
    #[error("setting {key}: {problem}. Correct it in the settings file or the environment")]
    Rejected { key: String, problem: String },
    #[error("the environment variable {name} {problem}. Correct it, or unset it")]
    Variable { name: String, problem: String },
    #[error("setting {key} {problem}")]
    Invalid { key: &'static str, problem: String },
}

impl ConfigError {
    pub fn invalid(key: &'static str, problem: impl Into<String>) -> Self {
        Self::Invalid { key, problem: problem.into() }
    }
}
