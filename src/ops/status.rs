//! One picture of the feed, for the `status` command and the API.

use serde::Serialize;

use crate::app::{App, blocking};
use crate::db::{DbError, statistics, turn};
use crate::health::Problem;
use crate::spool::SpoolError;

#[derive(Debug, Serialize)]
pub struct Status {
    pub waiting: usize,
    pub errors: usize,
    pub paused: Option<bool>,
    pub database_error: Option<String>,
    pub statistics: Option<statistics::Summary>,
    pub problems: Vec<Problem>,
}

pub async fn status(app: &App) -> Result<Status, SpoolError> {
    let spool = app.spool.clone();
    let (waiting, errors) = blocking(move || (spool.waiting(), spool.errors())).await;
    let stored = async {
        let mut connection = app.database.connect().await?;
        let paused = turn::peek(&mut connection).await?.paused;
        Ok::<_, DbError>((paused, statistics::summary(&mut connection).await?))
    };
    let stored = stored.await;
    Ok(Status {
        waiting: waiting?.len(),
        errors: errors?.len(),
        paused: stored.as_ref().ok().map(|(paused, _)| *paused),
        database_error: stored.as_ref().err().map(DbError::to_string),
        statistics: stored.ok().map(|(_, statistics)| statistics),
        problems: app.health.problems(),
    })
}
