//! Which feed database a backup schema belongs to. A staging copy with production's settings names
//! the same schema, and must not write to it.

use super::state::{Settings, StoredState};
use crate::catalog::Catalog;
use crate::config::Config;
use crate::db::dialect::{MYSQL_TABLE_OPTIONS, name};
use crate::db::{Connection, DbError, Engine};
use crate::util::text::printable;

/// In the backup schema, with one row.
const TABLE: &str = "feedkeeper_owner";

#[derive(Debug, PartialEq)]
pub(super) enum Owner {
    /// This database, as the schema records.
    Recorded,
    /// This database, but the schema does not record that yet.
    Unrecorded,
    Other(ForeignBackup),
}

/// A backup schema that this database must leave alone.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error(
    "the backup schema {} belongs to {}, so this database does not write to it and has no backup. \
     In a copy, set another backup.schema or remove [backup]. After a rename, run \
     `feedkeeper backup claim`",
    printable(schema),
    database.as_deref().map_or("another database".into(), |it| format!("the database {}", printable(it)))
)]
pub struct ForeignBackup {
    pub schema: String,
    /// Unknown if the schema records none, and our account cannot see its triggers.
    pub database: Option<String>,
}

impl Owner {
    pub async fn read(
        connection: &mut Connection,
        stored: &StoredState,
        settings: &Settings,
    ) -> Result<Self, DbError> {
        let Settings { schema, database, .. } = settings;
        if connection.engine() == Engine::Sqlite || schema.is_empty() {
            return Ok(Self::Recorded);
        }
        let other = |database| Self::Other(ForeignBackup { schema: schema.clone(), database });
        let sql = format!(
            "SELECT table_name FROM information_schema.tables WHERE table_schema = {}",
            connection.text(schema)
        );
        let tables = connection.all::<String>(&sql).await?;
        let has = |table: &str| tables.iter().any(|it| it == table);
        if has(TABLE) {
            let sql = format!("SELECT feed_database FROM {}.{TABLE}", name(schema));
            match connection.first::<String>(&sql).await? {
                Some(owner) if owner == *database => return Ok(Self::Recorded),
                Some(owner) => return Ok(other(Some(owner))),
                None => {}
            }
        }
        if tables.is_empty() {
            return Ok(Self::Unrecorded);
        }
        let writers = writers(connection, schema).await?;
        let is_named_after = |database: &str| *schema == format!("{database}_backup");
        if let Some(owner) = writers.iter().find(|it| is_named_after(it)).or(writers.first()) {
            return Ok(if owner == database {
                Self::Unrecorded
            } else {
                other(Some(owner.clone()))
            });
        }
        // An account sees only the triggers of its own databases. So a complete backup that this
        // database has no record of was built by another database.
        let is_whole = Catalog::built_in().tables().iter().all(|table| has(&table.name));
        let is_known = stored.settings.as_ref().is_some_and(|it| it.schema == *schema);
        let is_ours = !is_whole || is_known || is_named_after(database);
        Ok(if is_ours { Self::Unrecorded } else { other(None) })
    }

    pub fn foreign(self) -> Option<ForeignBackup> {
        match self {
            Self::Other(foreign) => Some(foreign),
            Self::Recorded | Self::Unrecorded => None,
        }
    }
}

/// The databases whose triggers write to `schema`, the one with the oldest trigger first.
async fn writers(connection: &mut Connection, schema: &str) -> Result<Vec<String>, DbError> {
    let sql = format!(
        "SELECT trigger_schema, action_statement FROM information_schema.triggers \
         WHERE trigger_name LIKE 'feedkeeper%' AND event_manipulation = 'DELETE' \
         AND LOCATE({}, action_statement) > 0 ORDER BY created",
        connection.text(&format!("{}.", name(schema)))
    );
    let rows = connection.all::<(String, String)>(&sql).await?;
    // Triggers that came with a dump check for the original database's name, and do nothing.
    let active = rows.into_iter().filter(|(database, body)| {
        body.contains(&format!("DATABASE() = {}", connection.text(database)))
    });
    Ok(active.map(|(database, _)| database).collect())
}

/// Creates the schema if needed, and records this database as its owner unless it has one.
pub(super) async fn record(
    connection: &mut Connection,
    settings: &Settings,
) -> Result<(), DbError> {
    let schema = name(&settings.schema);
    for ddl in [
        format!("CREATE DATABASE IF NOT EXISTS {schema} CHARACTER SET utf8mb4"),
        format!(
            "CREATE TABLE IF NOT EXISTS {schema}.{TABLE} (id BIGINT NOT NULL PRIMARY KEY, \
             feed_database VARCHAR(64) NOT NULL){MYSQL_TABLE_OPTIONS}"
        ),
    ] {
        connection.execute_ddl(&ddl).await?;
    }
    let sql = format!("INSERT IGNORE INTO {schema}.{TABLE} VALUES (1, DATABASE())");
    connection.transact(&sql).await.map(drop)
}

/// The other database that owns the configured backup schema, if any.
pub async fn foreign(
    connection: &mut Connection,
    config: &Config,
) -> Result<Option<ForeignBackup>, DbError> {
    let stored = StoredState::read(connection).await?;
    let settings = stored.in_use(connection, config).await?;
    Ok(Owner::read(connection, &stored, &settings).await?.foreign())
}

/// Makes this database the schema's owner. Fails if another database's triggers still write to it.
pub async fn claim(connection: &mut Connection, config: &Config) -> Result<(), DbError> {
    let settings = StoredState::read(connection).await?.in_use(connection, config).await?;
    let (writers, schema) = (writers(connection, &settings.schema).await?, name(&settings.schema));
    if let Some(rival) = writers.iter().find(|it| **it != settings.database) {
        return Err(DbError::Unusable(printable(&format!(
            "the triggers of the database {rival} still write to {schema}. Turn the backup off \
             there or drop that database, and run this again"
        ))));
    }
    record(connection, &settings).await?;
    let sql = format!("UPDATE {schema}.{TABLE} SET feed_database = DATABASE()");
    connection.transact(&sql).await.map(drop)
}
