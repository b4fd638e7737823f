//! The SQL for what nodes share: the per-minute counts, the last push and the announcer lease.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::catalog::Value;
use crate::db::dialect::list;
use crate::db::saved_xml::aside_of;
use crate::db::{Connection, DbError};

/// A week and a day, so that today can be compared with the same weekday.
pub const MINUTES_KEPT: i64 = 8 * 24 * 60;
const MINUTE_MS: i64 = 60_000;
/// Longer than any lease or clock skew. A lease that ends later predates a clock reset.
const MAX_AHEAD_MS: i64 = MINUTE_MS;

/// A match that is still in progress this long after its start was probably left unfinished.
pub const MATCH_LENGTH: Duration = Duration::from_hours(4);
/// How many of the matches that started last are searched for a live one.
const LATEST_MATCHES: usize = 200;

/// Keyed by minutes since 1970. A minute in which nothing happened is absent.
pub type Minutes = BTreeMap<i64, Counts>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub pushes: u64,
    pub records: u64,
    pub errors: u64,
    pub worst_lag_ms: u64,
}

impl Counts {
    pub fn add(&mut self, other: &Self) {
        self.pushes += other.pushes;
        self.records += other.records;
        self.errors += other.errors;
        self.worst_lag_ms = self.worst_lag_ms.max(other.worst_lag_ms);
    }
}

/// The right to post the alerts that all nodes share.
pub struct Lease {
    pub holder: String,
    pub left: Duration,
    /// The alerts that were posted and have not recovered yet, as JSON.
    pub announced: String,
}

/// Stores a process's totals for `minutes`, and drops what has grown too old.
pub async fn store_minutes(
    connection: &mut Connection,
    process: i64,
    minutes: &[(i64, Counts)],
    last_push: Option<Timestamp>,
) -> Result<(), DbError> {
    let engine = connection.engine();
    let rows = list(minutes.iter().map(|(minute, counts)| {
        let Counts { pushes, records, errors, worst_lag_ms } = counts;
        format!("({},{process},{pushes},{records},{errors},{worst_lag_ms})", minute * MINUTE_MS)
    }));
    let totals = ["pushes", "records", "errors", "worst_lag_ms"];
    let oldest = Timestamp::now().as_millisecond() - MINUTES_KEPT * MINUTE_MS;
    let last_push = last_push.map_or(0, Timestamp::as_millisecond);
    let sql = format!(
        "UPDATE feedkeeper_monitoring SET last_push_at = {last_push} \
         WHERE id = 1 AND COALESCE(last_push_at, 0) < {last_push}; \
         INSERT INTO feedkeeper_minutes (started_at, process, {}) VALUES {rows}{}; \
         DELETE FROM feedkeeper_minutes WHERE started_at < {oldest}",
        list(totals),
        engine.or_update("started_at, process", totals.into_iter())
    );
    connection.transact(&sql).await.map(drop)
}

/// What was counted from minute `first` on, except by `process` from minute `own_since` on.
pub async fn minutes_of_others(
    connection: &mut Connection,
    (process, own_since): (i64, i64),
    first: i64,
) -> Result<Minutes, DbError> {
    let sql = format!(
        "SELECT started_at, SUM(pushes), SUM(records), SUM(errors), MAX(worst_lag_ms) \
         FROM feedkeeper_minutes WHERE started_at >= {} \
         AND (process <> {process} OR started_at < {}) GROUP BY started_at",
        first * MINUTE_MS,
        own_since * MINUTE_MS
    );
    let rows = connection.all::<(i64, u64, u64, u64, u64)>(&sql).await?;
    let minutes = rows.into_iter().map(|(started_at, pushes, records, errors, worst_lag_ms)| {
        (started_at / MINUTE_MS, Counts { pushes, records, errors, worst_lag_ms })
    });
    Ok(minutes.collect())
}

pub async fn last_push(connection: &mut Connection) -> Result<Option<Timestamp>, DbError> {
    Ok(connection.first("SELECT last_push_at FROM feedkeeper_monitoring").await?.flatten())
}

/// The start of the latest match in progress.
pub async fn live_since(
    connection: &mut Connection,
    zone: &TimeZone,
) -> Result<Option<Timestamp>, DbError> {
    let sql = format!(
        "SELECT startdate, status_type FROM event \
         WHERE status_type IN ('inprogress', 'finished') AND COALESCE(del, 'no') <> 'yes' \
         ORDER BY startdate DESC LIMIT {LATEST_MATCHES}"
    );
    let rows: Vec<(Value, Value)> = match connection.all(&sql).await {
        // A kit's table may lack a column, and an account may not see the table.
        Err(DbError::Server { .. }) => return Ok(None),
        rows => rows?,
    };
    let live = rows.iter().find(|(_, status)| status.as_text() == Some("inprogress"));
    let start = live.and_then(|(start, _)| start.to_string().parse::<DateTime>().ok());
    Ok(start.and_then(|start| zone.to_timestamp(start).ok()))
}

/// Dates the last push to `now`, if it is in the future.
pub async fn rewind_last_push(connection: &mut Connection, now: Timestamp) -> Result<(), DbError> {
    let now = now.as_millisecond();
    let sql = format!(
        "UPDATE feedkeeper_monitoring SET last_push_at = {now} WHERE id = 1 AND last_push_at > {now}"
    );
    connection.transact(&sql).await.map(drop)
}

/// The rows of `saved_xml` by their `node`: how many there are, and the age of the oldest.
#[derive(Default)]
pub struct QueueCounts(BTreeMap<String, (u64, Duration)>);

impl QueueCounts {
    /// Scans the whole queue, so cache the result.
    pub async fn read(connection: &mut Connection) -> Result<Self, DbError> {
        // By the database's clock alone, since the nodes' clocks may differ.
        let age = connection.engine().either(
            "TIMESTAMPDIFF(SECOND, MIN(ut), CURRENT_TIMESTAMP)",
            "unixepoch() - unixepoch(MIN(ut))",
        );
        let sql =
            format!("SELECT COALESCE(node, ''), COUNT(*), {age} FROM saved_xml GROUP BY node");
        let rows = connection.all::<(String, u64, Option<i64>)>(&sql).await?.into_iter();
        let nodes = rows.map(|(node, count, age)| {
            (node, (count, Duration::from_secs(age.unwrap_or(0).max(0).unsigned_abs())))
        });
        Ok(Self(nodes.collect()))
    }

    pub fn waiting(&self, node: &str) -> u64 {
        self.0.get(node).map_or(0, |(count, _)| *count)
    }

    pub fn longest_wait(&self, node: &str) -> Duration {
        self.0.get(node).map_or(Duration::ZERO, |(_, age)| *age)
    }

    pub fn set_aside(&self, node: &str) -> u64 {
        self.waiting(&aside_of(node))
    }

    pub fn of_kit(&self) -> u64 {
        self.waiting("")
    }
}

pub async fn lease(connection: &mut Connection) -> Result<Lease, DbError> {
    let now = connection.engine().now();
    let sql =
        format!("SELECT announcer, announcer_until - {now}, announced FROM feedkeeper_monitoring");
    let lease = connection.first::<(String, i64, Option<String>)>(&sql).await?;
    let (holder, left, announced) = lease.unwrap_or_default();
    let left = if (0..=MAX_AHEAD_MS).contains(&left) { left.unsigned_abs() } else { 0 };
    Ok(Lease {
        holder,
        left: Duration::from_millis(left),
        announced: announced.unwrap_or_default(),
    })
}

/// Takes or renews the lease, unless another node's is still running.
pub async fn claim_lease(
    connection: &mut Connection,
    node: &str,
    term: Duration,
) -> Result<(), DbError> {
    let (node, now, term) = (connection.text(node), connection.engine().now(), term.as_millis());
    let sql = format!(
        "UPDATE feedkeeper_monitoring SET announcer = {node}, announcer_until = {now} + {term} \
         WHERE id = 1 AND (announcer = {node} OR announcer_until <= {now} \
         OR announcer_until > {now} + {MAX_AHEAD_MS})"
    );
    connection.transact(&sql).await.map(drop)
}

/// Does nothing if `node` has lost the lease.
pub async fn store_announced(
    connection: &mut Connection,
    node: &str,
    announced: &str,
) -> Result<(), DbError> {
    let (node, announced) = (connection.text(node), connection.text(announced));
    let sql = format!(
        "UPDATE feedkeeper_monitoring SET announced = {announced} WHERE id = 1 AND announcer = {node}"
    );
    connection.transact(&sql).await.map(drop)
}
