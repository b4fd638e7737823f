//! Reads a row's versions, and finds and removes those that no later question needs.

use super::compare::SPAN_ROWS;
use super::types::SqlType;
use super::{Mirror, Span};
use crate::db::dialect::{list, name};
use crate::db::{Connection, DbError, Engine, Row};

/// A moment, written as `ut` is (in the feed's zone) and as `history_at` is (in UTC).
pub struct Moment {
    pub in_feed_zone: String,
    pub in_utc: String,
}

/// The names of the values in each row that this module gives.
pub fn columns(mirror: &Mirror) -> Vec<String> {
    mirror.history_columns().iter().map(|column| column.name.clone()).collect()
}

/// All versions of a row, oldest first.
pub async fn versions(
    connection: &mut Connection,
    mirror: &Mirror,
    id: i64,
) -> Result<Vec<Row>, DbError> {
    connection.query(&select(mirror, &format!("h.id = {id}"))).await
}

/// The last version whose `ut` is not after `moment`. A deletion has no `ut` of its own, so it
/// counts from when it was made: purging old rows does not change what the odds were.
pub async fn as_of(
    connection: &mut Connection,
    mirror: &Mirror,
    id: i64,
    moment: &Moment,
) -> Result<Vec<Row>, DbError> {
    let (ut, at) = (connection.text(&moment.in_feed_zone), connection.text(&moment.in_utc));
    let last = format!(
        "h.history_id = (SELECT MAX(history_id) FROM {} WHERE id = {id} \
         AND (ut <= {ut} OR ut IS NULL) AND (history_op <> 'delete' OR history_at <= {at}))",
        mirror.history_name()
    );
    connection.query(&select(mirror, &last)).await
}

/// Among the next rows of history after `after`, those that a later version had replaced by the
/// time `cut`, and so can be the answer for no time from then on.
pub async fn superseded(
    connection: &mut Connection,
    mirror: &Mirror,
    cut: &Moment,
    after: Option<i64>,
) -> Result<(Span, Vec<Row>), DbError> {
    let (history, at) = (mirror.history_name(), connection.text(&cut.in_utc));
    let cut = connection.text(&cut.in_feed_zone);
    let span = Span::over(connection, std::slice::from_ref(&history), "history_id", after).await?;
    // Once for each id, since asking for each row would be slow for an id with many versions.
    // The LIMIT cuts nothing, but keeps MariaDB from rewriting the query to do just that.
    let in_force = format!(
        "SELECT id, MAX(history_id) AS in_force FROM {history} \
         WHERE id IN (SELECT id FROM {history} WHERE {}) \
         AND (ut <= {cut} OR ut IS NULL) AND history_op <> 'delete' GROUP BY id LIMIT {SPAN_ROWS}",
        span.covers("history_id")
    );
    let sql = format!(
        "SELECT {} FROM {history} h JOIN ({in_force}) kept ON kept.id = h.id WHERE {} \
         AND h.history_id < kept.in_force AND (h.ut <= {cut} OR h.ut IS NULL) \
         AND (h.history_op <> 'delete' OR h.history_at <= {at}) ORDER BY h.history_id",
        values(mirror),
        span.covers("h.history_id")
    );
    Ok((span, connection.query(&sql).await?))
}

/// Deletes rows of history, by `history_id`, and notes the time before which it has gaps.
pub async fn prune(
    connection: &mut Connection,
    mirror: &Mirror,
    versions: &[i64],
    cut: &Moment,
) -> Result<(), DbError> {
    let (cut, table) = (connection.text(&cut.in_feed_zone), connection.text(&mirror.table.name));
    let sql = format!(
        "DELETE FROM {} WHERE history_id IN ({}); \
         UPDATE feedkeeper_backup_tables SET rows_pruned = rows_pruned + {}, pruned_before = \
         CASE WHEN pruned_before > {cut} THEN pruned_before ELSE {cut} END \
         WHERE table_name = {table}",
        mirror.history_name(),
        list(versions),
        versions.len()
    );
    connection.transact(&sql).await.map(drop)
}

fn select(mirror: &Mirror, condition: &str) -> String {
    let (values, history) = (values(mirror), mirror.history_name());
    format!("SELECT {values} FROM {history} h WHERE {condition} ORDER BY h.history_id")
}

/// Bytes come in hexadecimal and exact decimals as text, which a [`Row`] carries without loss.
fn values(mirror: &Mirror) -> String {
    list(mirror.history_columns().iter().map(|column| {
        let value = format!("h.{}", name(&column.name));
        match mirror.engine {
            Engine::Sqlite => format!("IIF(typeof({value}) = 'blob', hex({value}), {value})"),
            Engine::MySql if column.base_type() == "decimal" => format!("CAST({value} AS CHAR)"),
            Engine::MySql if column.charset.is_empty() && SqlType::of(column).is_bytes() => {
                format!("HEX({value})")
            }
            Engine::MySql => value,
        }
    }))
}
