//! The turn row. Whoever writes the feed or runs statistics updates it first and holds its lock
//! until commit. On one server that excludes every other writer; in a cluster whose nodes briefly
//! write to different servers, it makes their transactions conflict, and the loser is aborted.

use super::{Connection, DbError, Row};

#[derive(Debug, Clone, Copy)]
pub struct Turn {
    /// Counts committed turns.
    pub number: i64,
    pub paused: bool,
    /// Moves when a command changes a feed table, so that writers read the catalog again.
    pub schema_changes: i64,
}

const READ: &str = "SELECT turns, paused, schema_changes FROM feedkeeper_turn WHERE id = 1";

/// Starts a transaction that holds the turn. Fails as contended while another holds it for long.
pub async fn take(connection: &mut Connection) -> Result<Turn, DbError> {
    let sql = format!("UPDATE feedkeeper_turn SET turns = turns + 1 WHERE id = 1; {READ}");
    let turn = connection.begin_with(&sql).await.and_then(from_rows);
    connection.or_roll_back(turn).await
}

/// The same, waiting for as long as it takes.
pub async fn wait_for(connection: &mut Connection) -> Result<Turn, DbError> {
    loop {
        match take(connection).await {
            Err(DbError::Contended(_)) => {}
            outcome => return outcome,
        }
    }
}

/// Looks without waiting for whoever holds the turn.
pub async fn peek(connection: &mut Connection) -> Result<Turn, DbError> {
    from_rows(connection.query(READ).await?)
}

/// Returns once the writes in hand are done, and says whether the feed was paused before.
pub async fn set_paused(connection: &mut Connection, paused: bool) -> Result<bool, DbError> {
    update(connection, &format!("paused = {}", u8::from(paused))).await.map(|turn| turn.paused)
}

/// Makes every writer read the catalog again before its next write.
pub async fn announce_schema_change(connection: &mut Connection) -> Result<(), DbError> {
    update(connection, "schema_changes = schema_changes + 1").await.map(drop)
}

async fn update(connection: &mut Connection, assignment: &str) -> Result<Turn, DbError> {
    let sql = format!("UPDATE feedkeeper_turn SET {assignment} WHERE id = 1;");
    loop {
        let before = wait_for(connection).await?;
        match connection.commit_after(&sql).await {
            Err(DbError::Contended(_)) => {}
            outcome => return outcome.map(|()| before),
        }
    }
}

fn from_rows(rows: Vec<Row>) -> Result<Turn, DbError> {
    let row = rows.first().ok_or_else(|| {
        DbError::Unusable(
            "feedkeeper_turn has lost its row. If no restore is under way, run \
             INSERT INTO feedkeeper_turn (id) VALUES (1)"
                .into(),
        )
    })?;
    Ok(Turn { number: row.integer(0), paused: row.integer(1) != 0, schema_changes: row.integer(2) })
}
