//! Tells the statistics script, within a feed transaction, that it has work to do.

use super::dialect::list;
use super::{Connection, DbError};

/// Keeps a statement near 100 KB.
const IDS_PER_STATEMENT: usize = 4000;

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

/// Commits, noting the time of the oldest change that no run has covered.
pub async fn commit_changed(connection: &mut Connection) -> Result<(), DbError> {
    let now = connection.engine().now();
    let mark = format!(
        "UPDATE feedkeeper_turn SET changed_at = {now} WHERE id = 1 AND changed_at IS NULL;"
    );
    connection.commit_after(&mark).await
}
