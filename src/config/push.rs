use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use ipnet::IpNet;
use serde::Deserialize;

use super::{ConfigError, Secret};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Push {
    pub listen: SocketAddr,
    #[serde(deserialize_with = "super::secret::one_or_many")]
    pub token: Vec<Secret>,
    pub token_file: Option<PathBuf>,
    pub allow: Vec<IpNet>,
    pub max_size: ByteSize,
    pub min_free: Option<ByteSize>,
}

impl Default for Push {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8080).into(),
            token: Vec::new(),
            token_file: None,
            allow: Vec::new(),
            max_size: ByteSize::mib(512),
            min_free: None,
        }
    }
}

impl Push {
    pub(super) fn finish(&mut self, base: &Path) -> Result<(), ConfigError> {
        if let Some(file) = &self.token_file {
            self.token.extend(Secret::read_lines("push.token_file", &base.join(file))?);
        }
        Ok(())
    }
}
