//! `[admin]`: the console's listener.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::{ConfigError, Secret};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Admin {
    pub listen: SocketAddr,
    #[serde(deserialize_with = "super::secret::one_or_many")]
    pub token: Vec<Secret>,
    pub token_file: Option<PathBuf>,
    /// Opens only the data routes.
    #[serde(deserialize_with = "super::secret::one_or_many")]
    pub read_token: Vec<Secret>,
    pub read_token_file: Option<PathBuf>,
    /// The sites whose pages may read the data routes, or `*`.
    #[serde(deserialize_with = "origins")]
    pub allow_origins: Vec<String>,
    /// How many requests may read the change log at once.
    pub max_readers: usize,
    /// Names by which the listener is reached, besides `localhost` and plain addresses.
    #[serde(deserialize_with = "host_names")]
    pub hosts: Vec<String>,
    pub allow_unprotected: bool,
}

impl Default for Admin {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8081).into(),
            token: Vec::new(),
            token_file: None,
            read_token: Vec::new(),
            read_token_file: None,
            allow_origins: Vec::new(),
            max_readers: 2000,
            hosts: Vec::new(),
            allow_unprotected: false,
        }
    }
}

impl Admin {
    /// Refuses a listener through which anyone on the network could pause the feed or delete files.
    pub fn check_exposure(&self) -> Result<(), ConfigError> {
        let local = self.listen.ip().to_canonical().is_loopback();
        if local || self.allow_unprotected || !self.token.is_empty() {
            return Ok(());
        }
        let problem = format!(
            "is {}, where anyone who can reach it could pause the feed or discard files. Set \
             admin.token, or admin.allow_unprotected = true if a firewall guards it",
            self.listen
        );
        Err(ConfigError::invalid("admin.listen", problem))
    }

    pub(super) fn resolve(&mut self, base: &Path) -> Result<(), ConfigError> {
        if let Some(file) = &self.token_file {
            self.token.extend(Secret::read_lines("admin.token_file", &base.join(file))?);
        }
        if let Some(file) = &self.read_token_file {
            self.read_token.extend(Secret::read_lines("admin.read_token_file", &base.join(file))?);
        }
        for (key, tokens) in [("admin.token", &self.token), ("admin.read_token", &self.read_token)]
        {
            if tokens.iter().any(|token| token.expose().trim().is_empty()) {
                return Err(ConfigError::invalid(key, "is empty. Give it a value, or remove it"));
            }
        }
        let problem = if self.token.is_empty() && !self.read_token.is_empty() {
            "would protect nothing, since every route is open without admin.token. Set that too"
        } else if self.read_token.iter().any(|token| self.token.contains(token)) {
            "is the same as admin.token, so a site could pause the feed. Choose another"
        } else {
            return Ok(());
        };
        Err(ConfigError::invalid("admin.read_token", problem))
    }
}

/// Accepts one origin or a list, and normalizes each as a browser does in its `Origin` header.
fn origins<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let origin = |text: &str| match url::Url::parse(text) {
        _ if text == "*" => Ok(text.to_owned()),
        Ok(url) if url.origin().is_tuple() && url.path() == "/" && !text.contains('*') => {
            Ok(url.origin().ascii_serialization())
        }
        _ => Err(D::Error::custom(format!(
            "{text:?} is no origin such as https://www.example.com, without a path, nor \"*\""
        ))),
    };
    super::secret::one_or_many(input)?.iter().map(|text| origin(text.expose().trim())).collect()
}

/// Accepts one name or a list, and normalizes each as a browser does in its `Host` header.
fn host_names<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let name = |text: &str| match url::Host::parse(text.trim_end_matches('.')) {
        Ok(host) if !text.contains('*') => Ok(host.to_string()),
        _ => Err(D::Error::custom(format!(
            "{text:?} is no name such as feed.example.org, without scheme, port or wildcard"
        ))),
    };
    super::secret::one_or_many(input)?.iter().map(|text| name(text.expose().trim())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn off_loopback_the_listener_needs_a_token_or_consent() {
        let exposure = |more| {
            let admin: Admin = toml::from_str(&format!("listen = '[::]:81'\n{more}")).unwrap();
            admin.check_exposure()
        };
        assert!(exposure("").unwrap_err().to_string().contains("admin.token"));
        exposure("token = 'a'").unwrap();
        exposure("allow_unprotected = true").unwrap();
    }

    #[test]
    fn a_read_token_needs_a_different_admin_token() {
        let resolve = |text| toml::from_str::<Admin>(text).unwrap().resolve(Path::new(""));
        resolve("token = 'a'\nread_token = 'b'").unwrap();
        for wrong in ["read_token = 'b'", "token = ['a', 'b']\nread_token = 'b'"] {
            assert!(resolve(wrong).unwrap_err().to_string().contains("admin.token"), "{wrong}");
        }
    }

    #[test]
    fn origins_are_normalized_as_browsers_send_them() {
        let read = |text| toml::from_str::<Admin>(&format!("allow_origins = {text}"));
        let origins = read("['HTTPS://Scores.example:443/', '*']").unwrap().allow_origins;
        assert_eq!(origins, ["https://scores.example", "*"]);
        for wrong in ["'scores.example'", "'https://scores.example/live'", "'https://*.example'"] {
            assert!(read(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn host_names_are_normalized_as_browsers_send_them() {
        let hosts = |text| toml::from_str::<Admin>(&format!("hosts = {text}")).map(|it| it.hosts);
        assert_eq!(
            hosts("['Feed.Example.', 'må.test']").unwrap(),
            ["feed.example", "xn--m-2fa.test"]
        );
        for wrong in ["'https://feed.example'", "'feed.example:8081'", "'*'"] {
            assert!(hosts(wrong).unwrap_err().to_string().contains("without scheme"), "{wrong}");
        }
    }
}
