//! Writes records under the version rule, within a transaction that holds the turn.
//!
//! Stored versions are read, and locked, anew for every call: customers purge and edit rows.

use std::collections::{BTreeMap, HashMap};
use std::ops::AddAssign;
use std::time::{Duration, Instant};

use super::dialect::{list, name};
use super::fold::{self, Ties};
use super::{Connection, DbError, Row, changes, nodes, upsert};
use crate::catalog::{Catalog, N, Table, UT};
use crate::config::Config;
use crate::feed::Record;

/// From 1,000 on, MariaDB turns an IN list into a slower subquery.
const IDS_PER_SELECT: usize = 999;
/// A whole batch of offers, which both servers take faster in one statement than in several.
const STATEMENT_BYTES: usize = 2 << 20;
/// A few rows. A customer's trigger can make each so slow that a full statement would outlast the
/// timeout, every time that it was tried. So statements grow only as they prove quick.
const FIRST_STATEMENT_BYTES: usize = 1024;
const MOST_GROWTH: f64 = 16.0;
/// A statement should take no more than this part of the timeout.
const TIMEOUT_SHARE: u32 = 10;

#[derive(Debug, Default)]
pub struct WriteRules {
    pub ties: Ties,
    /// Leave out records whose row is not stored.
    pub existing_only: bool,
    /// Tables whose changed ids are listed for the statistics script.
    tracked: Vec<String>,
    /// Whether a change to any other table starts the script too.
    all_tables_count: bool,
    /// By table, the size that its statements have reached.
    statement_bytes: HashMap<String, usize>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Written {
    pub rows: u64,
    pub statistics_are_due: bool,
}

impl WriteRules {
    /// Tracks what this process's settings name and what any daemon's do, since a script would
    /// never hear of a row that another writer left off its list.
    pub async fn learn_tracked(
        &mut self,
        connection: &mut Connection,
        config: &Config,
    ) -> Result<(), DbError> {
        let own = config.statistics.as_ref().map(|statistics| &statistics.track);
        self.tracked = nodes::tracked_tables(connection).await?;
        self.tracked.extend(own.into_iter().flatten().cloned());
        self.all_tables_count = own.unwrap_or(&self.tracked).is_empty();
        Ok(())
    }

    /// Tells the statistics script of rows that changed in the open transaction.
    pub async fn note_changed(
        &self,
        connection: &mut Connection,
        table: &Table,
        ids: &[i64],
    ) -> Result<Written, DbError> {
        let is_tracked = table.is_among(&self.tracked);
        if is_tracked {
            changes::list_rows(connection, &table.name, ids).await?;
        }
        let statistics_are_due = !ids.is_empty() && (is_tracked || self.all_tables_count);
        Ok(Written { rows: ids.len() as u64, statistics_are_due })
    }
}

impl Written {
    /// Commits the transaction that wrote this.
    pub async fn commit(self, connection: &mut Connection) -> Result<(), DbError> {
        if self.statistics_are_due {
            changes::commit_changed(connection).await
        } else {
            connection.commit().await
        }
    }
}

impl AddAssign for Written {
    fn add_assign(&mut self, more: Self) {
        self.rows += more.rows;
        self.statistics_are_due |= more.statistics_are_due;
    }
}

/// `records` are in arrival order, and were read with `catalog`.
pub async fn write(
    connection: &mut Connection,
    catalog: &Catalog,
    records: &[&Record],
    rules: &mut WriteRules,
) -> Result<Written, DbError> {
    let mut by_table = BTreeMap::<_, Vec<_>>::new();
    for (arrival, record) in records.iter().enumerate() {
        by_table.entry(record.table).or_default().push((arrival, *record));
    }
    let mut written = Written::default();
    for (table, mut records) in by_table {
        records.sort_by_key(|(_, record)| record.id);
        written += write_table(connection, catalog.table(table), &records, rules).await?;
    }
    Ok(written)
}

/// The same, but a refusal undoes this call alone and leaves the transaction open.
pub async fn try_write(
    connection: &mut Connection,
    catalog: &Catalog,
    records: &[&Record],
    rules: &mut WriteRules,
    keep: bool,
) -> Result<Written, DbError> {
    connection.execute("SAVEPOINT attempt").await?;
    let outcome = write(connection, catalog, records, rules).await;
    let end = match &outcome {
        Ok(_) if keep => "RELEASE SAVEPOINT attempt",
        Ok(_) | Err(DbError::Refused(_)) => {
            "ROLLBACK TO SAVEPOINT attempt; RELEASE SAVEPOINT attempt"
        }
        Err(_) => return outcome,
    };
    connection.execute(end).await?;
    outcome
}

async fn write_table(
    connection: &mut Connection,
    table: &Table,
    records: &[(usize, &Record)],
    rules: &mut WriteRules,
) -> Result<Written, DbError> {
    let rows: Vec<_> = records.chunk_by(|(_, one), (_, next)| one.id == next.id).collect();
    let ids: Vec<_> = rows.iter().map(|versions| versions[0].1.id).collect();
    let mut stored = read_rows(connection, table, UT + 1, &ids).await?;

    // Only a tie needs the other values, to tell a correction from a repeat.
    let ties_with_stored = |record: &Record| {
        let version = |row| fold::version(Some(Row::value(row, N)), Some(Row::value(row, UT)));
        stored.get(&record.id).is_some_and(|row| version(row) == fold::version_of(record))
    };
    let tied = records.iter().filter(|(_, record)| ties_with_stored(record));
    let mut tied: Vec<_> = tied.map(|(_, record)| record.id).collect();
    tied.dedup();
    stored.extend(read_rows(connection, table, table.columns.len(), &tied).await?);

    let merge = !(table.needs_every_version || table.rules_out_upserts);
    let mut writes = Vec::with_capacity(rows.len());
    for (id, versions) in ids.iter().zip(rows) {
        let cells = |row| (0..table.columns.len()).map(move |at| <[_]>::get(row, at)).collect();
        let row = stored.get(id).map(|row| cells(&row.0[..]));
        if row.is_some() || !rules.existing_only {
            fold::fold(table, row, versions, (&mut rules.ties, merge), &mut writes);
        }
    }
    let mut changed: Vec<_> = writes.iter().map(|write| write.id).collect();
    changed.dedup();

    let size = rules.statement_bytes.entry(table.name.clone()).or_insert(FIRST_STATEMENT_BYTES);
    for run in upsert::runs(connection.engine(), table, &writes) {
        execute_run(connection, run, size).await?;
    }
    rules.note_changed(connection, table, &changed).await
}

async fn execute_run(
    connection: &mut Connection,
    mut run: upsert::Run<'_>,
    size: &mut usize,
) -> Result<(), DbError> {
    let (limit, budget) = (connection.max_statement(), connection.timeout() / TIMEOUT_SHARE);
    while let Some(sql) = run.next_sql((*size).min(limit / 2)) {
        // The server would answer by closing the connection, which looks like an outage.
        if sql.len() + 16 > limit {
            let message = format!("the record is larger than max_allowed_packet ({limit} bytes)");
            return Err(DbError::Refused(message));
        }
        let started = Instant::now();
        connection.execute(&sql).await?;
        let room = budget.div_duration_f64(started.elapsed().max(Duration::from_micros(1)));
        let fitting = (sql.len() as f64 * room).min(*size as f64 * MOST_GROWTH);
        *size = (fitting as usize).clamp(FIRST_STATEMENT_BYTES, STATEMENT_BYTES);
    }
    Ok(())
}

/// Reads and locks the first `width` columns of the rows that exist.
pub(super) async fn read_rows(
    connection: &mut Connection,
    table: &Table,
    width: usize,
    ids: &[i64],
) -> Result<HashMap<i64, Row>, DbError> {
    let columns = list(table.columns[..width].iter().map(|column| name(&column.name)));
    let (from, lock) = (name(&table.name), connection.engine().for_update());
    let mut rows = HashMap::with_capacity(ids.len());
    for ids in ids.chunks(IDS_PER_SELECT) {
        let sql = format!("SELECT {columns} FROM {from} WHERE id IN ({}){lock}", list(ids));
        rows.extend(connection.query(&sql).await?.into_iter().map(|row| (row.integer(0), row)));
    }
    Ok(rows)
}
