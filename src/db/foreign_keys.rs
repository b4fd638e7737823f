//! Deletes rows without changing a customer's rows through a foreign key.
//!
//! - A key that the account can see stops the delete, whatever its rule.
//! - InnoDB's own list has every key on the server. MariaDB shows it only with PROCESS.
//! - Without that list, the delete is tried and rolled back, so that an unseen key can refuse it.
//!   It then runs with `foreign_key_checks` off, so that no key can cascade.
//!
//! `parents` are quoted table names, with their schema unless it is the connection's own.

use super::dialect::name;
use super::{Code, Connection, DbError, Engine};
use crate::util::text::printable;

/// The table that has the key and the one that it refers to, each as `schema/table`, and the
/// connection's own schema.
type Key = (Option<String>, Option<String>, String);

/// A DELETE to try and roll back.
pub struct Trial {
    pub sql: String,
    /// Resets what `sql` sets in the session, which a rollback does not.
    pub reset: Option<String>,
}

pub async fn sees_all(connection: &mut Connection) -> Result<bool, DbError> {
    Ok(all(connection).await?.is_some())
}

/// A table with a visible key to one of `parents`. Without InnoDB's list this is slow on a MariaDB
/// with many databases, since it opens every table.
pub async fn child_of(
    connection: &mut Connection,
    parents: &[String],
) -> Result<Option<String>, DbError> {
    let keys = match all(connection).await? {
        Some(keys) => keys,
        None => visible(connection, "1 = 1").await?,
    };
    Ok(find(&keys, parents).map(|(child, _)| child))
}

/// Within a transaction, runs `sql`, which deletes from `parents`. Roll back if it fails.
pub async fn delete(
    connection: &mut Connection,
    parents: &[String],
    sql: &str,
    trial: &Trial,
) -> Result<u64, DbError> {
    let Some(keys) = all(connection).await? else {
        ensure_none(&visible(connection, "table_schema = DATABASE()").await?, parents)?;
        let tried = format!("SAVEPOINT trial; {}; ROLLBACK TO SAVEPOINT trial", trial.sql);
        execute_and_reset(connection, &tried, trial.reset.as_deref()).await?;
        let unchecked = format!("SET foreign_key_checks = 0; {sql}");
        return execute_and_reset(connection, &unchecked, Some("SET foreign_key_checks = 1")).await;
    };
    ensure_none(&keys, parents)?;
    let deleted = connection.execute(sql).await?;
    // On a server, a key can have been added since the look above.
    if connection.engine() == Engine::MySql {
        ensure_none(&all(connection).await?.unwrap_or_default(), parents)?;
    }
    Ok(deleted)
}

/// Runs `reset` whatever becomes of `sql`, or else gives up the connection.
async fn execute_and_reset(
    connection: &mut Connection,
    sql: &str,
    reset: Option<&str>,
) -> Result<u64, DbError> {
    let outcome = connection.execute(sql).await;
    // An aborted transaction takes no further statement.
    let outcome = connection.or_roll_back(outcome).await;
    let Some(reset) = reset else { return outcome };
    let restored = connection.execute(reset).await.inspect_err(|_| connection.abandon());
    outcome.and_then(|rows| restored.map(|_| rows))
}

/// Every key on the server, or `None` if the account may not list them.
async fn all(connection: &mut Connection) -> Result<Option<Vec<Key>>, DbError> {
    // MariaDB spells each name as in its file's name.
    let decoded = |column: &str| {
        let [schema, table] = [1, -1].map(|part| {
            let part = format!("BINARY SUBSTRING_INDEX({column}, '/', {part})");
            format!("CONVERT(CONVERT({part} USING filename) USING utf8mb4)")
        });
        format!("CONCAT({schema}, '/', {table})")
    };
    let sql = match connection.engine() {
        Engine::Sqlite => "SELECT '/' || t.name, '/' || k.`table`, '' \
             FROM sqlite_schema t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table'"
            .into(),
        Engine::MySql if connection.is_mariadb() => format!(
            "SELECT {}, {}, DATABASE() FROM information_schema.innodb_sys_foreign",
            decoded("for_name"),
            decoded("ref_name")
        ),
        Engine::MySql => {
            "SELECT for_name, ref_name, DATABASE() FROM information_schema.innodb_foreign".into()
        }
    };
    match connection.all(&sql).await {
        Err(error) if error.has_code(&[Code::PrivilegeDenied, Code::UnknownTable]) => Ok(None),
        keys => keys.map(Some),
    }
}

/// Not from `referential_constraints`, which MariaDB hides from an account that may only read.
async fn visible(connection: &mut Connection, schemas: &str) -> Result<Vec<Key>, DbError> {
    let sql = format!(
        "SELECT CONCAT(table_schema, '/', table_name), \
         CONCAT(referenced_table_schema, '/', referenced_table_name), DATABASE() \
         FROM information_schema.key_column_usage \
         WHERE {schemas} AND referenced_table_name IS NOT NULL"
    );
    connection.all(&sql).await
}

/// The first table with a key to one of `parents`, and that parent.
fn find<'a>(keys: &[Key], parents: &'a [String]) -> Option<(String, &'a String)> {
    keys.iter().find_map(|(child, parent, own_schema)| {
        let (schema, table) = parent.as_ref()?.rsplit_once('/')?;
        let quoted = match schema.to_lowercase() == own_schema.to_lowercase() {
            true => name(table),
            false => format!("{}.{}", name(schema), name(table)),
        };
        let parent = parents.iter().find(|it| it.to_lowercase() == quoted.to_lowercase())?;
        let child = child.as_deref().unwrap_or("a table").trim_start_matches('/');
        Some((printable(&child.replacen('/', ".", 1)), parent))
    })
}

fn ensure_none(keys: &[Key], parents: &[String]) -> Result<(), DbError> {
    find(keys, parents).map_or(Ok(()), |(child, parent)| {
        Err(DbError::Unusable(format!(
            "a foreign key of {child} refers to {parent}. Drop it, so that old rows can be deleted"
        )))
    })
}
