//! Writes to a feed table that our triggers ignore.

use super::BackedUpTable;
use super::triggers::OwnTrigger;
use crate::db::dialect::sql_mode;
use crate::db::{Connection, DbError, Engine};

/// Runs `sql` without our triggers. Returns whether the server was allowed to truncate values.
pub(super) async fn write_without_triggers(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    sql: &str,
) -> Result<bool, DbError> {
    match backed_up.engine {
        Engine::MySql => write_muted(connection, backed_up, sql).await,
        Engine::Sqlite => {
            write_between_drop_and_create(connection, backed_up, sql).await.map(|()| false)
        }
    }
}

/// All in the open transaction, so no other connection misses the triggers.
async fn write_between_drop_and_create(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    sql: &str,
) -> Result<(), DbError> {
    let table = connection.text(&backed_up.table.name);
    let existing = format!(
        "SELECT name, sql FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = {table}"
    );
    let (mut drops, mut creates) = (String::new(), String::new());
    for (trigger, create) in connection.all::<(String, String)>(&existing).await? {
        if let Some(ours) = OwnTrigger::among(&[trigger]).next() {
            drops += &format!("{};", ours.drop_sql());
            creates += &format!(";{create}");
        }
    }
    connection.execute(&format!("{drops}{sql}{creates}")).await.map(drop)
}

async fn write_muted(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    sql: &str,
) -> Result<bool, DbError> {
    // The kit leaves empty values in ENUM columns, which only a non-strict session can write.
    let is_non_strict = backed_up.columns.iter().any(|column| column.base_type() == "enum");
    let muting = format!("{}, {}", backed_up.mute(true), sql_mode(!is_non_strict));
    let unmuting = format!("{}, {}", backed_up.mute(false), sql_mode(true));
    let written = async {
        connection.execute(&muting).await?;
        connection.execute(sql).await?;
        connection.execute(&unmuting).await
    };
    if let Err(error) = written.await {
        // An aborted transaction accepts no statement, and a rollback does not reset the settings.
        connection.roll_back().await;
        let _ = connection.execute(&unmuting).await;
        return Err(error);
    }
    Ok(is_non_strict)
}

pub(super) fn ensure_not_truncated(changed: &[i64]) -> Result<(), DbError> {
    changed.first().map_or(Ok(()), |id| {
        Err(DbError::Refused(format!("the row with id {id} would not be stored as it was")))
    })
}
