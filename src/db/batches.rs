//! `feedkeeper_batches`: which files a transaction applied. It commits with their rows, so after
//! a crash or a lost reply they are only moved, not applied again.

use super::dialect::list;
use super::{Connection, DbError};

/// Within the open transaction, which holds turn number `turn`.
pub async fn record(
    connection: &mut Connection,
    node: &str,
    turn: i64,
    files: &str,
) -> Result<(), DbError> {
    let (node, files) = (connection.text(node), connection.text(files));
    let sql = format!(
        "INSERT INTO feedkeeper_batches (node, turn, files) VALUES ({node},{turn},{files})"
    );
    connection.execute(&sql).await.map(drop)
}

pub async fn of_node(
    connection: &mut Connection,
    node: &str,
) -> Result<Vec<(i64, String)>, DbError> {
    let node = connection.text(node);
    let sql =
        format!("SELECT turn, files FROM feedkeeper_batches WHERE node = {node} ORDER BY turn");
    let rows = connection.query(&sql).await?;
    Ok(rows.iter().map(|row| (row.integer(0), row.text(1).to_owned())).collect())
}

pub async fn forget(connection: &mut Connection, node: &str, turns: &[i64]) -> Result<(), DbError> {
    let (node, turns) = (connection.text(node), list(turns));
    let sql = format!("DELETE FROM feedkeeper_batches WHERE node = {node} AND turn IN ({turns})");
    connection.transact(&sql).await.map(drop)
}
