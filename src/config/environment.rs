//! Applies the `FEEDKEEPER_` variables. Each is a setting, has a known other use, or is refused.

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
    let (switches, variables): (Vec<_>, Vec<_>) = variables
        .filter(|(key, text)| !has_another_use(key, text))
        .partition(|(key, _)| FEATURES.contains(&key.as_str()));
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
            None if !["data_dir", "reports"].contains(&key.as_str()) => return Err(unknown(&key)),
            _ => {}
        }
        // Only lists are parsed here, so that a token such as 007 stays as it was typed.
        let list = text.parse().ok().filter(toml::Value::is_array);
        layer = layer.merge((key, list.unwrap_or(toml::Value::String(text))));
    }
    Ok(layer)
}

/// Whether the variable is for the command line or the tests, or is one that Kubernetes sets for a
/// service named `feedkeeper` or `feedkeeper-…`.
fn has_another_use(key: &str, text: &str) -> bool {
    let words: Vec<_> = key.split('_').collect();
    let is_port = |word: &str| word.parse::<u16>().is_ok();
    ["config", "bin", "fuzz_rounds", "update_docs"].contains(&key)
        || key.starts_with("test_")
        || words.windows(2).any(|pair| matches!(pair, ["service", "host" | "port"]))
        || words.windows(2).any(|pair| pair[0] == "port" && is_port(pair[1]))
        || (words.ends_with(&["port"])
            && ["tcp://", "udp://", "sctp://"].iter().any(|scheme| text.starts_with(scheme)))
}

fn unknown(key: &str) -> ConfigError {
    let is_setting = |key: &str| {
        let tried = Figment::from((key, "")).extract::<Config>();
        !matches!(tried.map_err(|error| error.kind), Err(Kind::UnknownField(..)))
    };
    let dotted = key.replacen('_', ".", 1);
    let problem = if dotted != key && is_setting(&dotted) {
        format!("must be written {}", name(&dotted))
    } else {
        format!("is no setting. A setting is written {PREFIX}<SECTION>__<KEY>")
    };
    refuse(key, problem)
}

fn refuse(key: &str, problem: String) -> ConfigError {
    ConfigError::Variable { name: name(key), problem }
}

fn name(key: &str) -> String {
    format!("{PREFIX}{}", key.replace('.', "__")).to_uppercase()
}
