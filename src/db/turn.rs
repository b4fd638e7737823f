//! The turn row. Whoever writes the feed or runs statistics updates it first and holds its lock
//! until commit. On one server that excludes every other writer; in a cluster whose nodes briefly
//! write to different servers, it makes their transactions conflict, and the loser is aborted.
//!
//! The first to commit wins such a conflict, so a long transaction would lose every time. A loser
//! therefore reserves the turn for its server, in a commit of its own that all members see, and
//! writers on other servers wait. The reservation ends with the transaction, or else expires. It
//! is only about fairness: one that is ignored or has expired costs a conflict, and no more.

use std::time::{Duration, Instant};

use super::{Connection, DbError, Row, statistics};

/// Short against a batch's time, since the turn goes unused for half of it.
const RESERVATION_POLL: Duration = Duration::from_millis(25);

#[derive(Debug, Clone, Copy)]
pub struct Turn {
    /// Counts committed turns.
    pub number: i64,
    pub paused: bool,
    /// Moves when a command changes a feed table, so that writers read the catalog again.
    pub schema_changes: i64,
}

const COLUMNS: &str = "turns, paused, schema_changes";
const ANNOUNCEMENT: &str =
    "UPDATE feedkeeper_turn SET schema_changes = schema_changes + 1 WHERE id = 1;";
const ROW: &str = "FROM feedkeeper_turn WHERE id = 1";

/// Starts a transaction that holds the turn. Fails as contended while another holds it for long.
pub async fn take(connection: &mut Connection) -> Result<Turn, DbError> {
    let lease = (connection.conflicts() > 0).then(|| connection.timeout());
    take_reserving(connection, lease).await
}

/// The same, keeping the writers on a cluster's other servers out for up to `lease`.
pub async fn take_reserving(
    connection: &mut Connection,
    lease: Option<Duration>,
) -> Result<Turn, DbError> {
    // A command that keeps losing on a former primary would only hold up those on the new one.
    if connection.follows_primary() || connection.conflicts() > 2 {
        connection.ensure_on_primary()?;
    }
    let started = Instant::now();
    while started.elapsed() < connection.lock_wait() {
        let turn = attempt(connection, lease.filter(|_| connection.is_clustered())).await;
        match connection.or_roll_back(turn).await {
            Ok(Some(turn)) => return Ok(turn),
            Ok(None) => connection.roll_back().await,
            Err(error @ DbError::Contended(_)) => {
                statistics::stop_overdue_run(connection).await?;
                return Err(error);
            }
            Err(error) => return Err(error),
        }
        tokio::time::sleep(RESERVATION_POLL).await;
    }
    Err(DbError::Contended("a node on another server has reserved the turn".into()))
}

/// `None` if the turn is reserved for another server. A transaction is open in either case.
async fn attempt(
    connection: &mut Connection,
    lease: Option<Duration>,
) -> Result<Option<Turn>, DbError> {
    let (now, us) = (connection.engine().now(), connection.id());
    let here = connection.text(&connection.server().identity);
    let mut release = String::new();
    if let Some(lease) = lease {
        let reserve = format!(
            "UPDATE feedkeeper_turn SET reserved_on = {here}, reserved_by = {us}, \
             reserved_until = {now} + {} WHERE id = 1 AND COALESCE(reserved_until, 0) <= {now}",
            lease.as_millis()
        );
        if connection.execute(&reserve).await? > 0 {
            release = format!(
                "UPDATE feedkeeper_turn SET reserved_until = NULL \
                 WHERE id = 1 AND reserved_on = {here} AND reserved_by = {us};"
            );
            connection.after_roll_back = Some(release.clone());
        }
    }
    let sql = format!(
        "UPDATE feedkeeper_turn SET turns = turns + 1 WHERE id = 1; {release} \
         SELECT {COLUMNS}, reserved_until > {now} AND reserved_on <> {here} {ROW}"
    );
    let rows = connection.begin_with(&sql).await?;
    let is_reserved = rows.first().is_some_and(|row| row.integer(3) != 0);
    Ok(Some(from_rows(rows)?).filter(|_| !is_reserved))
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
    from_rows(connection.query(&format!("SELECT {COLUMNS} {ROW}")).await?)
}

/// Returns once the writes in hand are done, and says whether the feed was paused before.
pub async fn set_paused(connection: &mut Connection, paused: bool) -> Result<bool, DbError> {
    let sql = format!("UPDATE feedkeeper_turn SET paused = {} WHERE id = 1;", u8::from(paused));
    // To resume is to give up a restore that was interrupted.
    let give_up = "UPDATE feedkeeper_backup SET restoring = 0, resume_after_restore = 0;";
    let sql = if paused { sql } else { sql + give_up };
    commit_in_turn(connection, &sql).await.map(|turn| turn.paused)
}

/// Makes every writer read the catalog again before its next write.
pub async fn announce_schema_change(connection: &mut Connection) -> Result<(), DbError> {
    commit_in_turn(connection, ANNOUNCEMENT).await.map(drop)
}

/// The same, in one transaction with the `statement` that makes the change.
pub(super) async fn announce_schema_change_with(
    connection: &mut Connection,
    statement: &str,
) -> Result<(), DbError> {
    commit_in_turn(connection, &format!("{statement}; {ANNOUNCEMENT}")).await.map(drop)
}

async fn commit_in_turn(connection: &mut Connection, sql: &str) -> Result<Turn, DbError> {
    loop {
        let before = wait_for(connection).await?;
        match connection.commit_after(sql).await {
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
