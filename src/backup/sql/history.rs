//! Records late versions, and removes those that no later question needs.
//!
//! The versions that a row was in follow each other by `history_id`. A late version, which was
//! outdated when it arrived, takes its place among them by `(n, ut)`.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::compare::RANGE_ROWS;
use super::types::SqlType;
use super::{BackedUpTable, IdRange, Key};
use crate::catalog::{ID, N, Table, UT, Value};
use crate::db::dialect::{list, name};
use crate::db::foreign_keys::{self, Trial};
use crate::db::{Connection, DbError, Engine, Row};
use crate::feed::Record;
use crate::store::{IDS_PER_SELECT, Version, cells_of};

/// Keeps a request of many inserts far below the smallest packet limit.
const BYTES_PER_REQUEST: usize = 128 << 10;

/// A moment, written as `ut` is (in the feed's zone) and as `history_at` is (in UTC).
pub struct Moment {
    pub in_feed_zone: String,
    pub in_utc: String,
}

impl Moment {
    pub fn of(time: Timestamp, feed_zone: &TimeZone) -> Self {
        let written =
            |zone: &TimeZone| zone.to_datetime(time).strftime("%Y-%m-%d %H:%M:%S").to_string();
        Self { in_feed_zone: written(feed_zone), in_utc: written(&TimeZone::UTC) }
    }
}

/// The names of the values in each row that this module gives.
pub fn columns(backed_up: &BackedUpTable) -> Vec<String> {
    backed_up.history_columns().iter().map(|column| column.name.clone()).collect()
}

/// Those of `records` that history should have: they arrived after it began, and were not pruned.
pub async fn covered<'r>(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    records: &[&'r Record],
    feed_zone: &TimeZone,
) -> Result<Vec<&'r Record>, DbError> {
    let sql = format!(
        "SELECT history_since, pruned_before, \
         (SELECT history_at FROM {} ORDER BY history_id LIMIT 1) \
         FROM feedkeeper_backup_tables WHERE table_name = {}",
        backed_up.history_name(),
        connection.text(&backed_up.table.name)
    );
    let (began, pruned, first): (Option<Timestamp>, Option<String>, Option<String>) =
        connection.first(&sql).await?.unwrap_or_default();
    let time = |text: &str, zone: &TimeZone| zone.to_timestamp(text.parse().ok()?).ok();
    let began = began.or_else(|| time(&first?, &TimeZone::UTC)).unwrap_or(Timestamp::MAX);
    let pruned = pruned.as_deref().unwrap_or_default();
    let since = time(pruned, feed_zone).map_or(began, |it| it.max(began));
    let is_covered = |record: &&Record| {
        record.arrival.microsecond >= since.as_microsecond()
            && Version::of(record).ut > Some(pruned)
    };
    Ok(records.iter().copied().filter(is_covered).collect())
}

/// Within a feed transaction, adds the `outdated` records that history lacks. An absent
/// attribute has the value of the version before.
pub async fn record_late(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    table: &Table,
    outdated: &[&Record],
) -> Result<(), DbError> {
    let (engine, history) = (connection.engine(), backed_up.history_name());
    let columns = list(table.columns.iter().map(|column| name(&column.name)));
    // Without both parts, a record has no place among the versions.
    let placed = outdated.iter().filter_map(|record| {
        let Version { n, ut, .. } = Version::of(record);
        Some(((record.id, n?, ut?), *record))
    });
    let mut placed: Vec<_> = placed.collect();
    placed.sort_by_key(|(version, _)| *version);
    for records in placed.chunks(IDS_PER_SELECT) {
        let times = records.iter().map(|((.., ut), _)| *ut).collect::<HashSet<_>>();
        let sql = format!(
            "SELECT {columns} FROM {history} WHERE id IN ({}) AND ut IN ({})",
            list(records.iter().map(|((id, ..), _)| id)),
            list(times.into_iter().map(|ut| engine.text(ut)))
        );
        let rows = connection.query(&sql).await?;
        let mut known = HashMap::<_, Vec<Vec<_>>>::new();
        for row in &rows {
            let Version { n, ut, .. } = Version::new(Some(row.value(N)), Some(row.value(UT)));
            let version = (row.get::<i64>(ID)?, n.unwrap_or_default(), ut.unwrap_or_default());
            known.entry(version).or_default().push(row.0.iter().map(Some).collect());
        }
        let mut sql = String::new();
        for (version, record) in records {
            let (cells, known) = (cells_of(table, record), known.entry(*version).or_default());
            let has_values = |row: &Vec<Option<&Value>>| {
                (UT + 1..cells.len()).all(|at| match (cells[at], row[at]) {
                    (Some(sent), Some(kept)) => table.columns[at].reads_back(sent, kept),
                    (sent, _) => sent.is_none(),
                })
            };
            if !known.iter().any(has_values) {
                sql += &insert_late(backed_up, table, &cells, *version);
                known.push(cells);
            }
            if sql.len() > BYTES_PER_REQUEST {
                connection.execute(&std::mem::take(&mut sql)).await?;
            }
        }
        if !sql.is_empty() {
            connection.execute(&sql).await?;
        }
    }
    Ok(())
}

fn insert_late(
    backed_up: &BackedUpTable,
    table: &Table,
    cells: &[Option<&Value>],
    (id, n, ut): (i64, i64, &str),
) -> String {
    let (engine, history) = (backed_up.engine, backed_up.history_name());
    let values = list(backed_up.columns.iter().map(|column| {
        let sent = table.position(&column.name).and_then(|at| cells[at]);
        sent.map_or_else(|| format!("h.{}", name(&column.name)), |value| engine.literal(value))
    }));
    format!(
        "INSERT INTO {history} (history_op,history_source,history_at,{}) \
         SELECT 'late','feed',{},{values} \
         FROM (SELECT 1) one LEFT JOIN (SELECT * FROM {history} WHERE id = {id} \
         AND (n, ut) <= ({n}, {}) ORDER BY n DESC, ut DESC, history_id DESC LIMIT 1) h ON 1 = 1;",
        backed_up.column_list(""),
        backed_up.now(),
        engine.text(ut)
    )
}

/// Among the next rows of history after `after`, those that a later version had replaced by the
/// time `cut`, and so can be the answer for no time from then on.
pub async fn superseded(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    cut: &Moment,
    after: Option<i64>,
) -> Result<(IdRange, Vec<Row>), DbError> {
    let (history, at) = (backed_up.history_name(), connection.text(&cut.in_utc));
    let cut = connection.text(&cut.in_feed_zone);
    let range =
        IdRange::over(connection, std::slice::from_ref(&history), Key::HistoryId, after).await?;
    // Once for each id, since asking for each row would be slow for an id with many versions.
    // The LIMIT cuts nothing, but keeps MariaDB from rewriting the query to do just that.
    let in_force = format!(
        "SELECT id, MAX(CASE WHEN history_op <> 'late' THEN history_id END) AS in_force, \
         MAX(history_op = 'late') AS has_late FROM {history} \
         WHERE id IN (SELECT id FROM {history} WHERE {}) \
         AND (ut <= {cut} OR ut IS NULL) AND history_op <> 'delete' GROUP BY id LIMIT {RANGE_ROWS}",
        range.condition()
    );
    let has_newer = |kind: &str| {
        format!(
            "EXISTS (SELECT 1 FROM {history} k WHERE k.id = h.id AND k.ut <= {cut} \
             AND (k.n, k.ut) > (h.n, h.ut) AND ({kind}))"
        )
    };
    // The version that the row is in stays, even if its `n` was lowered by hand.
    let is_replaced = format!(
        "CASE WHEN h.history_op = 'late' THEN {} \
         WHEN kept.has_late = 1 AND h.history_id = kept.in_force THEN {} AND EXISTS (SELECT 1 FROM \
         {history} k WHERE k.id = h.id AND k.history_id > h.history_id AND k.history_op <> 'late') \
         ELSE h.history_id < kept.in_force END",
        has_newer("k.history_op = 'late' OR k.history_id = kept.in_force"),
        has_newer("k.history_op = 'late'"),
    );
    let sql = format!(
        "SELECT {} FROM {history} h JOIN ({in_force}) kept ON kept.id = h.id WHERE {} \
         AND (h.ut <= {cut} OR h.ut IS NULL) AND {is_replaced} \
         AND (h.history_op <> 'delete' OR h.history_at <= {at}) ORDER BY h.history_id",
        values(backed_up),
        range.condition_on("h")
    );
    Ok((range, connection.query(&sql).await?))
}

/// Within a transaction, deletes the `versions` that were found by the time `found_at`, and notes
/// the time before which history has gaps. Returns how many there were.
pub async fn delete(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    versions: &[i64],
    found_at: Timestamp,
    cut: &Moment,
) -> Result<u64, DbError> {
    let history = backed_up.history_name();
    let delete = format!("DELETE FROM {history} WHERE history_id IN ({})", list(versions));
    let (parents, trial) = ([history.clone()], Trial { sql: delete.clone(), reset: None });
    let (deleted, freed) = match backed_up.engine {
        Engine::MySql => (foreign_keys::delete(connection, &parents, &delete, &trial).await?, 0),
        // SQLite reuses the highest numbers, perhaps after another process has deleted these. The
        // status takes the highest number, less `rows_pruned`, for the number of rows.
        Engine::Sqlite => {
            let highest = format!("SELECT COALESCE(MAX(history_id), 0) FROM {history}");
            let before: i64 = connection.one(&highest).await?;
            let found_at = found_at.strftime("%Y-%m-%d %H:%M:%S%.3f").to_string();
            let delete = format!("{delete} AND history_at <= '{found_at}'");
            let deleted = foreign_keys::delete(connection, &parents, &delete, &trial).await?;
            (deleted, before - connection.one::<i64>(&highest).await?)
        }
    };
    let (cut, table) = (connection.text(&cut.in_feed_zone), connection.text(&backed_up.table.name));
    let sql = format!(
        "UPDATE feedkeeper_backup_tables SET rows_pruned = rows_pruned + {deleted} - {freed}, \
         pruned_before = CASE WHEN pruned_before > {cut} THEN pruned_before ELSE {cut} END \
         WHERE table_name = {table}"
    );
    connection.execute(&sql).await.map(|_| deleted)
}

pub(super) fn select(backed_up: &BackedUpTable, condition: &str) -> String {
    let (values, history) = (values(backed_up), backed_up.history_name());
    format!("SELECT {values} FROM {history} h WHERE {condition} ORDER BY h.history_id")
}

/// Bytes come in hexadecimal and exact decimals as text, which a [`Row`] carries without loss.
pub(super) fn values(backed_up: &BackedUpTable) -> String {
    list(backed_up.history_columns().iter().map(|column| {
        let value = format!("h.{}", name(&column.name));
        let value = match backed_up.engine {
            Engine::Sqlite => format!("IIF(typeof({value}) = 'blob', hex({value}), {value})"),
            Engine::MySql if column.base_type() == "decimal" => format!("CAST({value} AS CHAR)"),
            Engine::MySql if column.charset.is_empty() && SqlType::of(column).is_bytes() => {
                format!("HEX({value})")
            }
            Engine::MySql => value,
        };
        format!("{value} AS {}", name(&column.name))
    }))
}
