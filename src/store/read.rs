//! Locking reads of feed rows by id.

use std::collections::HashMap;

use crate::catalog::{ID, N, Table};
use crate::db::dialect::{list, name};
use crate::db::{Code, Connection, DbError, Engine, Row};

/// Reads and locks the first `width` columns of the rows that exist.
pub async fn read_rows(
    connection: &mut Connection,
    table: &Table,
    width: usize,
    ids: &[i64],
    no_wait: bool,
) -> Result<HashMap<i64, Row>, DbError> {
    let (from, lock) = (name(&table.name), connection.engine().for_update());
    let no_wait = no_wait && connection.engine() == Engine::MySql;
    let lock = format!("{lock}{}", if no_wait { " NOWAIT" } else { "" });
    if no_wait && !connection.is_mariadb() {
        // MySQL's NOWAIT still waits for a lock on the whole table.
        let sql = format!("SELECT /*+ MAX_EXECUTION_TIME(50) */ id FROM {from} WHERE 0 FOR UPDATE");
        connection.execute(&sql).await.map_err(|error| {
            match error.has_code(&[Code::StatementTimeout]) {
                true => DbError::Conflict(format!("the table {} is locked", table.name)),
                false => error,
            }
        })?;
    }
    let columns = list(table.columns[..width].iter().map(|column| name(&column.name)));
    let from = name(&table.name);
    let select = |ids: String| format!("SELECT {columns} FROM {from} WHERE id IN ({ids}){lock}");
    let rows = connection.query_by_ids(ids, select).await?;
    rows.into_iter().map(|row| Ok((row.get::<i64>(ID)?, row))).collect()
}

/// The `n` of the row with this id, if there is such a row.
pub async fn stored_n(
    connection: &mut Connection,
    table: &Table,
    id: i64,
) -> Result<Option<i64>, DbError> {
    let rows = read_rows(connection, table, N + 1, &[id], false).await?;
    Ok(rows.get(&id).map(|row| row.value(N).as_integer().unwrap_or(0)))
}
