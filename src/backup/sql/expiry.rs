//! Finds and removes the versions that `retention.history_after` no longer keeps.
//!
//! A version that was recorded before the cutoff ends all earlier versions of its row. A deletion
//! also ends itself. Versions go in the order of recording, so an interrupted purge never leaves a
//! deleted row looking alive.

use jiff::Timestamp;

use super::compare::RANGE_ROWS;
use super::history::{self, Moment};
use super::state::Phase;
use super::table::{HISTORY_COLUMNS, find};
use super::{BackedUpTable, IdRange, Key};
use crate::config::Config;
use crate::db::{Connection, DbError};

pub struct Expiry {
    cutoff: Moment,
    /// When the search began.
    began: Timestamp,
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
        Self { cutoff: Moment::of(cutoff, &config.feed.time_zone), began: now }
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
            IdRange::over(connection, std::slice::from_ref(&history), Key::HistoryId, after)
                .await?;
        let old = format!(
            "FROM {history} h WHERE {} AND h.history_at < {cutoff}",
            range.condition_on("h")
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
        Ok(Found { expired: connection.all(&sql).await?, has_old_versions: true, last: range.last })
    }

    /// Within a transaction, deletes versions and notes the time before which history has gaps.
    pub async fn remove(
        &self,
        connection: &mut Connection,
        backed_up: &BackedUpTable,
        versions: &[i64],
    ) -> Result<u64, DbError> {
        history::delete(connection, backed_up, versions, self.began, &self.cutoff).await
    }
}
