//! Runs the customer's statistics script between batches, while it holds the turn.

mod rule;

use std::time::{Duration, Instant};

use crate::app::App;
use crate::config::Statistics;
use crate::db::script::{self, ScriptError, Statement};
use crate::db::statistics::{self, Standing};
use crate::db::{Connection, DbError, changes, nodes, turn};
use crate::text::shortened;

/// How soon an idle daemon notices what `import`, `replay` or another node has changed.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// Enough for any message of a server, and well within the column that keeps it.
const FAILURE_CHARACTERS: usize = 2000;

#[derive(Debug, thiserror::Error)]
enum RunError {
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
    /// A conflict, or a server that stopped taking writes: any script would have met it.
    fn is_not_the_scripts(&self, script: &Connection) -> bool {
        let (Self::Statement { cause, .. } | Self::Database(cause)) = self else { return false };
        let has_left = script.is_clustered() && matches!(cause, DbError::Unreachable(_));
        script.conflicts() > 0 || cause.is_outage() || has_left
    }
}

/// What a cluster can make necessary. A run that finds it so goes again at once.
#[derive(Clone, Copy, Default, PartialEq)]
struct Manner {
    /// After losing to a write on another server.
    reserves_turn: bool,
    /// After passing the limit on a transaction, as emptying the list of changes alone can.
    keeps_changes: bool,
}

impl Manner {
    fn after_conflicts(self, script: &Connection) -> Self {
        Self { reserves_turn: self.reserves_turn || script.conflicts() > 0, ..self }
    }
}

/// Runs the script if it is its turn, and says how soon to ask again if no file arrives.
/// An error is one of the worker's own `connection`; the script's are recorded instead.
pub async fn offer_turn(
    app: &App,
    connection: &mut Connection,
    node: &str,
    waiting_here: usize,
) -> Result<Duration, DbError> {
    let Some(settings) = &app.config.statistics else { return Ok(Duration::MAX) };
    let standing = statistics::standing(connection).await?;
    let mut waiting = waiting_here as u64;
    if rule::script_goes_next(settings, &standing, waiting) {
        waiting += nodes::waiting_elsewhere(connection, node, settings.threshold.saturating_add(1))
            .await?;
    }
    if !rule::script_goes_next(settings, &standing, waiting) {
        let is_resting = standing.stale_for.is_some() && !standing.rest_left.is_zero();
        return Ok(if is_resting { standing.rest_left.min(LOOK_AGAIN) } else { LOOK_AGAIN });
    }
    let mut manner = Manner::default();
    loop {
        // A new connection each time, so that the script finds none of its temporary tables.
        let mut script = match app.database.connect_for_customer().await {
            Err(error) if error.is_out_of_connections() => {
                let error = RunError::NoConnection(error);
                record_failure(settings, connection, &standing, &error, Duration::ZERO).await?;
                break;
            }
            connected => connected?,
        };
        let outcome = take_turn_and_run(settings, connection, &mut script, waiting, manner).await;
        let next = match script.or_roll_back(outcome).await {
            Err(DbError::Contended(_)) => manner.after_conflicts(&script),
            next => next?,
        };
        if std::mem::replace(&mut manner, next) == next {
            break;
        }
    }
    Ok(Duration::ZERO)
}

/// Gives another manner if the script should go again in that.
async fn take_turn_and_run(
    settings: &Statistics,
    connection: &mut Connection,
    script: &mut Connection,
    waiting: u64,
    manner: Manner,
) -> Result<Manner, DbError> {
    let lease = manner.reserves_turn.then_some(settings.timeout);
    connection.keep_alive_during(turn::take_reserving(script, lease)).await?;
    // Another node may have run it while we waited.
    let standing = statistics::standing(script).await?;
    if !rule::script_goes_next(settings, &standing, waiting) {
        script.roll_back().await;
        return Ok(manner);
    }
    let started = Instant::now();
    statistics::announce_run(connection, script, settings.timeout).await?;
    let running = run(settings, script, started, manner.keeps_changes);
    let Err(error) = connection.keep_alive_during(running).await else {
        tracing::info!(ms = started.elapsed().as_millis() as u64, "ran the statistics script");
        if manner.keeps_changes {
            changes::clear_in_parts(connection).await?;
        }
        return Ok(manner);
    };
    let is_blameless = error.is_not_the_scripts(script);
    if script.is_spent() {
        statistics::kill(connection, script).await?;
    }
    script.roll_back().await;
    // The time that this process may have spent frozen was not the script's.
    let took = started.elapsed().min(settings.timeout);
    if matches!(error, RunError::TooLarge(_)) && !manner.keeps_changes {
        return Ok(Manner { keeps_changes: true, ..manner });
    }
    if !is_blameless {
        return record_failure(settings, connection, &standing, &error, took)
            .await
            .map(|()| manner);
    }
    tracing::info!("the server interrupted the statistics script, which will run again");
    let next = manner.after_conflicts(script);
    if next == manner {
        statistics::postpone(connection, took).await?;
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
        statements.push(Statement::new(line, statistics::way_home(script).await?));
    }
    let (limit, deadline) = (settings.timeout, started + settings.timeout);
    for statement in statements {
        let outcome =
            statistics::run_statement(script, &statement.sql, statement.may_commit(), deadline)
                .await;
        let line = statement.line;
        if Instant::now() >= deadline {
            return Err(RunError::TooSlow { line, limit });
        }
        outcome.map_err(|cause| RunError::Statement { line, cause })?;
    }
    let took = started.elapsed();
    let times = (took, rule::rest_after(settings, took, 0));
    statistics::commit_run(script, times, keeps_changes).await.map_err(|error| match error {
        DbError::TooLarge { .. } => RunError::TooLarge(error),
        error => error.into(),
    })
}

async fn record_failure(
    settings: &Statistics,
    connection: &mut Connection,
    before: &Standing,
    error: &RunError,
    took: Duration,
) -> Result<(), DbError> {
    let rest = rule::rest_after(settings, took, before.failures.saturating_add(1));
    // First, because if this fails too, it is the database that is at fault.
    let message = shortened(&error.to_string(), FAILURE_CHARACTERS);
    statistics::record_failure(connection, &message, rest).await?;
    tracing::error!(
        retry_in_seconds = rest.as_secs(),
        "the statistics script was rolled back: {error}"
    );
    Ok(())
}
