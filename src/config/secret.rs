//! Passwords, tokens and secret URLs.

use std::fmt;
use std::path::Path;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::ConfigError;

/// A setting that must never be printed. It has no `Display`, and its `Debug` hides it.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// The lines of the file that setting `key` names, without comments. There is at least one.
    pub fn read_lines(key: &'static str, path: &Path) -> Result<Vec<Self>, ConfigError> {
        if path.to_string_lossy().contains("://") {
            let problem = "is a URL, where the name of a file that holds one belongs";
            return Err(ConfigError::invalid(key, problem));
        }
        let invalid = |problem: String| ConfigError::Invalid {
            key,
            problem: format!("{} {problem}", path.display()),
        };
        let text = std::fs::read_to_string(path).map_err(|error| {
            invalid(format!("cannot be read: {error}. Check its path and permissions"))
        })?;
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let values = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        let secrets: Vec<_> = values.map(Self::new).collect();
        if secrets.is_empty() {
            return Err(invalid("is empty, or has only comments. Write the value into it".into()));
        }
        Ok(secrets)
    }

    /// Replaces `secret` by the first line of `file`, if a file is named.
    pub(super) fn read_into(
        secret: &mut Option<Self>,
        key: &'static str,
        file: Option<&Path>,
    ) -> Result<(), ConfigError> {
        if let Some(file) = file {
            *secret = Self::read_lines(key, file)?.into_iter().next();
        }
        Ok(())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<secret>")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        // The usual message would quote the value.
        String::deserialize(input)
            .map(Self)
            .map_err(|_| D::Error::custom("expected text in quotes"))
    }
}

/// Accepts `key = "a"` as well as `key = ["a", "b"]`.
pub(super) fn one_or_many<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Secret>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected text in quotes, or a list of such texts")]
    enum OneOrMany {
        One(Secret),
        Many(Vec<Secret>),
    }
    Ok(match OneOrMany::deserialize(input)? {
        OneOrMany::One(secret) => vec![secret],
        OneOrMany::Many(secrets) => secrets,
    })
}
