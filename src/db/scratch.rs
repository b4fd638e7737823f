//! A temporary SQLite table, for what may not fit in memory. Its file vanishes with the process.

use std::time::Duration;

use super::{Connection, Database, DbError, Row};
use crate::config::{Config, Secret};

/// The disk is local, so this only has to allow for a very busy one.
const TIMEOUT: Duration = Duration::from_secs(600);

pub struct Scratch(Connection);

impl Scratch {
    pub async fn with_table(name: &str, columns: &str) -> Result<Self, DbError> {
        let mut config = Config::default();
        config.database.url = Some(Secret::new("sqlite://:memory:"));
        config.database.timeout = TIMEOUT;
        let database = Database::new(&config).map_err(|it| DbError::Unusable(it.to_string()))?;
        let mut scratch = Self(database.connect().await?);
        let create = format!("PRAGMA temp_store = FILE; CREATE TEMP TABLE {name} ({columns})");
        scratch.query(&create).await.map(|_| scratch)
    }

    pub async fn query(&mut self, sql: &str) -> Result<Vec<Row>, DbError> {
        self.0.query(sql).await.map_err(|error| {
            DbError::Unusable(format!(
                "cannot use a temporary file: {}. Free some space, or name another folder in \
                 TMPDIR",
                error.server_message()
            ))
        })
    }
}
