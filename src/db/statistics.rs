//! The statistics script's state, shared by all nodes, and the SQL around a run.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::dialect::name;
use super::{Connection, DbError, Engine, imports};

/// After the server's own limit has passed, how long we wait for it to say so.
const GRACE: Duration = Duration::from_millis(250);
/// How long after its deadline a run is left for its own node to stop, and to say where it was.
const OVERDUE_AFTER: Duration = Duration::from_secs(1);

/// What decides whether the script may run.
#[derive(Debug, Clone, Copy)]
pub struct Standing {
    /// The age of the oldest change that no run has covered.
    pub stale_for: Option<Duration>,
    /// How much longer the parser keeps the turn.
    pub rest_left: Duration,
    /// The feed is paused, or a chunked import is half done.
    pub is_held: bool,
    pub failures: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub runs: u64,
    pub succeeded_at: Option<Timestamp>,
    pub duration_ms: u64,
    /// Failures in a row, and the message of the last.
    pub failures: u64,
    pub failure: Option<String>,
    pub stale_since: Option<Timestamp>,
}

pub async fn standing(connection: &mut Connection) -> Result<Standing, DbError> {
    let (now, hold) = (connection.engine().now(), imports::HOLDS_STATISTICS_FOR.as_millis());
    let sql = format!(
        "SELECT t.changed_at IS NOT NULL, {now} - t.changed_at, s.not_before - {now}, s.failures, \
         t.paused OR EXISTS (SELECT 1 FROM feedkeeper_imports WHERE updated_at > {now} - {hold}) \
         FROM feedkeeper_turn t, feedkeeper_statistics s"
    );
    let row = connection.query_row(&sql).await?;
    Ok(Standing {
        stale_for: (row.integer(0) != 0).then(|| Duration::from_millis(row.count(1))),
        rest_left: Duration::from_millis(row.count(2)),
        failures: row.count(3).try_into().unwrap_or(u32::MAX),
        is_held: row.integer(4) != 0,
    })
}

pub async fn summary(connection: &mut Connection) -> Result<Summary, DbError> {
    let sql = "SELECT runs, succeeded_at, duration_ms, failures, failure, changed_at \
               FROM feedkeeper_statistics, feedkeeper_turn";
    let row = connection.query_row(sql).await?;
    Ok(Summary {
        runs: row.count(0),
        succeeded_at: row.time(1),
        duration_ms: row.count(2),
        failures: row.count(3),
        failure: row.value(4).as_text().map(str::to_owned),
        stale_since: row.time(5),
    })
}

/// Runs one of the customer's statements, which must end by `deadline`. With `may_commit`, fails
/// if the statement ended the transaction from inside a procedure.
pub async fn run_statement(
    connection: &mut Connection,
    sql: &str,
    may_commit: bool,
    deadline: Instant,
) -> Result<(), DbError> {
    let left = deadline.saturating_duration_since(Instant::now()).max(Duration::from_millis(1));
    connection.limit_statements(Some(left + GRACE)).await?;
    if may_commit {
        connection.execute("SAVEPOINT feedkeeper_guard").await?;
    }
    // SQLite stops by itself. A server that does not is dealt with by `kill`.
    let patience = connection.engine().either(left, Duration::MAX);
    connection.call(sql, patience, 0).await?;
    if !may_commit {
        return Ok(());
    }
    match connection.execute("RELEASE SAVEPOINT feedkeeper_guard").await {
        Err(error) if error.has_code(&[1305]) => Err(DbError::Unusable(
            "it ended the transaction, so what the script wrote up to here may have stayed. Take \
             COMMIT, TRUNCATE and DDL out of what it calls, and write DELETE FROM for TRUNCATE"
                .into(),
        )),
        outcome => outcome.map(drop),
    }
}

/// Stops whatever `script` is running on the server, which rolls its transaction back.
pub async fn kill(connection: &mut Connection, script: &Connection) -> Result<(), DbError> {
    // On another server the same number is someone else's connection.
    if connection.engine() == Engine::Sqlite
        || connection.server().identity != script.server().identity
    {
        return Ok(());
    }
    kill_by_id(connection, script.id()).await.map(drop)
}

/// Says whether there was such a connection.
async fn kill_by_id(connection: &mut Connection, id: u64) -> Result<bool, DbError> {
    match connection.execute(&format!("KILL {id}")).await {
        Err(error) if error.has_code(&[1094]) => Ok(false),
        outcome => outcome.map(|_| true),
    }
}

/// Tells the other nodes that `script` holds the turn, and for how long it may. A server goes on
/// with a statement whose sender has frozen or died, and MySQL has no limit for one that writes.
pub async fn announce_run(
    connection: &mut Connection,
    script: &Connection,
    limit: Duration,
) -> Result<(), DbError> {
    if connection.engine() == Engine::Sqlite {
        return Ok(());
    }
    let (now, server) = (connection.engine().now(), connection.text(&script.server().identity));
    let sql = format!(
        "UPDATE feedkeeper_statistics SET started_on = {server}, started_by = {}, \
         started_at = {now}, must_end_at = {now} + {} WHERE id = 1",
        script.id(),
        (limit + OVERDUE_AFTER).as_millis()
    );
    connection.execute(&sql).await.map(drop)
}

/// Ends a run on this server that its own node should have ended by now.
pub(super) async fn stop_overdue_run(connection: &mut Connection) -> Result<(), DbError> {
    if connection.engine() == Engine::Sqlite {
        return Ok(());
    }
    let (now, here) = (connection.engine().now(), connection.text(&connection.server().identity));
    let sql = format!(
        "SELECT started_by, {now} - started_at, must_end_at - started_at \
         FROM feedkeeper_statistics WHERE started_on = {here} AND must_end_at < {now}"
    );
    let Some(run) = connection.query(&sql).await?.pop() else { return Ok(()) };
    // A server that has restarted since has given the connection's number to someone else.
    let uptime = connection.query_row("SHOW GLOBAL STATUS LIKE 'Uptime'").await?.count(1);
    if uptime + 1 < run.count(1) / 1000 {
        return Ok(());
    }
    match kill_by_id(connection, run.count(0)).await {
        Ok(false) => Ok(()),
        Ok(true) => {
            tracing::warn!("stopped a statistics run that its node had left running past its time");
            postpone(connection, Duration::from_millis(run.count(2))).await
        }
        Err(error) if error.has_code(&[1095]) => Err(DbError::Unusable(format!(
            "a statistics run of another account holds the turn past its time. Run KILL {} on \
             the server, and give all nodes the same account",
            run.count(0)
        ))),
        Err(error) => Err(error),
    }
}

/// Gives the parser the turn for `rest`, after a run that neither succeeded nor failed.
pub async fn postpone(connection: &mut Connection, rest: Duration) -> Result<(), DbError> {
    let (now, rest) = (connection.engine().now(), rest.as_millis());
    let sql = format!("UPDATE feedkeeper_statistics SET not_before = {now} + {rest} WHERE id = 1");
    connection.transact(&sql).await.map(drop)
}

/// Ends a rest that a longer `min_interval` than the present one had set.
pub async fn shorten_rest(connection: &mut Connection, interval: Duration) -> Result<(), DbError> {
    let now = connection.engine().now();
    let latest = format!("{now} + {} + COALESCE(duration_ms, 0)", interval.as_millis());
    let sql = format!(
        "UPDATE feedkeeper_statistics SET not_before = {latest} WHERE not_before > {latest}"
    );
    connection.transact(&sql).await.map(drop)
}

/// The statement that undoes a script's USE.
pub async fn way_home(script: &mut Connection) -> Result<String, DbError> {
    Ok(format!("USE {}", name(script.query_row("SELECT DATABASE()").await?.text(0))))
}

/// Commits the script's work together with the fact that it is up to date. With `keeps_changes`,
/// their list is left for [`super::changes::clear_in_parts`].
pub async fn commit_run(
    script: &mut Connection,
    (took, rest): (Duration, Duration),
    keeps_changes: bool,
) -> Result<(), DbError> {
    script.limit_statements(None).await?;
    let (now, took, rest) = (script.engine().now(), took.as_millis(), rest.as_millis());
    let clear =
        if keeps_changes { "" } else { "DELETE FROM feedkeeper_changes WHERE table_name > '';" };
    let sql = format!(
        "{clear} UPDATE feedkeeper_turn SET changed_at = NULL WHERE id = 1; \
         UPDATE feedkeeper_statistics SET runs = runs + 1, succeeded_at = {now}, duration_ms = {took}, \
         failures = 0, failure = NULL, must_end_at = NULL, not_before = {now} + {rest} WHERE id = 1;"
    );
    script.commit_after(&sql).await
}

pub async fn record_failure(
    connection: &mut Connection,
    message: &str,
    rest: Duration,
) -> Result<(), DbError> {
    let (now, message, rest) =
        (connection.engine().now(), connection.text(message), rest.as_millis());
    let sql = format!(
        "UPDATE feedkeeper_statistics SET failures = failures + 1, failure = {message}, \
         not_before = {now} + {rest} WHERE id = 1"
    );
    connection.transact(&sql).await.map(drop)
}
