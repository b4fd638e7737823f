//! Stops and restarts the feed's writes, on every node.

use crate::db::{Database, DbError, migrations, turn};

/// Returns once the writes in hand are done, and says whether the feed was paused before.
pub async fn set_paused(database: &Database, paused: bool) -> Result<bool, DbError> {
    let mut connection = database.connect().await?;
    migrations::apply(&mut connection).await?;
    turn::set_paused(&mut connection, paused).await
}
