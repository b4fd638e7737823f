//! Runs each report when it is due and the database is not busy with a backlog.

use std::fs;
use std::time::{Duration, Instant};

use jiff::{Timestamp, ZonedDateTime};
use tokio_util::sync::CancellationToken;

use super::files::{failure_file, last_failure, published_file};
use super::render;
use super::sql::{self, QueryError};
use crate::app::App;
use crate::config::Report;
use crate::db::throttle::Throttle;
use crate::db::{Connection, DbError};
use crate::health::Part;
use crate::spool::{SpoolError, write_atomically};
use crate::util::task::blocking;
use crate::util::test_hooks;

/// How often to check whether the database is back or the backlog is gone.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A failed report is tried again this soon, unless its schedule is sooner.
const RETRY_DELAY: Duration = Duration::from_secs(60);
/// Long enough for the worker to notice an outage, which has an alert of its own.
const CONNECT_GRACE: Duration = Duration::from_secs(10);
/// An endless backlog delays a report by no more than this.
const MAX_BACKLOG_WAIT: Duration = Duration::from_secs(600);

#[derive(Debug, thiserror::Error)]
enum ReportError {
    #[error(transparent)]
    Query(#[from] QueryError),
    #[error("it gets no connection: {0}")]
    Connect(DbError),
    #[error(transparent)]
    Spool(#[from] SpoolError),
    #[error("its files cannot be written: {0}. Check the data folder's permissions and free space")]
    Write(#[from] std::io::Error),
}

pub async fn run(app: &App, stop: &CancellationToken) {
    let schedules = app.config.reports.iter().map(|report| publish_on_schedule(app, report));
    stop.run_until_cancelled(futures_util::future::join_all(schedules)).await;
}

/// Runs each query without publishing it. Returns each failure with its fix.
pub async fn problems(app: &App) -> Vec<String> {
    let mut problems = Vec::new();
    for report in &app.config.reports {
        let test_run = async {
            let sql = sql::read_query(&report.query, app.database.engine(), &now(app))?;
            sql::run_query(app.database.connect_for_customer().await?, &sql, report.timeout).await
        };
        problems
            .extend(test_run.await.err().map(|error| format!("report {}: {error}", report.name)));
    }
    problems
}

async fn publish_on_schedule(app: &App, report: &Report) {
    loop {
        let connection = connect_when_idle(app, report).await;
        let started = Instant::now();
        let outcome = publish(app, report, connection).await;
        let next_in = match outcome {
            Ok(rows) => {
                tracing::debug!(rows, "published the report {}", report.name);
                let path = failure_file(app, report);
                if let Err(error) = fs::remove_file(&path)
                    && path.exists()
                {
                    tracing::warn!(?path, "a report works again, but its failure stays: {error}");
                }
                report.every
            }
            Err(error) => {
                record_failure(app, report, error).await;
                report.every.min(RETRY_DELAY)
            }
        };
        // A query that is slower than its schedule still leaves the database alone half the time.
        let took = started.elapsed();
        tokio::time::sleep(next_in.saturating_sub(took).max(took)).await;
    }
}

/// Logs a failure that is new, and keeps it for the status.
async fn record_failure(app: &App, report: &Report, error: ReportError) {
    let (failure, path) = (error.to_string(), failure_file(app, report));
    if last_failure(app, report).as_ref() == Some(&failure) {
        return;
    }
    tracing::error!("the report {} keeps its last files: {failure}", report.name);
    if let Err(error) = blocking(move || write_atomically(&path, failure.as_bytes())).await {
        tracing::warn!("the status will not show that report {} fails: {error}", report.name);
    }
}

/// Waits during an outage, which has its own alert, and during a backlog, which matters more. Any
/// other lasting connection error is recorded as a failure of the report.
async fn connect_when_idle(app: &App, report: &Report) -> Connection {
    let due = Instant::now();
    let mut failing_since = None;
    loop {
        let attempt = async {
            let mut connection = app.database.connect_for_customer().await?;
            while !sql::tables_are_ready(&mut connection).await?
                || (due.elapsed() < MAX_BACKLOG_WAIT
                    && Throttle::read(&mut connection).await? == Some(Throttle::Backlog))
            {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            Ok::<_, DbError>(connection)
        };
        let error = match attempt.await {
            Ok(connection) => return connection,
            Err(error) => error,
        };
        if app.health.problems().iter().any(|problem| problem.part == Part::Loading) {
            failing_since = None;
        } else if failing_since.get_or_insert_with(Instant::now).elapsed()
            >= test_hooks::wait(CONNECT_GRACE)
        {
            record_failure(app, report, ReportError::Connect(error)).await;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

async fn publish(app: &App, report: &Report, connection: Connection) -> Result<usize, ReportError> {
    let now = now(app);
    let sql =
        sql::read_query(&report.query, connection.engine(), &now).map_err(QueryError::from)?;
    let result = sql::run_query(connection, &sql, report.timeout).await?;
    let own_address = format!("http://{}/reports/{}.xml", app.config.admin.listen, report.name);
    let files = [
        (published_file(app, report, "json"), render::json(report, &result, &now)?),
        (
            published_file(app, report, "xml"),
            render::rss(report, report.link.as_ref().unwrap_or(&own_address), &result, &now)?,
        ),
    ];
    let folder = app.config.reports_dir();
    blocking(move || {
        fs::create_dir_all(folder)?;
        files.iter().try_for_each(|(path, content)| write_atomically(path, content))?;
        Ok(result.rows.len())
    })
    .await
}

fn now(app: &App) -> ZonedDateTime {
    Timestamp::now().to_zoned_datetime(app.config.feed.time_zone.clone())
}
