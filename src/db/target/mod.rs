//! Where the database is, and how a connection to it is opened.

mod choice;
mod hosts;
mod login;
mod probe;
mod url;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, SqliteConnection};
use tokio::sync::Mutex;

use hosts::Hosts;
pub(super) use hosts::Route;

use super::connection::{Link, MAX_WAL_BYTES, Wal};
use super::{Connection, DbError, Engine};
use crate::config::{Config, ConfigError};

/// SQLite sleeps ever longer within this time. Keeping it short, and trying again ourselves,
/// lets a waiting writer into the brief gaps between another process's transactions.
const SQLITE_BUSY_TIMEOUT: Duration = Duration::from_millis(8);

/// Opens connections. Cheap to clone, and its `Display` holds no password.
#[derive(Clone)]
pub struct Database {
    location: Arc<Location>,
    timeout: Duration,
}

enum Location {
    MySql(Arc<Hosts>),
    /// SQLite has one writer at a time. `writers` queues those of this process fairly.
    Sqlite {
        file: PathBuf,
        writers: Arc<Mutex<Wal>>,
    },
}

impl Database {
    pub fn new(config: &Config) -> Result<Self, ConfigError> {
        let sqlite = |file| Location::Sqlite { file, writers: Arc::default() };
        let location = match config.database.url.as_ref().map(|url| url.expose()) {
            None => sqlite(config.data_dir.join("feed.db")),
            Some(url) => match url.strip_prefix("sqlite://") {
                Some(file) => sqlite(file.into()),
                None => {
                    let (hosts, tls_files) = (url::hosts(url)?, url::tls_files(url));
                    Location::MySql(Hosts::new(hosts, tls_files, config.database.timeout))
                }
            },
        };
        Ok(Self { location: Arc::new(location), timeout: config.database.timeout })
    }

    pub fn engine(&self) -> Engine {
        match *self.location {
            Location::MySql(_) => Engine::MySql,
            Location::Sqlite { .. } => Engine::Sqlite,
        }
    }

    pub fn sqlite_file(&self) -> Option<&Path> {
        match &*self.location {
            Location::MySql(_) => None,
            Location::Sqlite { file, .. } => Some(file),
        }
    }

    /// A connection for our own SQL: strict, READ COMMITTED, and with a deadline on every call.
    pub async fn connect(&self) -> Result<Connection, DbError> {
        let mut connection = match &*self.location {
            Location::MySql(hosts) => hosts.connect().await?,
            Location::Sqlite { file, writers } => {
                let link = tokio::time::timeout(self.timeout, open_sqlite(file)).await;
                let link = link.map_err(|_| DbError::Timeout(self.timeout))??;
                let link = Link::Sqlite(link, Arc::clone(writers));
                Connection::start(link, self.timeout, None).await?
            }
        };
        connection.forbid_stale_reads().await?;
        Ok(connection)
    }

    /// A connection for a script or a report. It keeps our `sql_mode` until
    /// [`Connection::use_server_sql_mode`] is called.
    pub async fn connect_for_customer(&self) -> Result<Connection, DbError> {
        let mut connection = self.connect().await?;
        connection.restore_server_settings().await?;
        Ok(connection)
    }
}

async fn open_sqlite(file: &Path) -> Result<SqliteConnection, DbError> {
    let mut options = SqliteConnectOptions::new()
        .filename(file)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .pragma("journal_size_limit", MAX_WAL_BYTES.to_string())
        // A file leaves the inbox on the strength of a commit.
        .synchronous(SqliteSynchronous::Full)
        .busy_timeout(SQLITE_BUSY_TIMEOUT)
        .with_regexp()
        .disable_statement_logging();
    // Large sorts and temporary tables need files, and SQLite knows nothing of our fallback.
    if let Some(folder) = crate::util::temp_dir::fallback().as_deref().and_then(Path::to_str) {
        options =
            options.pragma("temp_store_directory", format!("'{}'", folder.replace('\'', "''")));
    }
    loop {
        match options.connect().await.map_err(DbError::from) {
            Err(DbError::Conflict(_)) => tokio::time::sleep(SQLITE_BUSY_TIMEOUT).await,
            opened => return opened,
        }
    }
}

impl fmt::Display for Database {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.location {
            Location::MySql(hosts) => hosts.fmt(out),
            Location::Sqlite { file, .. } => write!(out, "sqlite://{}", file.display()),
        }
    }
}
