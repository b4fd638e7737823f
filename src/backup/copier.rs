//! The daemon's backup task. It copies existing rows between live batches, replaces triggers that
//! cannot run, and looks for lost tables.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::losses;
use super::sql::{self, BackupLayout, Copied};
use crate::app::App;
use crate::db::{Connection, DbError};
use crate::health::Part;
use crate::util::test_hooks;

/// Any process may mark a table for copying, so the database has to be polled.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Used after a refusal by the server, which takes an operator to fix.
const RETRY_DELAY: Duration = Duration::from_secs(5);
/// Broken triggers stop the site's own writes too, so finding them cannot wait for the next push.
const TRIGGER_CHECK_INTERVAL: Duration = Duration::from_secs(10);
/// A lost table must be an alert within a minute. Each look reads the whole schema.
const WATCH_INTERVAL: Duration = Duration::from_secs(20);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

/// Runs until `stop` is cancelled. An interrupted range is rolled back, and copied again later.
pub async fn run(app: &App, stop: &CancellationToken) {
    if app.config.backup.is_none() {
        return;
    }
    let copying = async {
        let (mut last_logged, mut watch_at) = (None, Instant::now());
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let Err(error) = poll(app, &mut watch_at).await;
            // An outage has its own alert. So has a long lock wait, which stops the feed too.
            if app.health.is_blocked() || error.is_conflict() || error.ends_connection() {
                if last_logged
                    .replace(error.to_string())
                    .is_none_or(|last| last != error.to_string())
                {
                    tracing::info!("copying to the backup will be tried again: {error}");
                }
            } else {
                let problem = format!("cannot keep the backup up to date: {error}");
                app.health.fail(Part::Backup, problem);
            }
            if matches!(error, DbError::Server { .. } | DbError::Refused(_) | DbError::Unusable(_))
            {
                tokio::time::sleep(test_hooks::wait(RETRY_DELAY)).await;
            }
        }
    };
    stop.run_until_cancelled(copying).await;
}

async fn poll(app: &App, watch_at: &mut Instant) -> Result<Infallible, DbError> {
    let (connection, mut last_check) = (&mut app.database.connect().await?, Instant::now());
    loop {
        watch_if_due(app, connection, watch_at).await?;
        copy_all(app, connection, watch_at).await?;
        if last_check.elapsed() >= test_hooks::wait(TRIGGER_CHECK_INTERVAL) {
            // During a restore, copying the rows again would copy the damage into the backup.
            if !sql::broken_triggers(connection).await?.0.is_empty()
                && !sql::is_restore_in_progress(connection).await?
            {
                sql::reconcile(connection, &app.config).await?;
            }
            last_check = Instant::now();
            app.health.recover(Part::Backup);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

async fn watch_if_due(
    app: &App,
    connection: &mut Connection,
    at: &mut Instant,
) -> Result<(), DbError> {
    if Instant::now() >= *at {
        *at = Instant::now() + test_hooks::wait(WATCH_INTERVAL);
        losses::watch(connection, &app.config).await?;
    }
    Ok(())
}

async fn copy_all(
    app: &App,
    connection: &mut Connection,
    watch_at: &mut Instant,
) -> Result<(), DbError> {
    if !sql::is_copy_due(connection).await? {
        return Ok(());
    }
    let BackupLayout { backed_up_tables, .. } = sql::reconcile(connection, &app.config).await?;
    for backed_up in backed_up_tables {
        let (table, mut reported) = (backed_up.table.name.clone(), Instant::now());
        while let Some(Copied { rows, is_complete }) =
            sql::copy_next(connection, &backed_up).await?
        {
            if is_complete {
                tracing::info!(table, rows, "copied to the backup");
            } else if reported.elapsed() > PROGRESS_INTERVAL {
                tracing::info!(table, rows, "copying to the backup");
                reported = Instant::now();
            }
            connection.yield_to_writers().await;
            watch_if_due(app, connection, watch_at).await?;
            // A first copy can take hours, which an alert from before the start must not outlast.
            app.health.recover(Part::Backup);
        }
    }
    // Removes the triggers that only a table being copied needs.
    sql::reconcile(connection, &app.config).await.map(drop)
}
