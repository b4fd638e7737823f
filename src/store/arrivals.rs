//! `feedkeeper_versions`: which record last carried each row's version.
//!
//! - An entry commits with its row. An identical record moves it too, and writes nothing else.
//! - A row without an entry was written by the kit, an earlier release or the site. It counts as
//!   having arrived at the upgrade or takeover.
//! - An entry outlives its row for a while (`sweep.rs`), so that a restore finds it.
//! - Where the row's own `ut` cannot be relied on, the entry has the version too
//!   (`sent_versions.rs`).

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::fold::{Stored, Won};
use super::sent_versions::SentVersions;
use super::{Position, Version};
use crate::catalog::{Catalog, ID, Table, Value};
use crate::db::dialect::{list, name};
use crate::db::{Connection, DbError, Engine, Row, migrations, saved_xml, writer_lock};
use crate::spool::InboxFile;

/// Keeps a statement under 400 KB, and a transaction under a cluster's limit.
const ROWS_PER_STATEMENT: usize = 2500;
const ENTRY: [&str; 6] = ["arrival", "ordinal", "generation", "n", "ut", "utc_offset"];

#[derive(Debug, Default)]
pub struct Arrivals {
    pub(super) sent_versions: SentVersions,
    /// In microseconds since 1970. `None` until the upgrade or takeover, when there is no entry.
    pub assumed: Option<i64>,
}

impl Arrivals {
    /// For a writer. Call it outside a transaction.
    pub(super) async fn reconcile(
        connection: &mut Connection,
        catalog: &Catalog,
        zone: &TimeZone,
    ) -> Result<Self, DbError> {
        let sent_versions = SentVersions::reconcile(connection, catalog, zone).await?;
        Ok(Self { sent_versions, assumed: Some(assumed(connection).await?.unwrap_or_default()) })
    }

    /// For a reader, which may come before any writer.
    pub async fn read(connection: &mut Connection) -> Result<Self, DbError> {
        if migrations::pending(connection).await? > 0 {
            return Ok(Self::default());
        }
        let sent_versions = SentVersions::listed(connection).await?;
        Ok(Self { sent_versions, assumed: assumed(connection).await? })
    }

    /// Adds what the entries say to those `stored` rows that are among `ids`.
    pub(super) async fn add_to(
        &self,
        connection: &mut Connection,
        table: &Table,
        ids: &[i64],
        stored: &mut HashMap<i64, Stored>,
    ) -> Result<(), DbError> {
        let entries = select(connection, &table.name, &list(ENTRY), ids).await?;
        let entries = entries.iter().map(|entry| Ok((entry.get(0)?, &entry.0[1..])));
        let entries = entries.collect::<Result<HashMap<i64, _>, DbError>>()?;
        for id in ids {
            let entry = entries.get(id).copied().unwrap_or_default();
            stored.entry(*id).and_modify(|row| self.add_entry(table, row, entry));
        }
        Ok(())
    }

    /// Reads whole rows, each at the same moment as its entry. It takes no lock.
    pub async fn read_rows(
        &self,
        connection: &mut Connection,
        table: &Table,
        ids: &[i64],
    ) -> Result<HashMap<i64, Stored>, DbError> {
        let mut columns = list(table.columns.iter().map(|it| format!("r.{}", name(&it.name))));
        let mut from = format!("{} r", name(&table.name));
        if self.assumed.is_some() {
            columns.extend(ENTRY.map(|column| format!(",v.{column}")));
            from += &format!(
                " LEFT JOIN feedkeeper_versions v ON v.table_name = {} AND v.record_id = r.id",
                connection.text(&table.name)
            );
        }
        let select = |ids| format!("SELECT {columns} FROM {from} WHERE r.id IN ({ids})");
        let rows = connection.query_by_ids(ids, select).await?.into_iter().map(|mut row| {
            let entry = row.0.split_off(table.columns.len());
            let (id, mut stored) = (row.get::<i64>(ID)?, Stored::new(row));
            self.add_entry(table, &mut stored, &entry);
            Ok((id, stored))
        });
        rows.collect()
    }

    fn add_entry(&self, table: &Table, row: &mut Stored, entry: &[Value]) {
        if let [Value::Integer(arrival), Value::Integer(ordinal), ..] = *entry {
            row.carried = Some(Position { arrival, ordinal });
        }
        row.sent_ut = self.sent_versions.sent_ut(&table.name, row.version(), entry.last_chunk());
    }

    /// The statements that store the entries, within the transaction that writes the rows.
    pub(super) fn upserts(
        &self,
        engine: Engine,
        table: &Table,
        won: &[Won],
    ) -> impl Iterator<Item = String> {
        won.chunks(ROWS_PER_STATEMENT).flat_map(move |won| {
            let mut groups = BTreeMap::<_, Vec<_>>::new();
            for won in won {
                let has_version = self.sent_versions.covers(&table.name, won.version);
                groups.entry((has_version, won.is_repeat)).or_default().push(won);
            }
            groups.into_iter().map(move |(group, won)| self.upsert(engine, table, group, &won))
        })
    }

    /// Each column that is assigned costs time, so the usual entry has only two.
    fn upsert(
        &self,
        engine: Engine,
        table: &Table,
        (has_version, is_repeat): (bool, bool),
        won: &[&Won],
    ) -> String {
        let mut columns = vec!["generation", "arrival", "ordinal"];
        columns.extend(["n", "ut", "utc_offset"].into_iter().filter(|_| has_version));
        columns.extend(is_repeat.then_some("repeated_at"));
        let (name, generation) =
            (engine.text(&table.name), self.sent_versions.generation(&table.name));
        let mut sql = format!(
            "INSERT INTO feedkeeper_versions (table_name,record_id,{}) VALUES ",
            list(&columns)
        );
        for Won { id, version, position: Position { arrival, ordinal }, .. } in won {
            let _ = write!(sql, "({name},{id},{generation},{arrival},{ordinal}");
            if has_version {
                push_version(engine, &mut sql, version);
            }
            if is_repeat {
                let _ = write!(sql, ",{}", engine.now());
            }
            sql.push_str("),");
        }
        sql.pop();
        let assigned = columns.into_iter().skip(usize::from(!has_version));
        sql + &engine.or_update("table_name, record_id", assigned)
    }
}

fn push_version(engine: Engine, sql: &mut String, version: &Version) {
    let number = |number: Option<i64>| number.map_or(Value::Null, Value::Integer);
    let ut = version.ut.map_or(Value::Null, |ut| Value::Text(ut.into()));
    for value in [number(version.n), ut, number(version.utc_offset.map(i64::from))] {
        sql.push(',');
        engine.push_literal(sql, &value);
    }
}

/// Each row is `record_id` and then `columns`.
async fn select(
    connection: &mut Connection,
    table: &str,
    columns: &str,
    ids: &[i64],
) -> Result<Vec<Row>, DbError> {
    let table = connection.text(table);
    let select = |ids| {
        format!(
            "SELECT record_id, {columns} FROM feedkeeper_versions \
             WHERE table_name = {table} AND record_id IN ({ids})"
        )
    };
    connection.query_by_ids(ids, select).await
}

/// For each row, its arrival and when a record was last loaded that was identical to it.
pub async fn times(
    connection: &mut Connection,
    table: &str,
    ids: &[i64],
) -> Result<HashMap<i64, [Option<Timestamp>; 2]>, DbError> {
    let entries = select(connection, table, "arrival, repeated_at", ids).await?;
    let times = entries.into_iter().map(|entry| {
        let (id, arrival, repeated_at): (_, Option<_>, _) = entry.decode()?;
        Ok((id, [arrival.and_then(|it| Timestamp::from_microsecond(it).ok()), repeated_at]))
    });
    times.collect()
}

/// Gives restored rows whose entry is gone the time of the restore. Files that wait still win.
pub async fn add_missing(
    connection: &mut Connection,
    table: &Table,
    ids: &[i64],
) -> Result<(), DbError> {
    let (table, insert) = (connection.text(&table.name), connection.engine().insert_ignore());
    for ids in ids.chunks(ROWS_PER_STATEMENT) {
        let arrival = before_queued(connection).await?.as_microsecond();
        let rows = list(ids.iter().map(|id| format!("({table},{id},0,{arrival},{})", i64::MAX)));
        let sql = format!(
            "{insert} INTO feedkeeper_versions (table_name, record_id, generation, arrival, ordinal) \
             VALUES {rows}"
        );
        connection.execute(&sql).await?;
    }
    Ok(())
}

/// Removes the entries of rows that are gone, or that no longer have the version last carried.
pub async fn forget(connection: &mut Connection, table: &str, ids: &[i64]) -> Result<(), DbError> {
    for ids in ids.chunks(super::IDS_PER_SELECT).map(list) {
        let table = connection.text(table);
        let sql = format!(
            "DELETE FROM feedkeeper_versions WHERE table_name = {table} AND record_id IN ({ids})"
        );
        connection.execute(&sql).await?;
    }
    Ok(())
}

/// Makes every row count as the kit's at the next takeover.
pub async fn forget_all(connection: &mut Connection) -> Result<(), DbError> {
    let sql = connection.engine().either(
        format!("DELETE FROM feedkeeper_versions LIMIT {ROWS_PER_STATEMENT}"),
        "DELETE FROM feedkeeper_versions".into(),
    );
    while connection.execute(&sql).await? > 0 {}
    let sql = "UPDATE feedkeeper_turn SET assumed_arrival = NULL;";
    writer_lock::commit_with_lock(connection, sql).await.map(drop)
}

/// The moment before the oldest file that waits on any node, or before now.
pub async fn before_queued(connection: &mut Connection) -> Result<Timestamp, DbError> {
    let ((push, dropped), now) = (saved_xml::oldest(connection).await?, Timestamp::now());
    let push = InboxFile::named(push.as_ref(), now).map(|push| push.arrived);
    let oldest = push.into_iter().chain(dropped).fold(now, Ord::min);
    Ok(Timestamp::from_microsecond(oldest.as_microsecond() - 1).unwrap_or(oldest))
}

pub async fn assumed(connection: &mut Connection) -> Result<Option<i64>, DbError> {
    Ok(connection.first("SELECT assumed_arrival FROM feedkeeper_turn").await?.flatten())
}

/// The first writer to call this decides.
pub async fn assume(connection: &mut Connection, time: Timestamp) -> Result<(), DbError> {
    let sql = format!(
        "UPDATE feedkeeper_turn SET assumed_arrival = {} WHERE assumed_arrival IS NULL;",
        time.as_microsecond()
    );
    writer_lock::commit_with_lock(connection, &sql).await.map(drop)
}
