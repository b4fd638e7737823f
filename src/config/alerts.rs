use serde::Deserialize;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {}

impl Alerts {
    pub(super) fn finish(&mut self, _base: &std::path::Path) -> Result<(), super::ConfigError> {
        Ok(())
    }
}
