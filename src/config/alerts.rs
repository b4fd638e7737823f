//! `[alerts]`: limits and the webhook.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;
use url::Url;

use super::alert_kinds::Kind;
use super::{ConfigError, Secret};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {
    pub webhook: Option<Secret>,
    pub webhook_file: Option<PathBuf>,
    /// How long an alert or its recovery must last before it is posted.
    #[serde(with = "humantime_serde")]
    pub delay: Duration,
    /// If unset, it is learnt from the silences of earlier days.
    #[serde(with = "humantime_serde")]
    pub silent_after: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub behind_after: Duration,
    /// How long an error, drift or a gap counts as new.
    #[serde(with = "humantime_serde")]
    pub new_for: Duration,
    pub disk_low: Option<ByteSize>,
    pub ignore: Vec<Kind>,
}

impl Default for Alerts {
    fn default() -> Self {
        Self {
            webhook: None,
            webhook_file: None,
            delay: Duration::from_secs(15),
            silent_after: None,
            behind_after: Duration::from_secs(60),
            new_for: Duration::from_secs(3600),
            disk_low: None,
            ignore: Vec::new(),
        }
    }
}

impl Alerts {
    pub(super) fn resolve(&mut self, base: &Path) -> Result<(), ConfigError> {
        self.webhook_file = self.webhook_file.take().map(|file| base.join(file));
        Secret::read_into(&mut self.webhook, "alerts.webhook_file", self.webhook_file.as_deref())?;
        let is_web = |url: Url| ["http", "https"].contains(&url.scheme());
        if self.webhook.as_ref().is_some_and(|url| !Url::parse(url.expose()).is_ok_and(is_web)) {
            let problem = "is not a web address. Give the whole URL, starting with https://";
            return Err(ConfigError::invalid("alerts.webhook", problem));
        }
        let spans = [
            ("alerts.silent_after", self.silent_after),
            ("alerts.behind_after", Some(self.behind_after)),
            ("alerts.new_for", Some(self.new_for)),
        ];
        match spans.iter().find(|(_, span)| span.is_some_and(|it| it < Duration::from_secs(1))) {
            Some((key, _)) => Err(ConfigError::invalid(
                key,
                "is too short. Use 1s or more, or turn the alert off with alerts.ignore",
            )),
            None => Ok(()),
        }
    }
}
