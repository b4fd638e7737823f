//! Has the server prepare the customer's statements, which finds what is missing or forbidden.
//! They are not run, since a rollback does not undo everything.

use std::time::Duration;

use crate::db::script::Statement;
use crate::db::{Code, Connection, DbError, Engine};

/// Returns the error that running the statement would give, as far as preparing can tell. A
/// statement that only affects the session is really run, because later ones may rely on it.
pub async fn prepare(
    connection: &mut Connection,
    statement: &Statement,
    limit: Duration,
) -> Result<(), DbError> {
    let sql = &statement.sql;
    if statement.changes_session() {
        return run_without_rows(connection, statement, limit).await;
    }
    match connection.engine() {
        Engine::MySql => prepare_on_server(connection, statement).await,
        // Some PRAGMAs take effect as soon as they are compiled.
        Engine::Sqlite if ["PRAGMA", "EXPLAIN"].contains(&statement.first_word()) => Ok(()),
        Engine::Sqlite => connection.execute(&format!("EXPLAIN {sql}")).await.map(drop),
    }
}

async fn prepare_on_server(
    connection: &mut Connection,
    statement: &Statement,
) -> Result<(), DbError> {
    let text = connection.text(&statement.sql);
    let prepare =
        format!("SET @feedkeeper_sql = {text}; PREPARE feedkeeper_sql FROM @feedkeeper_sql");
    match connection.execute(&prepare).await {
        Err(error) if error.has_code(&[Code::CannotBePrepared]) => return Ok(()),
        outcome => outcome?,
    };
    // MariaDB looks for a procedure only when it calls it.
    let Some(procedure) = statement.procedure().filter(|_| connection.is_mariadb()) else {
        return Ok(());
    };
    match connection.execute(&format!("SHOW CREATE PROCEDURE {procedure}")).await {
        Err(error) if error.has_code(&[Code::Syntax]) => Ok(()),
        outcome => outcome.map(drop),
    }
}

async fn run_without_rows(
    connection: &mut Connection,
    statement: &Statement,
    limit: Duration,
) -> Result<(), DbError> {
    connection.limit_statements(Some(limit)).await?;
    if statement.first_word() == "CREATE" {
        // The query may be slow or call a function that writes, so `LIMIT 0` is added. That is a
        // syntax error if the query has a LIMIT already.
        match connection.call(&format!("{}\nLIMIT 0", statement.sql), limit, 0).await {
            Err(error) if error.has_code(&[Code::Syntax, Code::SqliteError]) => {}
            outcome => return outcome.map(drop),
        }
    }
    connection.call(&statement.sql, limit, 0).await.map(drop)
}

/// The table whose absence `error` reports, without its schema.
pub fn missing_table(error: &DbError) -> Option<&str> {
    let DbError::Server { message, .. } = error else { return None };
    let table = match error.has_code(&[Code::NoSuchTable]) {
        true => message.split('\'').nth(1)?,
        false => message.strip_prefix("no such table: ")?,
    };
    table.rsplit('.').next()
}

/// Begins a transaction that is never committed, under the `sql_mode` that the script runs with.
pub async fn begin_dry_run(connection: &mut Connection) -> Result<(), DbError> {
    connection.use_server_sql_mode().await?;
    connection.execute(connection.engine().either("START TRANSACTION", "BEGIN")).await.map(drop)
}
