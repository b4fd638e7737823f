//! Runs the customer's statistics script between batches, while holding the writer lock.
//!
//! `schedule` decides when the script runs, `sql` holds the state that all nodes share, and `run`
//! runs the script once.

mod run;
mod schedule;
pub mod sql;

use std::time::Duration;

use crate::app::App;
use crate::db::{Connection, DbError, nodes};
use run::{RetryMode, RunError, lock_and_run, record_failure};

/// How soon an idle daemon notices what `import`, `replay` or another node has changed.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Runs the script if it is due. Returns how soon to call again if no file arrives. Fails only if
/// the worker's own `connection` does; the script's errors are recorded instead.
pub async fn run_if_due(
    app: &App,
    connection: &mut Connection,
    node: &str,
    waiting_here: usize,
) -> Result<Duration, DbError> {
    let Some(settings) = &app.config.statistics else { return Ok(Duration::MAX) };
    let state = sql::schedule_state(connection).await?;
    let mut waiting = waiting_here as u64;
    if schedule::script_is_due(settings, &state, waiting) {
        let limit = settings.threshold.saturating_add(1);
        waiting += nodes::waiting_elsewhere(connection, node, limit).await?;
    }
    if !schedule::script_is_due(settings, &state, waiting) {
        let is_cooling_down = state.stale_for.is_some() && !state.cooldown_left.is_zero();
        return Ok(if is_cooling_down {
            state.cooldown_left.min(POLL_INTERVAL)
        } else {
            POLL_INTERVAL
        });
    }
    let mut mode = RetryMode::default();
    loop {
        // A new connection for each run, so that no temporary table is left from the last one.
        let mut script = match app.database.connect_for_customer().await {
            Err(error) if error.is_out_of_connections() => {
                let error = RunError::NoConnection(error);
                record_failure(settings, connection, &state, &error, Duration::ZERO).await?;
                break;
            }
            connected => connected?,
        };
        let outcome = lock_and_run(settings, connection, &mut script, waiting, mode).await;
        // Does nothing after a commit.
        script.roll_back().await;
        let next = match outcome {
            Err(DbError::Conflict(_)) => mode.after_conflicts(&script),
            next => next?,
        };
        if std::mem::replace(&mut mode, next) == next {
            break;
        }
    }
    Ok(Duration::ZERO)
}
