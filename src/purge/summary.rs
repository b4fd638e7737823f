//! `feedkeeper_purges`: what each purge has done on all nodes together, for the status.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::Purge;
use super::hold::Hold;
use crate::config::Config;
use crate::db::{Connection, DbError};
use crate::util::wording::{age, counted, roughly};

#[derive(Debug, Clone, Serialize)]
pub struct Summary {
    pub name: Purge,
    /// The setting.
    pub after_seconds: u64,
    /// Since the database was set up.
    pub rows_removed: u64,
    /// When a round last came to its end.
    pub finished_at: Option<Timestamp>,
    /// Why the last attempt was held off.
    pub waiting: Option<String>,
}

/// One for each purge that is turned on.
pub async fn summaries(
    connection: &mut Connection,
    config: &Config,
) -> Result<Vec<Summary>, DbError> {
    let mut summaries = Vec::new();
    for (purge, after) in Purge::configured(config) {
        let sql = format!(
            "SELECT rows_removed, finished_at, waiting FROM feedkeeper_purges WHERE name = '{}'",
            purge.as_str()
        );
        let (rows_removed, finished_at, waiting) =
            connection.first(&sql).await?.unwrap_or_default();
        let after_seconds = after.as_secs();
        summaries.push(Summary { name: purge, after_seconds, rows_removed, finished_at, waiting });
    }
    Ok(summaries)
}

/// Within the transaction that removed the rows.
pub(super) async fn add_removed(
    connection: &mut Connection,
    purge: Purge,
    rows: u64,
) -> Result<(), DbError> {
    let changes = format!("rows_removed = rows_removed + {rows}, waiting = NULL");
    connection.execute(&update(purge, &changes)).await.map(drop)
}

pub(super) async fn set_waiting(
    connection: &mut Connection,
    purge: Purge,
    hold: Option<&Hold>,
) -> Result<(), DbError> {
    let reason = hold.map_or("NULL".into(), |hold| connection.text(&hold.to_string()));
    connection.transact(&update(purge, &format!("waiting = {reason}"))).await.map(drop)
}

pub(super) async fn set_finished(connection: &mut Connection, purge: Purge) -> Result<(), DbError> {
    let sql =
        update(purge, &format!("finished_at = {}, waiting = NULL", connection.engine().now()));
    connection.retry_on_conflict(async |it| it.transact(&sql).await).await.map(drop)
}

fn update(purge: Purge, changes: &str) -> String {
    format!("UPDATE feedkeeper_purges SET {changes} WHERE name = '{}'", purge.as_str())
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let after = roughly(Duration::from_secs(self.after_seconds));
        let removed = counted(self.rows_removed, "row");
        write!(out, "{} after {after}: {removed} removed, ", self.name.as_str())?;
        match self.finished_at {
            Some(at) => write!(out, "last round {} ago", roughly(age(at, Timestamp::now())))?,
            None => out.write_str("no round finished yet")?,
        }
        self.waiting.as_ref().map_or(Ok(()), |reason| write!(out, "; waiting: {reason}"))
    }
}
