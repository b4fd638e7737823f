//! Reads the settings file, applies environment overrides, and resolves paths and secrets.

use std::path::{Path, PathBuf};

use figment::Figment;
use figment::error::{Actual, Kind};
use figment::providers::{Env, Serialized};

use super::{Config, ConfigError, Secret};

const PREFIX: &str = "FEEDKEEPER_";

/// The settings file to use when none is named.
pub fn default_file() -> Option<PathBuf> {
    let places = ["feedkeeper.toml", "/etc/feedkeeper/feedkeeper.toml"];
    places.map(PathBuf::from).into_iter().find(|path| path.exists())
}

impl Config {
    pub fn load(file: Option<&Path>) -> Result<Self, ConfigError> {
        let environment = Env::prefixed(PREFIX).split("__");
        Self::from_sources(file, environment.iter().map(|(key, text)| (key.to_string(), text)))
    }

    fn from_sources(
        file: Option<&Path>,
        environment: impl Iterator<Item = (String, String)>,
    ) -> Result<Self, ConfigError> {
        let (mut settings, mut layers) = (file.map(read_toml).transpose()?, Figment::new());
        for (key, text) in environment {
            // Only `data_dir` is outside a section. Other variables with our prefix are ignored.
            let Some((section, name)) = key.split_once('.') else {
                check_double_underscore(&key)?;
                layers = if key == "data_dir" { layers.merge((key, text)) } else { layers };
                continue;
            };
            // A URL in the environment must override a `url_file` or `webhook_file` in the
            // settings. Otherwise a test run would use the production URL.
            if ["url", "webhook"].contains(&name)
                && let Some(toml::Value::Table(section)) =
                    settings.as_mut().and_then(|settings| settings.get_mut(section))
            {
                section.remove(&format!("{name}_file"));
            }
            // Only lists are parsed here, so that a token such as 007 stays as it was typed.
            let list = text.parse().ok().filter(toml::Value::is_array);
            layers = layers.merge((key, list.unwrap_or(toml::Value::String(text))));
        }
        let layers =
            Figment::from(Serialized::defaults(settings.unwrap_or_default())).merge(layers);
        let mut config: Self = layers.extract_lossy().map_err(|error| ConfigError::Rejected {
            key: error.path.join("."),
            problem: match error.kind {
                // The value may be a secret under the wrong key.
                Kind::InvalidType(Actual::Str(_), expected) => {
                    format!("invalid type: found text, expected {expected}")
                }
                kind => kind.to_string(),
            },
        })?;
        config.file = file.map(Path::to_owned);
        // Paths are relative to the settings file, unless that is a device or a pipe.
        let folder = file.filter(|file| file.is_file()).and_then(Path::parent);
        config.resolve(folder.unwrap_or(Path::new("")))?;
        Ok(config)
    }

    fn resolve(&mut self, base: &Path) -> Result<(), ConfigError> {
        let folders = &mut self.folders;
        let paths = [&mut folders.inbox, &mut folders.parsed, &mut folders.error]
            .into_iter()
            .chain([&mut self.database.url_file])
            .flatten()
            .chain([&mut self.data_dir])
            .chain(self.statistics.iter_mut().map(|statistics| &mut statistics.script))
            .chain(self.reports.iter_mut().map(|report| &mut report.query));
        for path in paths {
            *path = base.join(&*path);
        }
        self.database.resolve()?;
        if let Some(url) = &mut self.database.url
            && let Some(path) = url.expose().strip_prefix("sqlite:")
        {
            let path = base.join(path.strip_prefix("//").unwrap_or(path));
            *url = Secret::new(format!("sqlite://{}", path.display()));
        }
        self.backup.iter().try_for_each(|backup| backup.check(&self.database))?;
        self.push.resolve(base)?;
        self.alerts.resolve(base)?;
        super::reports::check(&self.reports)?;
        self.admin.resolve(base)
    }
}

/// Fails if `variable` would be a setting with one more underscore.
fn check_double_underscore(variable: &str) -> Result<(), ConfigError> {
    let Some((section, name)) = variable.split_once('_') else { return Ok(()) };
    let key = format!("{section}.{name}");
    match Figment::from((&key, "")).extract::<Config>().map_err(|error| error.kind) {
        Err(figment::error::Kind::UnknownField(..)) => Ok(()),
        _ => {
            let right = format!("{PREFIX}{section}__{name}").to_uppercase();
            Err(ConfigError::Rejected {
                key,
                problem: format!("its variable must be written {right}"),
            })
        }
    }
}

fn read_toml(path: &Path) -> Result<toml::Table, ConfigError> {
    let text = std::fs::read_to_string(path)
        .map_err(|source| ConfigError::Unreadable { path: path.to_owned(), source })?;
    // The parser's own message quotes the line, which may hold a password.
    toml::from_str(&text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        ConfigError::Syntax {
            path: path.to_owned(),
            line: 1 + before.filter(|byte| *byte == b'\n').count(),
            problem: error.message().to_owned(),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(text: &str, environment: &[(&str, &str)]) -> Result<Config, ConfigError> {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("feedkeeper.toml");
        std::fs::write(&file, text).unwrap();
        let environment = environment.iter().map(|(key, text)| (key.to_string(), text.to_string()));
        Config::from_sources(Some(&file), environment)
    }

    #[test]
    fn an_unknown_key_is_named() {
        let error = load("[push]\nlisen = 1", &[]).unwrap_err().to_string();
        assert!(error.contains("push.lisen"), "{error}");
    }

    #[test]
    fn the_environment_wins_and_keeps_text_as_typed() {
        let environment =
            [("push.token", "007"), ("statistics.threshold", "3"), ("backup.history", "['event']")];
        let config = load("\u{feff}[push]\r\ntoken = 'old'\r\n", &environment).unwrap();
        assert_eq!(config.push.token, [Secret::new("007")]);
        assert_eq!(config.statistics.unwrap().threshold, 3);
        assert_eq!(config.backup.unwrap().history, ["event"]);
    }

    #[test]
    fn a_url_in_the_environment_wins_over_the_settings_own_file_for_it() {
        let environment = [("database.url", "mysql://rehearsal/sports")];
        let config = load("[database]\nurl_file = 'production.url'", &environment).unwrap();
        assert_eq!(config.database.url, Some(Secret::new("mysql://rehearsal/sports")));
    }

    #[test]
    fn a_missing_underscore_is_reported_and_unrelated_variables_are_ignored() {
        let error = load("", &[("database_url", "mysql://db/sports")]).unwrap_err().to_string();
        assert!(error.contains("FEEDKEEPER_DATABASE__URL"), "{error}");
        let strangers =
            [("push_port", "1"), ("test_seed", "1"), ("config", "x"), ("data_dir", "/d")];
        assert_eq!(load("", &strangers).unwrap().data_dir, Path::new("/d"));
    }

    #[test]
    fn paths_are_relative_to_the_file() {
        let config = load("[database]\nurl = 'sqlite://x.db'", &[]).unwrap();
        let base = config.file.as_ref().unwrap().parent().unwrap();
        assert_eq!(config.inbox_dir(), base.join("data/inbox"));
        let url = format!("sqlite://{}/x.db", base.display());
        assert_eq!(config.database.url, Some(Secret::new(url)));
    }

    #[test]
    fn no_folder_is_put_beside_a_device() {
        let config = Config::from_sources(Some(Path::new("/dev/null")), std::iter::empty());
        assert_eq!(config.unwrap().data_dir, Path::new("data"));
    }

    #[test]
    fn a_comment_is_no_token() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "# the provider\r\nnew\r\n#\r\n #old\r\n").unwrap();
        let config = load(&format!("push.token_file = {:?}", file.path()), &[]).unwrap();
        assert_eq!(config.push.token, [Secret::new("new")]);
    }

    #[test]
    fn no_error_quotes_a_secret() {
        for text in [
            "[database]\nurl = \"mysql://me:31337@db",
            "[push]\ntoken = 31337",
            "database = 'mysql://me:31337@db/sports'",
            "database.url_file = 'mysql://me:31337@db/sports'",
        ] {
            let error = load(text, &[]).unwrap_err().to_string();
            assert!(!error.contains("31337"), "{error}");
        }
    }
}
