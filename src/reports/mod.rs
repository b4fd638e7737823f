//! Runs each `[[reports]]` query on its schedule, and publishes the answer as files.

mod render;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::app::{App, blocking};
use crate::config::Report;
use crate::db::reports::{self, QueryError};
use crate::db::{Connection, DbError};
use crate::spool::{SpoolError, write_atomically};

/// How often to look whether the database is back, or the backlog gone.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// A failed report is tried again this soon, unless its schedule is sooner.
const RETRY: Duration = Duration::from_secs(60);
/// An endless backlog delays a report by no more than this.
const LONGEST_YIELD: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub name: String,
    pub published_at: Option<Timestamp>,
    /// Why the last run failed, if it did.
    pub failure: Option<String>,
}

#[derive(Debug, thiserror::Error)]
enum ReportError {
    #[error(transparent)]
    Query(#[from] QueryError),
    #[error(transparent)]
    Spool(#[from] SpoolError),
    #[error("its files cannot be written: {0}. Check the data folder's permissions and free space")]
    Write(#[from] std::io::Error),
}

pub async fn run(app: &App, stop: &CancellationToken) {
    let schedules = app.config.reports.iter().map(|report| keep_publishing(app, report));
    stop.run_until_cancelled(futures_util::future::join_all(schedules)).await;
}

/// Read from the files, so that it is the same in every process.
pub fn summaries(app: &App) -> Vec<Summary> {
    let summary = |report: &Report| {
        let written = fs::metadata(file(app, report, "xml")).and_then(|file| file.modified());
        Summary {
            name: report.name.clone(),
            published_at: written.ok().and_then(|time| time.try_into().ok()),
            failure: fs::read_to_string(failure_file(app, report)).ok(),
        }
    };
    app.config.reports.iter().map(summary).collect()
}

/// Runs each query, and gives what is wrong with its fix. Nothing is published.
pub async fn problems(app: &App) -> Vec<String> {
    let mut problems = Vec::new();
    for report in &app.config.reports {
        let trial = async {
            let sql = reports::read_query(&report.query, app.database.engine(), &now(app))?;
            reports::answer(app.database.connect_for_customer().await?, &sql, report.timeout).await
        };
        problems.extend(trial.await.err().map(|error| format!("report {}: {error}", report.name)));
    }
    problems
}

async fn keep_publishing(app: &App, report: &Report) {
    loop {
        let connection = quiet_connection(app).await;
        let started = Instant::now();
        let outcome = publish(app, report, connection).await;
        let failure_file = failure_file(app, report);
        let next_in = match outcome {
            Ok(rows) => {
                tracing::debug!(rows, "published the report {}", report.name);
                let _ = fs::remove_file(failure_file);
                report.every
            }
            Err(error) => {
                let failure = error.to_string();
                if fs::read_to_string(&failure_file).ok().as_ref() != Some(&failure) {
                    tracing::error!("the report {} keeps its last files: {failure}", report.name);
                    let _ =
                        blocking(move || write_atomically(&failure_file, failure.as_bytes())).await;
                }
                report.every.min(RETRY)
            }
        };
        // A query that is slower than its schedule still leaves the database alone half the time.
        let took = started.elapsed();
        tokio::time::sleep(next_in.saturating_sub(took).max(took)).await;
    }
}

/// Waits out an outage, which has an alert of its own, and a backlog, which matters more.
async fn quiet_connection(app: &App) -> Connection {
    let due = Instant::now();
    loop {
        let attempt = async {
            let mut connection = app.database.connect_for_customer().await?;
            while !reports::tables_are_ready(&mut connection).await?
                || (due.elapsed() < LONGEST_YIELD
                    && reports::parser_is_behind(&mut connection).await?)
            {
                tokio::time::sleep(LOOK_AGAIN).await;
            }
            Ok::<_, DbError>(connection)
        };
        match attempt.await {
            Ok(connection) => return connection,
            Err(_) => tokio::time::sleep(LOOK_AGAIN).await,
        }
    }
}

async fn publish(app: &App, report: &Report, connection: Connection) -> Result<usize, ReportError> {
    let now = now(app);
    let sql =
        reports::read_query(&report.query, connection.engine(), &now).map_err(QueryError::from)?;
    let answer = reports::answer(connection, &sql, report.timeout).await?;
    let own_address = format!("http://{}/reports/{}.xml", app.config.admin.listen, report.name);
    let files = [
        (file(app, report, "json"), render::json(report, &answer, &now)?),
        (
            file(app, report, "xml"),
            render::rss(report, report.link.as_ref().unwrap_or(&own_address), &answer, &now)?,
        ),
    ];
    let folder = app.config.reports_dir();
    blocking(move || {
        fs::create_dir_all(folder)?;
        files.iter().try_for_each(|(path, content)| write_atomically(path, content))?;
        Ok(answer.rows.len())
    })
    .await
}

fn now(app: &App) -> ZonedDateTime {
    Timestamp::now().to_zoned_datetime(app.config.feed.time_zone.clone())
}

fn file(app: &App, report: &Report, extension: &str) -> PathBuf {
    app.config.reports_dir().join(format!("{}.{extension}", report.name))
}

/// Outside the folder that a web server publishes.
fn failure_file(app: &App, report: &Report) -> PathBuf {
    app.config.data_dir.join(format!("report-{}.failure", report.name))
}
