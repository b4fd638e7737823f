//! The statistics script's state, shared by all nodes, and the SQL around a run.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::db::dialect::name;
use crate::db::overdue_run::kill_by_id;
use crate::db::{Code, Connection, DbError, Engine};
use crate::ingest::import;

/// How much later than our own deadline the engine's statement limit is set.
const GRACE: Duration = Duration::from_millis(250);
/// How long past its deadline other nodes leave a run alone, so that its own node can stop it and
/// report the line.
const OVERDUE_AFTER: Duration = Duration::from_secs(1);

/// What decides whether the script may run.
#[derive(Debug, Clone, Copy)]
pub struct ScheduleState {
    /// The age of the oldest change that no run has covered.
    pub stale_for: Option<Duration>,
    /// How much longer the script must wait.
    pub cooldown_left: Duration,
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

pub async fn schedule_state(connection: &mut Connection) -> Result<ScheduleState, DbError> {
    let (now, delay) = (connection.engine().now(), import::sql::STATISTICS_DELAY.as_millis());
    let sql = format!(
        "SELECT {now} - t.changed_at, s.not_before - {now}, s.failures, \
         t.paused OR EXISTS (SELECT 1 FROM feedkeeper_imports WHERE updated_at > {now} - {delay}) \
         FROM feedkeeper_turn t, feedkeeper_statistics s"
    );
    let (stale_for, cooldown_left, failures, is_held): (Option<i64>, i64, u64, bool) =
        connection.first(&sql).await?.unwrap_or_default();
    let duration = |milliseconds: i64| Duration::from_millis(milliseconds.try_into().unwrap_or(0));
    Ok(ScheduleState {
        stale_for: stale_for.map(duration),
        cooldown_left: duration(cooldown_left),
        failures: failures.try_into().unwrap_or(u32::MAX),
        is_held,
    })
}

pub async fn summary(connection: &mut Connection) -> Result<Summary, DbError> {
    let sql = "SELECT runs, succeeded_at, COALESCE(duration_ms, 0), failures, failure, changed_at \
               FROM feedkeeper_statistics, feedkeeper_turn";
    let (runs, succeeded_at, duration_ms, failures, failure, stale_since) =
        connection.first(sql).await?.unwrap_or_default();
    Ok(Summary { runs, succeeded_at, duration_ms, failures, failure, stale_since })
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
    // SQLite stops the statement itself. A server may not, and then `kill` does.
    let timeout = connection.engine().either(left, Duration::MAX);
    connection.call(sql, timeout, 0).await?;
    if !may_commit {
        return Ok(());
    }
    match connection.execute("RELEASE SAVEPOINT feedkeeper_guard").await {
        Err(error) if error.has_code(&[Code::NoSuchSavepoint]) => Err(DbError::Unusable(
            "it ended the transaction, so what the script wrote up to here may have stayed. Take \
             COMMIT, TRUNCATE and DDL out of what it calls, and write DELETE FROM for TRUNCATE"
                .into(),
        )),
        outcome => outcome.map(drop),
    }
}

/// Stops whatever `script` is running on the server, which rolls its transaction back.
pub async fn kill(connection: &mut Connection, script: &Connection) -> Result<(), DbError> {
    // On another server, the same id is someone else's connection.
    if connection.engine() == Engine::Sqlite
        || connection.server().identity != script.server().identity
    {
        return Ok(());
    }
    kill_by_id(connection, script.id()).await.map(drop)
}

/// Tells the other nodes that `script` holds the writer lock, and until when. They must be able to
/// kill it: a server keeps running a statement whose client has frozen or died, and MySQL has no
/// time limit for writes.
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

/// Shortens a cooldown that was set under a longer `min_interval`.
pub async fn shorten_cooldown(
    connection: &mut Connection,
    interval: Duration,
) -> Result<(), DbError> {
    let now = connection.engine().now();
    let latest = format!("{now} + {} + COALESCE(duration_ms, 0)", interval.as_millis());
    let sql = format!(
        "UPDATE feedkeeper_statistics SET not_before = {latest} WHERE not_before > {latest}"
    );
    connection.transact(&sql).await.map(drop)
}

/// The statement that undoes a script's USE.
pub async fn use_current_database(script: &mut Connection) -> Result<String, DbError> {
    Ok(format!("USE {}", name(&script.one::<String>("SELECT DATABASE()").await?)))
}

/// Commits the script's work and marks the statistics as up to date. With `keeps_changes`, the list
/// of changes is left for [`crate::store::changed_ids::clear_in_parts`].
pub async fn commit_run(
    script: &mut Connection,
    (took, cooldown): (Duration, Duration),
    keeps_changes: bool,
) -> Result<(), DbError> {
    script.use_own_settings().await?;
    let (now, took, cooldown) = (script.engine().now(), took.as_millis(), cooldown.as_millis());
    let clear = if keeps_changes { "" } else { "DELETE FROM feedkeeper_changes;" };
    let sql = format!(
        "{clear} UPDATE feedkeeper_turn SET changed_at = NULL WHERE id = 1; \
         UPDATE feedkeeper_statistics SET runs = runs + 1, succeeded_at = {now}, duration_ms = {took}, \
         failures = 0, failure = NULL, must_end_at = NULL, not_before = {now} + {cooldown} WHERE id = 1;"
    );
    script.commit_after(&sql).await
}

pub async fn record_failure(
    connection: &mut Connection,
    message: &str,
    cooldown: Duration,
) -> Result<(), DbError> {
    let (now, message, cooldown) =
        (connection.engine().now(), connection.text(message), cooldown.as_millis());
    let sql = format!(
        "UPDATE feedkeeper_statistics SET failures = failures + 1, failure = {message}, \
         not_before = {now} + {cooldown} WHERE id = 1"
    );
    connection.transact(&sql).await.map(drop)
}
