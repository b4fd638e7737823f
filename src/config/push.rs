//! `[push]`: the listener for pushes.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use ipnet::IpNet;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::{ConfigError, Secret};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Push {
    pub listen: SocketAddr,
    #[serde(deserialize_with = "super::secret::one_or_many")]
    pub token: Vec<Secret>,
    pub token_file: Option<PathBuf>,
    #[serde(deserialize_with = "networks")]
    pub allow: Vec<IpNet>,
    /// Peers whose `X-Forwarded-For` is believed.
    #[serde(deserialize_with = "networks")]
    pub trusted_proxies: Vec<IpNet>,
    pub allow_unprotected: bool,
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub max_size: ByteSize,
    pub min_free: Option<ByteSize>,
    pub max_uploads: usize,
    /// How long a sender may stall.
    #[serde(with = "humantime_serde")]
    pub timeout: Duration,
}

impl Default for Push {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8080).into(),
            token: Vec::new(),
            token_file: None,
            allow: Vec::new(),
            trusted_proxies: Vec::new(),
            allow_unprotected: false,
            tls_cert: None,
            tls_key: None,
            max_size: ByteSize::mib(512),
            min_free: None,
            max_uploads: 256,
            timeout: Duration::from_secs(30),
        }
    }
}

impl Push {
    pub(super) fn resolve(&mut self, base: &Path) -> Result<(), ConfigError> {
        if let Some(file) = &self.token_file {
            self.token.extend(Secret::read_lines("push.token_file", &base.join(file))?);
        }
        for path in [&mut self.tls_cert, &mut self.tls_key].into_iter().flatten() {
            *path = base.join(&*path);
        }
        let (cert, key) = (self.tls_cert.is_some(), self.tls_key.is_some());
        let blank_token = self.token.iter().any(|token| token.expose().trim().is_empty());
        let zero = "is zero, which would refuse every push. Raise it";
        let faults = [
            (blank_token, "push.token", "is empty. Give it a value, or remove it"),
            (cert && !key, "push.tls_key", "is missing. Name the key of push.tls_cert"),
            (key && !cert, "push.tls_cert", "is missing. Name the certificate of push.tls_key"),
            (self.max_size.as_u64() == 0, "push.max_size", zero),
            (self.max_uploads == 0, "push.max_uploads", zero),
            (self.timeout.is_zero(), "push.timeout", zero),
        ];
        match faults.into_iter().find(|(found, ..)| *found) {
            Some((_, key, problem)) => Err(ConfigError::invalid(key, problem)),
            None => Ok(()),
        }
    }

    /// Refuses a listener through which anyone on the network could write to the database.
    pub fn check_exposure(&self) -> Result<(), ConfigError> {
        let local = self.listen.ip().to_canonical().is_loopback();
        if local || self.allow_unprotected || !self.token.is_empty() || !self.allow.is_empty() {
            return Ok(());
        }
        let problem = format!(
            "is {}, where anyone who can reach it could push. Set push.token or push.allow, or \
             push.allow_unprotected = true if a firewall guards it",
            self.listen
        );
        Err(ConfigError::invalid("push.listen", problem))
    }

    /// The space that pushes must leave free on a disk of `total` bytes.
    pub fn min_free_of(&self, total: u64) -> u64 {
        self.min_free.map_or(ByteSize::gib(1).as_u64().min(total / 20), |chosen| chosen.as_u64())
    }
}

/// Accepts one network or a list, each in CIDR form or as a plain address.
fn networks<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<IpNet>, D::Error> {
    let texts = super::secret::one_or_many(input)?;
    let network = |text: &str| {
        let address = text.parse::<IpAddr>().map(|address| address.to_canonical().into());
        address.or_else(|_| text.parse()).map_err(|_| {
            D::Error::custom(format!("{text:?} is no address or network such as 203.0.113.0/24"))
        })
    };
    texts.iter().map(|text| network(text.expose().trim())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Push, String> {
        let mut push: Push = toml::from_str(text).map_err(|error| error.to_string())?;
        push.resolve(Path::new("/etc")).map_err(|error| error.to_string())?;
        Ok(push)
    }

    #[test]
    fn networks_are_read_with_or_without_a_prefix() {
        let push = read("allow = ['10.0.0.0/8', '::ffff:192.0.2.1']\ntrusted_proxies = '::1'");
        let Push { allow, trusted_proxies, .. } = push.unwrap();
        assert_eq!(
            format!("{allow:?} {trusted_proxies:?}"),
            "[10.0.0.0/8, 192.0.2.1/32] [::1/128]"
        );
        assert!(
            read("allow = 'example.org'").unwrap_err().contains("\"example.org\" is no address")
        );
    }

    #[test]
    fn a_setting_that_cannot_work_is_named() {
        for (text, key) in [
            ("token = ['a', '']", "push.token"),
            ("tls_cert = 'a.pem'", "push.tls_key"),
            ("max_uploads = 0", "push.max_uploads"),
        ] {
            assert!(read(text).unwrap_err().contains(key), "{text}");
        }
    }

    #[test]
    fn a_public_listener_needs_protection_or_consent() {
        let exposure =
            |more| read(&format!("listen = '0.0.0.0:80'\n{more}")).unwrap().check_exposure();
        assert!(exposure("").unwrap_err().to_string().contains("push.allow_unprotected"));
        for more in ["token = 'a'", "allow = '10.0.0.1'", "allow_unprotected = true"] {
            exposure(more).unwrap();
        }
        Push::default().check_exposure().unwrap();
    }
}
