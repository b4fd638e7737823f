//! Finds and removes the versions that `retention.history_after` no longer keeps.
//!
//! A version that was recorded before the cutoff ends all earlier versions of its row. A deletion
//! also ends itself. Versions go in the order of recording, so an interrupted purge never leaves a
//! deleted row looking alive.

use jiff::Timestamp;

use super::compare::{RANGE_ROWS, ids};
use super::history::Moment;
use super::state::Phase;
use super::table::{HISTORY_COLUMNS, find};
use super::{BackedUpTable, IdRange};
use crate::config::Config;
use crate::db::dialect::list;
use crate::db::{Connection, DbError, Engine};

pub struct Expiry {
    cutoff: Moment,
    /// When the search began, as `history_at` holds it.
    began: String,
}

/// What one range of history shows.
pub struct Found {
    /// The `history_id` of each version to remove, in rising order. Some are before the range.
    pub expired: Vec<i64>,
    pub has_old_versions: bool,
    /// The end of the range, unless it is the last.
    pub last: Option<i64>,
}

impl BackedUpTable {
    /// Whether there is a history table, and it is not just a namesake of the customer's.
    pub fn has_own_history(&self) -> bool {
        HISTORY_COLUMNS.iter().all(|column| find(self.history_columns(), column).is_some())
    }

    /// Whether the backup has every row, and follows every change.
    pub fn is_up_to_date(&self) -> bool {
        self.has_backup() && self.has_current_triggers() && self.state.phase == Phase::Ready
    }
}

impl Expiry {
    pub fn new(config: &Config, now: Timestamp, cutoff: Timestamp) -> Self {
        Self {
            cutoff: Moment::of(cutoff, &config.feed.time_zone),
            began: now.strftime("%Y-%m-%d %H:%M:%S%.3f").to_string(),
        }
    }

    /// Reads the range of `history_id` that follows `after`.
    pub async fn find(
        &self,
        connection: &mut Connection,
        backed_up: &BackedUpTable,
        after: Option<i64>,
    ) -> Result<Found, DbError> {
        let (history, cutoff) = (backed_up.history_name(), connection.text(&self.cutoff.in_utc));
        let range =
            IdRange::over(connection, std::slice::from_ref(&history), "history_id", after).await?;
        let old = format!(
            "FROM {history} h WHERE {} AND h.history_at < {cutoff}",
            range.covers("h.history_id")
        );
        if connection.query(&format!("SELECT 1 {old} LIMIT 1")).await?.is_empty() {
            return Ok(Found { expired: Vec::new(), has_old_versions: false, last: range.last });
        }
        // The LIMIT cuts nothing, but keeps MariaDB from grouping once for each joined row. The `+ 0`
        // keeps the join off the primary key. A late version is ended by any old one with a higher
        // `(n, ut)`.
        let sql = format!(
            "SELECT k.history_id FROM (SELECT h.id, MAX(h.history_id) AS latest {old} \
              AND h.history_op <> 'late' GROUP BY h.id LIMIT {RANGE_ROWS}) ending \
             {} {history} k ON k.id = ending.id WHERE k.history_id + 0 < ending.latest \
             UNION SELECT h.history_id {old} AND (h.history_op = 'delete' OR (h.history_op = 'late' \
              AND EXISTS (SELECT 1 FROM {history} k WHERE k.id = h.id AND k.history_at < {cutoff} \
              AND (k.n, k.ut) > (h.n, h.ut)))) ORDER BY 1",
            connection.engine().either("STRAIGHT_JOIN", "CROSS JOIN")
        );
        Ok(Found {
            expired: ids(connection, &sql).await?,
            has_old_versions: true,
            last: range.last,
        })
    }

    /// Within a transaction, deletes versions and notes the time before which history has gaps.
    pub async fn remove(
        &self,
        connection: &mut Connection,
        backed_up: &BackedUpTable,
        versions: &[i64],
    ) -> Result<u64, DbError> {
        let history = backed_up.history_name();
        let [cutoff, began, table] =
            [&self.cutoff.in_feed_zone, &self.began, &backed_up.table.name]
                .map(|it| connection.text(it));
        let highest = format!("SELECT MAX(history_id) FROM {history}");
        let before = connection.query_row(&highest).await?.integer(0);
        // If another process has removed one of these, SQLite may have reused its number.
        let sql = format!(
            "DELETE FROM {history} WHERE history_id IN ({}) AND history_at <= {began}",
            list(versions)
        );
        let removed = connection.execute(&sql).await?;
        // The status takes SQLite's highest number, less this count, for the number of rows.
        let freed = match connection.engine() {
            Engine::Sqlite => before - connection.query_row(&highest).await?.integer(0),
            Engine::MySql => 0,
        };
        let sql = format!(
            "UPDATE feedkeeper_backup_tables SET rows_pruned = rows_pruned + {removed} - {freed}, \
             pruned_before = CASE WHEN pruned_before > {cutoff} THEN pruned_before ELSE {cutoff} END \
             WHERE table_name = {table}"
        );
        connection.execute(&sql).await.map(|_| removed)
    }
}
