//! The little SQL that only `demo` needs.

use crate::db::{Connection, DbError, live_schema};

pub async fn holds_events(connection: &mut Connection) -> Result<bool, DbError> {
    Ok(live_schema::table_exists(connection, "event").await?
        && !connection.query("SELECT 1 FROM event LIMIT 1").await?.is_empty())
}

pub async fn create_league_table(connection: &mut Connection) -> Result<(), DbError> {
    connection
        .execute(include_str!("../../../schema/examples/league_table_setup.sql"))
        .await
        .map(drop)
}
