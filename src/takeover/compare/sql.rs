//! Reads feed tables a page at a time for `compare`. No snapshot is held, so that a long
//! comparison costs a busy server nothing but the reads.

use crate::db::dialect::{list, name};
use crate::db::{Connection, DbError, Row};

pub enum Page<'a> {
    From { id: i64, rows: usize },
    Ids(&'a [i64]),
}

/// Makes the engine refuse any write on this connection.
pub async fn forbid_writes(connection: &mut Connection) -> Result<(), DbError> {
    let sql =
        connection.engine().either("SET SESSION TRANSACTION READ ONLY", "PRAGMA query_only = ON");
    connection.execute(sql).await.map(drop)
}

/// Rows in the order of their ids. `columns` starts with `id`.
pub async fn rows(
    connection: &mut Connection,
    table: &str,
    columns: &[&str],
    page: Page<'_>,
) -> Result<Vec<Row>, DbError> {
    let which = match page {
        Page::Ids([]) => return Ok(Vec::new()),
        Page::Ids(ids) => format!("id IN ({}) ORDER BY id", list(ids)),
        // A kit's unsigned id has room for more than the feed can send.
        Page::From { id, rows } => {
            format!("id BETWEEN {id} AND {} ORDER BY id LIMIT {rows}", i64::MAX)
        }
    };
    let columns = list(columns.iter().map(|column| name(column)));
    connection.query(&format!("SELECT {columns} FROM {} WHERE {which}", name(table))).await
}
