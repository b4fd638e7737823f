//! A row's versions.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{BackupError, with_history};
use crate::app::App;
use crate::catalog::Value;
use crate::db::backup::Survey;
use crate::db::backup::history::{self, Moment};
use crate::ops::replay::{self, Period};

/// Oldest first. Every time in it, `history_at` too, is in the feed's zone.
#[derive(Debug, Serialize)]
pub struct History {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// Versions that were replaced before this time have been moved to an archive.
    pub pruned_before: Option<String>,
    /// False once the table has left `backup.history`, or the backup is off.
    pub is_kept_up: bool,
}

/// All versions of a row, or the one that was in force at `as_of`.
pub async fn history(
    app: &App,
    table: &str,
    id: i64,
    as_of: Option<&str>,
) -> Result<History, BackupError> {
    let as_of = as_of.map(|text| instant(app, text)).transpose()?;
    let connection = &mut app.database.connect().await?;
    let survey = Survey::read(connection, &app.config).await?;
    let mirror = with_history(&survey, &[table.to_owned()])?[0];
    let rows = match as_of {
        Some(time) => history::as_of(connection, mirror, id, &moment(app, time)).await?,
        None => history::versions(connection, mirror, id).await?,
    };
    let (columns, mut rows) =
        (history::columns(mirror), Vec::from_iter(rows.into_iter().map(|it| it.0)));
    let at = columns.iter().position(|column| column == "history_at");
    for recorded in rows.iter_mut().filter_map(|row| row.get_mut(at?)) {
        let utc = recorded.as_text().and_then(|text| text.parse::<DateTime>().ok());
        if let Some(time) = utc.and_then(|utc| TimeZone::UTC.to_timestamp(utc).ok()) {
            let local = app.config.feed.time_zone.to_datetime(time);
            *recorded = Value::Text(local.strftime("%Y-%m-%d %H:%M:%S%.3f").to_string());
        }
    }
    let is_kept_up = survey.is_on() && mirror.keeps_history;
    Ok(History {
        columns,
        rows,
        is_kept_up,
        pruned_before: mirror.pruned_before().map(str::to_owned),
    })
}

/// Reads a time as an operator writes it. A date alone means its start.
pub fn instant(app: &App, text: &str) -> Result<Timestamp, BackupError> {
    let written = text.parse::<replay::Moment>().map_err(|problem| {
        BackupError::UnreadableTime { text: text.to_owned(), problem: problem.to_string() }
    })?;
    Ok(Period::new(Some(written), None, &app.config.feed.time_zone).from.unwrap_or_default())
}

pub(super) fn moment(app: &App, time: Timestamp) -> Moment {
    let written =
        |zone: &TimeZone| zone.to_datetime(time).strftime("%Y-%m-%d %H:%M:%S").to_string();
    Moment { in_feed_zone: written(&app.config.feed.time_zone), in_utc: written(&TimeZone::UTC) }
}
