//! Applies the `FEEDKEEPER_` variables. One that names a setting is applied or refused.

use figment::Figment;
use figment::error::Kind;
use figment::providers::Env;
use figment::value::Value;

use super::{Config, ConfigError};

const PREFIX: &str = "FEEDKEEPER_";
/// The sections that turn a feature on by being there.
const FEATURES: [&str; 3] = ["backup", "changes", "statistics"];

/// This process's variables, as keys such as `push.listen`.
pub(super) fn variables() -> Vec<(String, String)> {
    Env::prefixed(PREFIX)
        .iter()
        .map(|(key, text)| (key.as_str().replace("__", "."), text))
        .collect()
}

/// Gives the layer that overrides the file's `settings`, and takes out of them what must not stay.
pub(super) fn overrides(
    settings: &mut toml::Table,
    variables: impl Iterator<Item = (String, String)>,
) -> Result<Figment, ConfigError> {
    let (switches, variables): (Vec<_>, Vec<_>) =
        variables.partition(|(key, _)| FEATURES.contains(&key.as_str()));
    let mut turned_off = Vec::new();
    for (feature, text) in switches {
        match Value::from(text).to_bool_lossy() {
            Some(true) => {
                settings.entry(feature).or_insert(toml::Table::new().into());
            }
            Some(false) => {
                settings.remove(&feature);
                turned_off.push(feature);
            }
            None => return Err(refuse(&feature, "must be true or false".into())),
        }
    }
    let mut layer = Figment::new();
    for (key, text) in variables {
        match key.split_once('.') {
            Some((section, _)) if turned_off.iter().any(|it| it == section) => continue,
            // A URL in the environment must override a `url_file` or `webhook_file` in the
            // settings. Otherwise a test run would use the production URL.
            Some((section, name @ ("url" | "webhook"))) => {
                if let Some(toml::Value::Table(section)) = settings.get_mut(section) {
                    section.remove(&format!("{name}_file"));
                }
            }
            None if !["data_dir", "reports"].contains(&key.as_str()) => {
                refuse_if_misspelt(&key)?;
                continue;
            }
            _ => {}
        }
        // Only lists are parsed here, so that a token such as 007 stays as it was typed.
        let list = text.parse().ok().filter(toml::Value::is_array);
        layer = layer.merge((key, list.unwrap_or(toml::Value::String(text))));
    }
    Ok(layer)
}

/// Fails for a section's name, or a setting that lacks an underscore. Any other variable may be
/// someone else's: Kubernetes sets `FEEDKEEPER_PORT`, and an image may set `FEEDKEEPER_VERSION`.
fn refuse_if_misspelt(key: &str) -> Result<(), ConfigError> {
    let dotted = key.replacen('_', ".", 1);
    let tried = Figment::from((&dotted, "")).extract::<Config>();
    match tried.map_err(|error| error.kind) {
        Err(Kind::UnknownField(..)) => Ok(()),
        _ if dotted == key => Err(refuse(key, format!("must name a key: {}__<KEY>", name(key)))),
        _ => Err(refuse(key, format!("must be written {}", name(&dotted)))),
    }
}

fn refuse(key: &str, problem: String) -> ConfigError {
    ConfigError::Variable { name: name(key), problem }
}

fn name(key: &str) -> String {
    format!("{PREFIX}{}", key.replace('.', "__")).to_uppercase()
}
