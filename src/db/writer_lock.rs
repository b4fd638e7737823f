//! The writer lock: the one row of `feedkeeper_turn`.
//!
//! Every feed or statistics transaction first updates this row, and so holds its lock until commit.
//! On one server, that excludes every other writer. In a cluster whose nodes briefly write to
//! different servers, it makes their transactions conflict, and the loser is aborted.
//!
//! The first to commit wins such a conflict, so a long transaction would lose every time. A loser
//! therefore reserves the lock for its server, in a separate commit that all members see. Writers
//! on other servers then wait. The reservation ends with the transaction, or expires. It is only
//! for fairness: an ignored or expired reservation costs one more conflict.

use std::time::{Duration, Instant};

use super::{Connection, DbError, Row, overdue_run};

/// Much shorter than a batch, since the lock stays unused for half of this on average.
const RESERVATION_POLL: Duration = Duration::from_millis(25);

#[derive(Debug, Clone, Copy)]
pub struct LockState {
    /// How many transactions have taken the lock and committed.
    pub number: i64,
    pub paused: bool,
    /// Incremented when a command changes a feed table, so that writers read the catalog again.
    pub schema_changes: i64,
}

const COLUMNS: &str = "turns, paused, schema_changes";
const ANNOUNCEMENT: &str =
    "UPDATE feedkeeper_turn SET schema_changes = schema_changes + 1 WHERE id = 1;";
const ROW: &str = "FROM feedkeeper_turn WHERE id = 1";

/// Starts a transaction that holds the writer lock. Fails with a conflict if another writer holds
/// the lock for too long.
pub async fn take(connection: &mut Connection) -> Result<LockState, DbError> {
    let lease = (connection.conflicts() > 0).then(|| connection.timeout());
    take_reserving(connection, lease).await
}

/// Like [`take`], and reserves the lock against a cluster's other servers for up to `lease`.
pub async fn take_reserving(
    connection: &mut Connection,
    lease: Option<Duration>,
) -> Result<LockState, DbError> {
    // A command that keeps losing on a former primary would only delay the writers on the new one.
    if connection.follows_primary() || connection.conflicts() > 2 {
        connection.ensure_on_primary()?;
    }
    let started = Instant::now();
    while started.elapsed() < connection.lock_wait() {
        let attempted = attempt(connection, lease.filter(|_| connection.is_clustered())).await;
        match connection.or_roll_back(attempted).await {
            Ok(Some(state)) => return Ok(state),
            Ok(None) => connection.roll_back().await,
            Err(error @ DbError::Conflict(_)) => {
                overdue_run::stop_overdue_run(connection).await?;
                return Err(error);
            }
            Err(error) => return Err(error),
        }
        tokio::time::sleep(RESERVATION_POLL).await;
    }
    Err(DbError::Conflict(
        "timed out waiting for the writer lock (feedkeeper_turn): a node on another database \
         server has reserved it"
            .into(),
    ))
}

/// `None` if the lock is reserved for another server. A transaction is open in either case.
async fn attempt(
    connection: &mut Connection,
    lease: Option<Duration>,
) -> Result<Option<LockState>, DbError> {
    let (now, connection_id) = (connection.engine().now(), connection.id());
    let server = connection.text(&connection.server().identity);
    let mut release = String::new();
    if let Some(lease) = lease {
        let reserve = format!(
            "UPDATE feedkeeper_turn SET reserved_on = {server}, reserved_by = {connection_id}, \
             reserved_until = {now} + {} WHERE id = 1 AND COALESCE(reserved_until, 0) <= {now}",
            lease.as_millis()
        );
        if connection.execute(&reserve).await? > 0 {
            release = format!(
                "UPDATE feedkeeper_turn SET reserved_until = NULL \
                 WHERE id = 1 AND reserved_on = {server} AND reserved_by = {connection_id};"
            );
            connection.after_roll_back = Some(release.clone());
        }
    }
    let sql = format!(
        "UPDATE feedkeeper_turn SET turns = turns + 1 WHERE id = 1; {release} \
         SELECT {COLUMNS}, reserved_until > {now} AND reserved_on <> {server} {ROW}"
    );
    let rows = connection.begin_with(&sql).await?;
    let (state, is_reserved) = from_rows(rows)?;
    Ok((!is_reserved).then_some(state))
}

/// Reads the row without waiting for the lock.
pub async fn peek(connection: &mut Connection) -> Result<LockState, DbError> {
    Ok(from_rows(connection.query(&format!("SELECT {COLUMNS}, NULL {ROW}")).await?)?.0)
}

/// Makes every writer read the catalog again before its next write.
pub async fn announce_schema_change(connection: &mut Connection) -> Result<(), DbError> {
    commit_with_lock(connection, ANNOUNCEMENT).await.map(drop)
}

/// Like [`announce_schema_change`], within a transaction that holds the lock.
pub async fn note_schema_change(connection: &mut Connection) -> Result<(), DbError> {
    connection.execute(ANNOUNCEMENT).await.map(drop)
}

/// Like [`announce_schema_change`], in one transaction with the `statement` that makes the change.
pub(super) async fn announce_schema_change_with(
    connection: &mut Connection,
    statement: &str,
) -> Result<(), DbError> {
    commit_with_lock(connection, &format!("{statement}; {ANNOUNCEMENT}")).await.map(drop)
}

/// Commits `sql`, which ends in a semicolon, under the lock, and retries conflicts. Returns the
/// lock's state from before `sql` ran.
pub async fn commit_with_lock(
    connection: &mut Connection,
    sql: &str,
) -> Result<LockState, DbError> {
    let commit = async |connection: &mut Connection| {
        let before = take(connection).await?;
        connection.commit_after(sql).await.map(|()| before)
    };
    connection.retry_on_conflict(commit).await
}

/// The state, and whether the lock is reserved for another server.
fn from_rows(mut rows: Vec<Row>) -> Result<(LockState, bool), DbError> {
    let row = rows.pop().ok_or_else(|| {
        DbError::Unusable(
            "feedkeeper_turn has lost its row. If no restore is under way, run \
             INSERT INTO feedkeeper_turn (id) VALUES (1)"
                .into(),
        )
    })?;
    let (number, paused, schema_changes, is_reserved): (_, _, _, Option<bool>) = row.decode()?;
    Ok((LockState { number, paused, schema_changes }, is_reserved == Some(true)))
}
