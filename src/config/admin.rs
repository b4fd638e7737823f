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
        if self.token.iter().any(|token| token.expose().trim().is_empty()) {
            let problem = "is empty. Give it a value, or remove it";
            return Err(ConfigError::invalid("admin.token", problem));
        }
        Ok(())
    }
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
