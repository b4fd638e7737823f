use std::net::SocketAddr;
use std::path::Path;

use serde::Deserialize;

use super::ConfigError;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Admin {
    pub listen: SocketAddr,
}

impl Default for Admin {
    fn default() -> Self {
        Self { listen: ([127, 0, 0, 1], 8081).into() }
    }
}

impl Admin {
    pub fn check_exposure(&self) -> Result<(), ConfigError> {
        Ok(())
    }

    pub(super) fn finish(&mut self, _base: &Path) -> Result<(), ConfigError> {
        Ok(())
    }
}
