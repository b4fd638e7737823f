//! Reports the problems that a running daemon has met. Some only show when writing.

use super::results::{CheckResults, Status};
use super::statistics;
use crate::app::App;
use crate::db::{Database, DbError, writer_lock};
use crate::ingest::recovery;
use crate::status::PersistedState;

const TOPIC: &str = "daemon";

/// Returns whether a daemon is running.
pub fn problems(app: &App, results: &mut CheckResults) -> bool {
    // Not a failure, which would keep `check && systemctl restart` from restarting.
    if let Some(gap) = recovery::gap(app) {
        results.add("feed", Status::Warning, gap.to_string());
    }
    let PersistedState { daemon: Some(daemon), problems, .. } = PersistedState::read(app) else {
        return false;
    };
    let frozen = |since| format!("it has shown no sign of life since {since}. Restart it");
    results.fail_each(TOPIC, daemon.frozen_since.map(frozen));
    results.fail_each(TOPIC, problems.into_iter().map(|problem| problem.message));
    results.ok_if_no_findings(TOPIC, "it is running, and reports no problem");
    true
}

/// Reports a pause or a failed statistics run. The database must be set up.
pub async fn stored(
    database: &Database,
    has_statistics: bool,
    is_running: bool,
    results: &mut CheckResults,
) -> Result<(), DbError> {
    let connection = &mut database.connect().await?;
    if writer_lock::peek(connection).await?.paused {
        let message = "the feed is paused, so files wait. Run `feedkeeper resume`";
        results.add("feed", Status::Warning, message);
    }
    if has_statistics
        && let Some(failure) = crate::statistics::sql::summary(connection).await?.failure
    {
        // Without a daemon to retry it, the cause may have been fixed since.
        let status = if is_running { Status::Failure } else { Status::Warning };
        results.add(statistics::TOPIC, status, format!("the last run failed: {failure}"));
    }
    Ok(())
}
