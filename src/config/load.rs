//! Reads the settings file, applies environment overrides, and resolves paths and secrets.

use std::path::{Path, PathBuf};

use figment::Figment;
use figment::error::{Actual, Kind};
use figment::providers::Serialized;

use super::{Config, ConfigError, Secret, environment};

/// The settings file to use when none is named.
pub fn default_file() -> Option<PathBuf> {
    let places = ["feedkeeper.toml", "/etc/feedkeeper/feedkeeper.toml"];
    places.map(PathBuf::from).into_iter().find(|path| path.exists())
}

impl Config {
    pub fn load(file: Option<&Path>) -> Result<Self, ConfigError> {
        Self::from_sources(file, environment::variables().into_iter())
    }

    fn from_sources(
        file: Option<&Path>,
        variables: impl Iterator<Item = (String, String)>,
    ) -> Result<Self, ConfigError> {
        let mut settings = file.map(read_toml).transpose()?.unwrap_or_default();
        let overrides = environment::overrides(&mut settings, variables)?;
        let layers = Figment::from(Serialized::defaults(settings)).merge(overrides);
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
    fn a_variable_that_almost_names_a_setting_is_refused() {
        let error = load("", &[("database_url", "mysql://db/sports")]).unwrap_err().to_string();
        assert!(error.contains("FEEDKEEPER_DATABASE__URL"), "{error}");
        for key in ["push_token", "alerts", "log", "backup"] {
            let error = load("", &[(key, "31337")]).unwrap_err().to_string();
            assert!(error.contains(&format!("FEEDKEEPER_{} ", key.to_uppercase())), "{error}");
            assert!(!error.contains("31337"), "{error}");
        }
        for key in ["push.", ".token", "push..token"] {
            assert!(load("", &[(key, "a")]).is_err(), "{key}");
        }
    }

    #[test]
    fn unrelated_variables_are_ignored() {
        let others = [
            ("port", "tcp://10.0.0.1:8080"),
            ("push_port", "tcp://10.0.0.1:8080"),
            ("port_8080_tcp", "tcp://10.0.0.1:8080"),
            ("admin_port_8081_tcp_addr", "10.0.0.1"),
            ("service_host", "10.0.0.1"),
            ("db_service_port_mysql", "3306"),
            ("test_seed", "1"),
            ("version", "1"),
            ("config", "x"),
            ("data_dir", "/d"),
        ];
        assert_eq!(load("", &others).unwrap().data_dir, Path::new("/d"));
    }

    #[test]
    fn a_variable_turns_a_feature_on_or_off() {
        let on = [("backup", "true"), ("changes", "true"), ("statistics", "1")];
        let config = load("backup.history = ['event']", &on).unwrap();
        assert_eq!(config.backup.unwrap().history, ["event"]);
        assert!(config.changes.is_some() && config.statistics.is_some());
        let off = [("changes.keep", "1h"), ("changes", "false"), ("backup", "false")];
        let config = load("[backup]", &off).unwrap();
        assert_eq!((config.backup, config.changes), (None, None));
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
