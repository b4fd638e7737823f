//! Tells the statistics script, within a feed transaction, that it has work to do.

use super::dialect::list;
use super::{Connection, DbError, turn};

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

/// Commits, noting the time of the oldest change that no run has covered.
pub async fn commit_changed(connection: &mut Connection) -> Result<(), DbError> {
    let now = connection.engine().now();
    let mark = format!(
        "UPDATE feedkeeper_turn SET changed_at = {now} WHERE id = 1 AND changed_at IS NULL;"
    );
    connection.commit_after(&mark).await
}

/// Empties the list after a run, in transactions that fit under a cluster's limit. It stops at the
/// next change, which may be to a listed row. What is left only makes the next run longer.
pub async fn clear_in_parts(connection: &mut Connection) -> Result<(), DbError> {
    let mut most = IDS_PER_CLEARING;
    loop {
        match clear_part(connection, most).await {
            Err(DbError::TooLarge { .. }) if most > 1 => most /= 2,
            Ok(cleared) if cleared == most => {}
            Ok(_) | Err(DbError::Contended(_)) => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}

async fn clear_part(connection: &mut Connection, most: u64) -> Result<u64, DbError> {
    turn::take(connection).await?;
    let sql = format!(
        "DELETE FROM feedkeeper_changes \
         WHERE (SELECT changed_at FROM feedkeeper_turn WHERE id = 1) IS NULL \
         ORDER BY table_name, record_id LIMIT {most}"
    );
    let cleared = connection.execute(&sql).await;
    let cleared = connection.or_roll_back(cleared).await?;
    connection.commit().await.map(|()| cleared)
}
