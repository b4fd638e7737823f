//! Stops and restarts the feed's writes, on every node.

use crate::db::{Database, DbError, migrations, writer_lock};

/// Waits for the current write to finish. Returns whether the feed was already paused.
pub async fn set_paused(database: &Database, paused: bool) -> Result<bool, DbError> {
    let mut connection = database.connect().await?;
    migrations::apply(&mut connection).await?;
    let mut sql = format!("UPDATE feedkeeper_turn SET paused = {} WHERE id = 1;", u8::from(paused));
    if !paused {
        // Resuming also abandons an interrupted restore.
        sql += "UPDATE feedkeeper_backup SET restoring = 0, resume_after_restore = 0;";
    }
    Ok(writer_lock::commit_with_lock(&mut connection, &sql).await?.paused)
}
