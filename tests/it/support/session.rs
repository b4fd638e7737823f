//! One blocking connection, on which every engine answers in text.

use std::collections::BTreeMap;

use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, Column, ConnectOptions, MySqlConnection, SqliteConnection};

use super::{RUNTIME, TIMEOUT};

pub type Row = BTreeMap<String, String>;

/// How NULL reads in a [`Row`].
pub const NULL: &str = "<null>";

pub enum Session {
    Sqlite(SqliteConnection),
    Server(MySqlConnection),
}

impl Session {
    pub fn open(url: &str) -> sqlx::Result<Self> {
        RUNTIME.block_on(async {
            if url.starts_with("sqlite:") {
                let options = url.parse::<SqliteConnectOptions>()?.create_if_missing(true);
                options.busy_timeout(TIMEOUT).connect().await.map(Self::Sqlite)
            } else {
                // The server's own time zone, which is what a customer's website reads in.
                let options = url.parse::<MySqlConnectOptions>()?.timezone(None);
                options.ssl_mode(MySqlSslMode::Disabled).connect().await.map(Self::Server)
            }
        })
    }

    /// Runs one or more statements.
    pub fn try_rows(&mut self, sql: &str) -> sqlx::Result<Vec<Row>> {
        let query = sqlx::raw_sql(AssertSqlSafe(sql));
        RUNTIME.block_on(async {
            match self {
                Self::Sqlite(connection) => {
                    query.fetch_all(connection).await?.iter().map(as_text).collect()
                }
                Self::Server(connection) => {
                    query.fetch_all(connection).await?.iter().map(as_text).collect()
                }
            }
        })
    }

    #[track_caller]
    pub fn rows(&mut self, sql: &str) -> Vec<Row> {
        match self.try_rows(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{error}, from: {sql:.300}"),
        }
    }

    #[track_caller]
    pub fn execute(&mut self, sql: &str) {
        self.rows(sql);
    }
}

fn as_text<R: sqlx::Row>(row: &R) -> sqlx::Result<Row>
where
    usize: sqlx::ColumnIndex<R>,
    for<'r> Vec<u8>: sqlx::Decode<'r, R::Database>,
{
    let cells = row.columns().iter().map(|column| {
        let bytes: Option<Vec<u8>> = row.try_get_unchecked(column.ordinal())?;
        let text = bytes.map_or(NULL.into(), |bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok((column.name().to_owned(), text))
    });
    cells.collect()
}
