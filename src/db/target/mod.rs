//! Where the database is, and how a connection to it is opened.

mod choice;
mod hosts;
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

use super::connection::Link;
use super::dialect::sql_mode;
use super::{Connection, DbError, Engine};
use crate::config::{Config, ConfigError};

/// SQLite sleeps ever longer within this time. Keeping it short, and trying again ourselves,
/// lets a waiting writer into the brief gaps between another process's transactions.
const SQLITE_BUSY_SPELL: Duration = Duration::from_millis(8);

/// Opens connections. Cheap to clone, and its `Display` holds no password.
#[derive(Clone)]
pub struct Database {
    place: Arc<Place>,
    timeout: Duration,
}

enum Place {
    MySql(Arc<Hosts>),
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
                None => Place::MySql(Hosts::new(url::hosts(url)?, config.database.timeout)),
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
            connection.execute(&format!("SET {}", sql_mode(true))).await?;
        }
        Ok(connection)
    }

    /// The same with the server's own `sql_mode`, as the customer's SQL was written for.
    pub async fn connect_for_customer(&self) -> Result<Connection, DbError> {
        let mut connection = match &*self.place {
            Place::MySql(hosts) => hosts.connect().await?,
            Place::Sqlite { file, writers } => {
                let link = tokio::time::timeout(self.timeout, open_sqlite(file)).await;
                let link = link.map_err(|_| DbError::Silent(self.timeout))??;
                let link = Link::Sqlite(link, Arc::clone(writers));
                Connection::start(link, self.timeout, None).await?
            }
        };
        connection.forbid_stale_reads().await?;
        Ok(connection)
    }
}

async fn open_sqlite(file: &Path) -> Result<SqliteConnection, DbError> {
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
            opened => return opened,
        }
    }
}

impl fmt::Display for Database {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.place {
            Place::MySql(hosts) => hosts.fmt(out),
            Place::Sqlite { file, .. } => write!(out, "sqlite://{}", file.display()),
        }
    }
}
