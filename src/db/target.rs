//! Where the database is, and how a connection to it is opened.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::mysql::MySqlConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use tokio::sync::Mutex;
use url::Url;

use super::connection::Link;
use super::{Connection, DbError, Engine};
use crate::config::{Config, ConfigError};

/// SQLite sleeps ever longer within this time. Keeping it short, and trying again ourselves,
/// lets a waiting writer into the brief gaps between another process's transactions.
const SQLITE_BUSY_SPELL: Duration = Duration::from_millis(8);

/// sqlx ignores any other option, which would turn a misspelt `ssl-mode` into no TLS at all.
const URL_OPTIONS: [&str; 12] = [
    "ssl-mode",
    "sslmode",
    "ssl-ca",
    "sslca",
    "ssl-cert",
    "sslcert",
    "ssl-key",
    "sslkey",
    "tls-sni-servername",
    "socket",
    "timezone",
    "time-zone",
];

/// Opens connections. Cheap to clone, and its `Display` holds no password.
#[derive(Clone)]
pub struct Database {
    place: Arc<Place>,
    timeout: Duration,
}

enum Place {
    MySql(Box<MySqlConnectOptions>),
    /// SQLite has one writer at a time; `writers` makes this process's own take fair turns.
    Sqlite {
        file: PathBuf,
        writers: Arc<Mutex<()>>,
    },
}

impl Database {
    pub fn new(config: &Config) -> Result<Self, ConfigError> {
        let sqlite = |file| Place::Sqlite { file, writers: Arc::default() };
        let place = match config.database.url.as_ref().map(|url| url.expose()) {
            None => sqlite(config.data_dir.join("feed.db")),
            Some(url) => match url.strip_prefix("sqlite://") {
                Some(file) => sqlite(file.into()),
                None => Place::MySql(Box::new(mysql_options(url)?)),
            },
        };
        Ok(Self { place: Arc::new(place), timeout: config.database.timeout })
    }

    pub fn engine(&self) -> Engine {
        match *self.place {
            Place::MySql(_) => Engine::MySql,
            Place::Sqlite { .. } => Engine::Sqlite,
        }
    }

    pub fn sqlite_file(&self) -> Option<&Path> {
        match &*self.place {
            Place::MySql(_) => None,
            Place::Sqlite { file, .. } => Some(file),
        }
    }

    /// A connection for our own SQL: strict, READ COMMITTED, and with a deadline on every call.
    pub async fn connect(&self) -> Result<Connection, DbError> {
        let mut connection = self.connect_for_customer().await?;
        if self.engine() == Engine::MySql {
            // Strict, so that nothing is cut; but zero dates are allowed, since the kit's tables
            // have them as defaults, and an id of 0 must not draw from their AUTO_INCREMENT.
            let mode = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION";
            connection.execute(&format!("SET SESSION sql_mode = '{mode}'")).await?;
        }
        Ok(connection)
    }

    /// The same with the server's own `sql_mode`, as the customer's SQL was written for.
    pub async fn connect_for_customer(&self) -> Result<Connection, DbError> {
        let link = tokio::time::timeout(self.timeout, self.open()).await;
        let link = link.map_err(|_| DbError::Silent(self.timeout))??;
        Connection::start(link, self.timeout).await
    }

    async fn open(&self) -> Result<Link, DbError> {
        match &*self.place {
            Place::MySql(options) => Ok(Link::MySql(options.connect().await?)),
            Place::Sqlite { file, writers } => {
                let options = SqliteConnectOptions::new()
                    .filename(file)
                    .create_if_missing(true)
                    .journal_mode(SqliteJournalMode::Wal)
                    // A file leaves the inbox on the strength of a commit.
                    .synchronous(SqliteSynchronous::Full)
                    .busy_timeout(SQLITE_BUSY_SPELL)
                    .disable_statement_logging();
                loop {
                    match options.connect().await.map_err(DbError::from) {
                        Err(DbError::Contended(_)) => tokio::time::sleep(SQLITE_BUSY_SPELL).await,
                        opened => return Ok(Link::Sqlite(opened?, Arc::clone(writers))),
                    }
                }
            }
        }
    }
}

fn mysql_options(url: &str) -> Result<MySqlConnectOptions, ConfigError> {
    // No message may quote the URL or a part of it: a stray character moves the password anywhere.
    let invalid = |problem: &str| ConfigError::invalid("database.url", problem);
    let malformed = || {
        invalid(
            "is not a database URL. Write mysql://user:password@host:port/database or \
             sqlite://path, with any of @ : / ? # % in the password percent-encoded",
        )
    };
    let url = Url::parse(url).map_err(|_| malformed())?;
    if !["mysql", "mariadb"].contains(&url.scheme())
        || url.fragment().is_some()
        || url.path().contains('@')
    {
        return Err(malformed());
    }
    if url.query_pairs().any(|(key, _)| !URL_OPTIONS.contains(&&*key)) {
        return Err(invalid(&format!("has an unknown option. Use {}", URL_OPTIONS.join(", "))));
    }
    let mut options = MySqlConnectOptions::from_url(&url).map_err(|_| {
        invalid("has a wrong option. ssl-mode is disabled, preferred, required, verify_ca or verify_identity")
    })?;
    if options.get_database().is_none() {
        return Err(invalid("names no database. Add it after the host, as in mysql://host/sports"));
    }
    if !url.query_pairs().any(|(key, _)| key.starts_with("time")) {
        // The server's own zone, so that a TIMESTAMP column reads back as the feed sent it.
        options = options.timezone(None);
    }
    Ok(options.pipes_as_concat(false).no_engine_substitution(false).disable_statement_logging())
}

impl fmt::Display for Database {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.place {
            Place::MySql(options) => {
                let (host, port) = (options.get_host(), options.get_port());
                write!(out, "mysql://{host}:{port}/{}", options.get_database().unwrap_or(""))
            }
            Place::Sqlite { file, .. } => write!(out, "sqlite://{}", file.display()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_url_is_refused_without_being_quoted() {
        let urls = [
            "postgres://me:hunter2@db/sports",
            "mysql://me:hunter2@db",
            "mysql://me:1/hunter2@db/sports",
            "mysql://me:hunter2#@db/sports",
            "mysql://me:hunter2@db/sports?ssl_mode=required",
            "mysql://me:hunter2@db/sports?ssl-mode=hunter2",
        ];
        for url in urls {
            let error = mysql_options(url).err().unwrap().to_string();
            assert!(error.contains("database.url") && !error.contains("hunter2"), "{error}");
        }
    }
}
