//! Tells the statistics script, within a feed transaction, that it has work to do.

use crate::db::dialect::list;
use crate::db::{Connection, DbError};

/// Keeps a statement near 100 KB.
const IDS_PER_STATEMENT: usize = 4000;
/// Some megabytes, and halved for as long as the server finds it too much.
const IDS_PER_CLEARING: u64 = 65_536;

/// Lists changed rows of a tracked table in `feedkeeper_changes`.
pub async fn list_rows(
    connection: &mut Connection,
    table: &str,
    ids: &[i64],
) -> Result<(), DbError> {
    let (insert, table) = (connection.engine().insert_ignore(), connection.text(table));
    for ids in ids.chunks(IDS_PER_STATEMENT) {
        let rows = list(ids.iter().map(|id| format!("({table},{id})")));
        let sql = format!("{insert} INTO feedkeeper_changes (table_name, record_id) VALUES {rows}");
        connection.execute(&sql).await?;
    }
    Ok(())
}

/// A statement that notes the time of the oldest change that no run has covered.
pub fn mark_due(connection: &Connection) -> String {
    let now = connection.engine().now();
    format!("UPDATE feedkeeper_turn SET changed_at = {now} WHERE id = 1 AND changed_at IS NULL;")
}

/// Empties the list after a run, in transactions that fit under a cluster's limit. It stops at the
/// next change, which may be to a listed row. What is left only makes the next run longer.
pub async fn clear_in_parts(connection: &mut Connection) -> Result<(), DbError> {
    let mut limit = IDS_PER_CLEARING;
    loop {
        match clear_part(connection, limit).await {
            Err(DbError::TooLarge { .. }) if limit > 1 => limit /= 2,
            Ok(cleared) if cleared == limit => {}
            Ok(_) | Err(DbError::Conflict(_)) => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}

async fn clear_part(connection: &mut Connection, limit: u64) -> Result<u64, DbError> {
    let sql = format!(
        "DELETE FROM feedkeeper_changes \
         WHERE (SELECT changed_at FROM feedkeeper_turn WHERE id = 1) IS NULL \
         ORDER BY table_name, record_id LIMIT {limit}"
    );
    connection.with_writer_lock(async |it| it.execute(&sql).await).await
}
