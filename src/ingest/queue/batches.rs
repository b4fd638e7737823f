//! `feedkeeper_batches`: which files a transaction applied. It commits with their rows, so after
//! a crash or a lost reply they are only moved, not applied again.

use crate::db::dialect::list;
use crate::db::{Connection, DbError, saved_xml};
use crate::ingest::recovery;
use crate::ingest::recovery::sql::DbCheckpoint;

/// Within the open transaction: removes `rows` from `saved_xml`, advances the checkpoint and
/// records `files`. False if the tables were not as the node left them, because an unanswered
/// commit did land or because they were replaced.
pub async fn record(
    connection: &mut Connection,
    node: &str,
    rows: &[i64],
    checkpoint: DbCheckpoint,
    files: &str,
) -> Result<bool, DbError> {
    let sql = format!(
        "{}; {}; {} INTO feedkeeper_batches (node, batch, files) VALUES ({},{},{})",
        saved_xml::delete(connection, node, rows),
        recovery::sql::advance(connection, node, checkpoint),
        connection.engine().insert_ignore(),
        connection.text(node),
        checkpoint.batch,
        connection.text(files),
    );
    Ok(connection.execute(&sql).await? == rows.len() as u64 + 2)
}

pub async fn of_node(
    connection: &mut Connection,
    node: &str,
) -> Result<Vec<(i64, String)>, DbError> {
    let node = connection.text(node);
    let sql =
        format!("SELECT batch, files FROM feedkeeper_batches WHERE node = {node} ORDER BY batch");
    connection.all(&sql).await
}

pub async fn forget(
    connection: &mut Connection,
    node: &str,
    batches: &[i64],
) -> Result<(), DbError> {
    let node = connection.text(node);
    for batches in batches.chunks(saved_xml::ROWS_PER_STATEMENT).map(list) {
        let sql =
            format!("DELETE FROM feedkeeper_batches WHERE node = {node} AND batch IN ({batches})");
        connection.transact(&sql).await?;
    }
    Ok(())
}
