//! The daemon's task that copies existing rows into the backup, between live batches.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::let_others_in;
use crate::app::App;
use crate::db::backup::{self, Survey};
use crate::db::{Connection, DbError};

/// Any process may leave a table to be copied, so the database has to be asked.
const POLL: Duration = Duration::from_secs(1);
/// What the server refuses takes an operator to mend.
const RETRY: Duration = Duration::from_secs(5);
const REPORT_EVERY: Duration = Duration::from_secs(10);

/// Returns once `stop` is cancelled. A span that is cut off is rolled back, and done again later.
pub async fn run(app: &App, stop: &CancellationToken) {
    if app.config.backup.is_none() {
        return;
    }
    let copying = async {
        let mut last_complaint = String::new();
        loop {
            tokio::time::sleep(POLL).await;
            let Ok(mut connection) = app.database.connect().await else { continue };
            let complaint = match copy_when_due(app, &mut connection).await {
                // An outage is the worker's to report.
                DbError::Unreachable(_) | DbError::Silent(_) | DbError::Contended(_) => continue,
                error => format!("cannot copy rows to the backup, and will try again: {error}"),
            };
            if complaint != last_complaint {
                tracing::warn!("{complaint}");
            }
            last_complaint = complaint;
            tokio::time::sleep(RETRY).await;
        }
    };
    stop.run_until_cancelled(copying).await;
}

async fn copy_when_due(app: &App, connection: &mut Connection) -> DbError {
    loop {
        if let Err(error) = copy_all(app, connection).await {
            return error;
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn copy_all(app: &App, connection: &mut Connection) -> Result<(), DbError> {
    if !backup::is_copy_due(connection).await? {
        return Ok(());
    }
    let Survey { mirrors, .. } = backup::follow_and_survey(connection, &app.config).await?;
    for mut mirror in mirrors {
        let (table, mut reported) = (mirror.table.name.clone(), Instant::now());
        while let Some(rows) = backup::copy_next(connection, &mut mirror).await? {
            if !mirror.is_copying() {
                tracing::info!(table, rows, "copied to the backup");
            } else if reported.elapsed() > REPORT_EVERY {
                tracing::info!(table, rows, "copying to the backup");
                reported = Instant::now();
            }
            let_others_in(connection).await;
        }
    }
    // Removes the triggers that only a table being copied needs.
    backup::follow(connection, &app.config).await
}
