//! One run of the statistics script, and what happens when it fails.

use std::time::{Duration, Instant};

use super::schedule;
use super::sql::{self, ScheduleState};
use crate::config::Statistics;
use crate::db::script::{self, ScriptError, Statement};
use crate::db::{Connection, DbError, overdue_run, writer_lock};
use crate::store::changed_ids;
use crate::util::text::shortened;

/// Enough for any server message, and well within the column that stores it.
const MAX_FAILURE_CHARACTERS: usize = 2000;

#[derive(Debug, thiserror::Error)]
pub(super) enum RunError {
    #[error(transparent)]
    Script(#[from] ScriptError),
    #[error("the statement at line {line} failed: {}. Correct the script; it is tried again by itself", .cause.server_message())]
    Statement { line: usize, cause: DbError },
    #[error(
        "the script was stopped at line {line} after {}. Make it faster, or raise statistics.timeout",
        humantime::format_duration(*.limit)
    )]
    TooSlow { line: usize, limit: Duration },
    #[error("the script needs a connection of its own: {}. Allow the account more", .0.server_message())]
    NoConnection(DbError),
    #[error("{0}. Raise that, or let the script change fewer rows")]
    TooLarge(DbError),
    #[error(transparent)]
    Database(#[from] DbError),
}

impl RunError {
    /// The cause, if it is not the script's fault: a conflict, or a server that stopped taking
    /// writes.
    fn interruption(&self, script: &Connection) -> Option<&DbError> {
        let (Self::Statement { cause, .. } | Self::Database(cause)) = self else { return None };
        let has_left = script.is_clustered() && matches!(cause, DbError::Unreachable(_));
        (script.conflicts() > 0 || cause.is_outage() || has_left).then_some(cause)
    }
}

/// Workarounds for cluster failures. A run that turns out to need one is retried at once with it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct RetryMode {
    /// Set after losing a conflict to a write on another server.
    reserves_lock: bool,
    /// Set after exceeding the transaction size limit, which emptying the list of changes can do.
    keeps_changes: bool,
}

impl RetryMode {
    pub(super) fn after_conflicts(self, script: &Connection) -> Self {
        Self { reserves_lock: self.reserves_lock || script.conflicts() > 0, ..self }
    }
}

/// Returns a changed mode if the run should be retried in that mode. The caller rolls `script`
/// back.
///
/// `Connection::with_writer_lock` does not fit here. The worker's connection must be kept alive
/// during the wait, and a statement that timed out must be killed before the rollback.
pub(super) async fn lock_and_run(
    settings: &Statistics,
    connection: &mut Connection,
    script: &mut Connection,
    waiting: u64,
    mode: RetryMode,
) -> Result<RetryMode, DbError> {
    let lease = mode.reserves_lock.then_some(settings.timeout);
    writer_lock::take_reserving(script, lease).await?;
    // Another node may have run it while we waited.
    let state = sql::schedule_state(script).await?;
    if !schedule::script_is_due(settings, &state, waiting) {
        return Ok(mode);
    }
    let started = Instant::now();
    sql::announce_run(connection, script, settings.timeout).await?;
    let Err(error) = run(settings, script, started, mode.keeps_changes).await else {
        tracing::info!(ms = started.elapsed().as_millis() as u64, "ran the statistics script");
        if mode.keeps_changes {
            changed_ids::clear_in_parts(connection).await?;
        }
        return Ok(mode);
    };
    let interruption = error.interruption(script).map(DbError::server_message);
    if script.is_broken() {
        sql::kill(connection, script).await?;
    }
    // Releases the lock before the outcome is recorded on the worker's connection.
    script.roll_back().await;
    // Time that this process spent frozen does not count as the script's.
    let took = started.elapsed().min(settings.timeout);
    if matches!(error, RunError::TooLarge(_)) && !mode.keeps_changes {
        return Ok(RetryMode { keeps_changes: true, ..mode });
    }
    let Some(cause) = interruption else {
        return record_failure(settings, connection, &state, &error, took).await.map(|()| mode);
    };
    tracing::info!(cause, "the server interrupted the statistics script, which will run again");
    let next = mode.after_conflicts(script);
    if next == mode {
        overdue_run::postpone(connection, took).await?;
    }
    Ok(next)
}

async fn run(
    settings: &Statistics,
    script: &mut Connection,
    started: Instant,
    keeps_changes: bool,
) -> Result<(), RunError> {
    // Read for every run, so that an edit needs no restart.
    let mut statements = script::read_transactional(&settings.script, script.syntax())?;
    if let Some(line) = statements.iter().find(|it| it.first_word() == "USE").map(|it| it.line) {
        statements.push(Statement::new(line, sql::use_current_database(script).await?));
    }
    script.use_server_sql_mode().await?;
    let (limit, deadline) = (settings.timeout, started + settings.timeout);
    for statement in statements {
        let outcome =
            sql::run_statement(script, &statement.sql, statement.may_commit(), deadline).await;
        let line = statement.line;
        if Instant::now() >= deadline {
            return Err(RunError::TooSlow { line, limit });
        }
        outcome.map_err(|cause| RunError::Statement { line, cause })?;
    }
    let took = started.elapsed();
    let times = (took, schedule::cooldown_after(settings, took, 0));
    sql::commit_run(script, times, keeps_changes).await.map_err(|error| match error {
        DbError::TooLarge { .. } => RunError::TooLarge(error),
        error => error.into(),
    })
}

pub(super) async fn record_failure(
    settings: &Statistics,
    connection: &mut Connection,
    before: &ScheduleState,
    error: &RunError,
    took: Duration,
) -> Result<(), DbError> {
    let cooldown = schedule::cooldown_after(settings, took, before.failures.saturating_add(1));
    // Record before logging: if recording fails too, the database is at fault and not the script.
    let message = shortened(&error.to_string(), MAX_FAILURE_CHARACTERS);
    sql::record_failure(connection, &message, cooldown).await?;
    tracing::error!(
        retry_in_seconds = cooldown.as_secs(),
        "the statistics script was rolled back: {error}"
    );
    Ok(())
}
