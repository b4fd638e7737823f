//! Adds entries and resets to the log, in a transaction that holds the writer lock.

use std::borrow::Cow;

use super::chunk::Chunk;
use super::matches::Ancestors;
use super::parents::{Links, Parents};
use super::{Op, settings, sql};
use crate::catalog::{Catalog, DEL, ID, N, Table, TableId, UT, Value};
use crate::db::{Connection, DbError, Engine};
use crate::feed::Record;

/// About 1,000 offers. A reader fetches a whole row for any of its entries, and a purge must be
/// able to delete one within a cluster's limit on a transaction.
const CHUNK_BYTES: usize = 128 << 10;

/// What a writer needs to know of the log. By default, it is off.
#[derive(Debug, Default)]
pub struct LoggedTables(Vec<LoggedTable>);

#[derive(Debug)]
struct LoggedTable {
    is_logged: bool,
    holds_parents: bool,
    links: Links,
}

/// A record that changed its row, with what the row held afterwards.
pub struct Change<'a> {
    /// The record's position among those that were written together.
    pub index: usize,
    /// The position of the record's file in its batch.
    pub file: usize,
    pub(super) record: &'a Record,
    pub(super) op: Op,
    pub(super) n: Option<i64>,
    pub(super) ut: Option<Cow<'a, str>>,
    pub(super) del: bool,
    pub(super) parents: Parents,
    pub(super) previous_parents: Parents,
}

/// A row that retention has removed, with the version that it had.
pub struct PurgedRow {
    pub id: i64,
    pub n: Option<i64>,
    pub ut: Option<String>,
    pub match_id: Option<i64>,
}

/// Collects one transaction's entries. They are all stored only after [`Self::finish`].
#[derive(Default)]
pub struct Appender {
    chunk: Chunk,
    /// The file of the last entry.
    file: usize,
    /// The number of the entry before the chunk, once it has been read.
    last_seq: Option<i64>,
}

impl LoggedTables {
    pub async fn read(connection: &mut Connection, catalog: &Catalog) -> Result<Self, DbError> {
        let Some(setting) = settings::in_force(connection).await? else {
            return Ok(Self::default());
        };
        let links: Vec<_> = catalog.tables().iter().map(|it| Links::of(catalog, it)).collect();
        let parents: Vec<_> = links.iter().flat_map(Links::tables).collect();
        let tables = links.into_iter().enumerate().map(|(id, links)| LoggedTable {
            is_logged: setting.covers(&catalog.table(id).name),
            holds_parents: parents.contains(&id),
            links,
        });
        Ok(Self(tables.collect()))
    }

    /// How many of a stored row's first columns [`Self::add_changes`] needs. `None` if the log has no
    /// use for this table's changes.
    pub fn width(&self, table: TableId) -> Option<usize> {
        self.0.get(table).filter(|it| it.is_logged || it.holds_parents).map(|it| it.links.width())
    }

    /// Lays the `records` that changed one row over its stored cells, one after the other.
    pub fn add_changes<'a, 'r: 'a>(
        &self,
        table: &'a Table,
        mut row: Vec<Option<&'a Value>>,
        records: impl Iterator<Item = &'a (usize, &'r Record)>,
        changes: &mut Vec<Change<'r>>,
    ) {
        changes.extend(records.map(|&(index, record)| {
            let links = self.links(record.table);
            let previous_parents = links.parents(|at| row[at]);
            let op = if row[ID].is_some() { Op::Update } else { Op::Insert };
            for ((cell, sent), column) in row.iter_mut().zip(&record.values).zip(&table.columns) {
                *cell = sent.as_ref().map(|value| column.stored(value)).or(*cell);
            }
            let stored = |at: usize| row[at].unwrap_or(&table.columns[at].fallback);
            Change {
                index,
                file: 0,
                record,
                op,
                n: stored(N).as_integer(),
                ut: match &record.values[UT] {
                    Some(Value::Text(ut)) => Some(ut.as_str().into()),
                    _ => stored(UT).as_text().map(|ut| ut.to_owned().into()),
                },
                del: stored(DEL).as_text() == Some("yes"),
                parents: links.parents(|at| row[at]),
                previous_parents,
            }
        }));
    }

    pub(super) fn links(&self, table: TableId) -> &Links {
        &self.0[table].links
    }

    pub(super) fn holds_parents(&self, table: TableId) -> bool {
        self.0[table].holds_parents
    }
}

impl Appender {
    /// Call it once the `changes` are written. They are in arrival order, and `files` has the
    /// names of their files, or an empty name for records without one.
    pub async fn append(
        &mut self,
        connection: &mut Connection,
        catalog: &Catalog,
        tables: &LoggedTables,
        changes: &[Change<'_>],
        files: &[&str],
    ) -> Result<(), DbError> {
        let is_logged = |change: &&Change| tables.0[change.record.table].is_logged;
        if !changes.iter().any(|change| is_logged(&change)) {
            return Ok(());
        }
        let ancestors = Ancestors::read(connection, catalog, tables, changes).await?;
        let max_bytes = max_chunk_bytes(connection);
        if self.last_seq.is_none() {
            self.last_seq = Some(sql::last_seq(connection).await?);
        }
        let (engine, mut changes) =
            (connection.engine(), changes.iter().filter(is_logged).peekable());
        let mut fill_chunk = || {
            while let Some(&change) = changes.peek() {
                if std::mem::replace(&mut self.file, change.file) != change.file {
                    self.chunk.end_file();
                }
                // Stored only now, so that the last entry can still be marked as the last of its file.
                if self.chunk.bytes() >= max_bytes {
                    return self.take_chunk(engine).map(Some);
                }
                let current = ancestors.match_of(change.parents, change.file);
                let previous = Some(change.previous_parents)
                    .filter(|parents| *parents != change.parents)
                    .and_then(|parents| ancestors.match_of(parents, change.file))
                    .filter(|previous| Some(*previous) != current);
                let file = files.get(change.file).copied().filter(|name| !name.is_empty());
                let table = catalog.table(change.record.table);
                self.chunk.push(table, change, file, [current, previous]).map_err(sql::damaged)?;
                changes.next();
            }
            Ok(None)
        };
        // Each chunk is filled while the server stores the one before it.
        let mut full = fill_chunk()?;
        while let Some(sql) = full {
            let (stored, next) =
                tokio::join!(biased; connection.execute(&sql), async { fill_chunk() });
            full = stored.and(next)?;
        }
        Ok(())
    }

    pub async fn finish(mut self, connection: &mut Connection) -> Result<(), DbError> {
        self.chunk.end_file();
        if self.chunk.entries > 0 {
            connection.execute(&self.take_chunk(connection.engine())?).await?;
        }
        Ok(())
    }

    /// Gives the statements that store the chunk, and begins a new one.
    fn take_chunk(&mut self, engine: Engine) -> Result<String, DbError> {
        let (chunk, seq) = (std::mem::take(&mut self.chunk), self.last_seq.get_or_insert_default());
        *seq += chunk.entries as i64;
        sql::insert(engine, *seq, &chunk)
    }
}

fn max_chunk_bytes(connection: &Connection) -> usize {
    // Leaves room for the last entry, and for base64 or hexadecimal.
    CHUNK_BYTES.min(connection.max_statement() / 8)
}

pub async fn is_logged(connection: &mut Connection, table: &str) -> Result<bool, DbError> {
    Ok(settings::in_force(connection).await?.is_some_and(|setting| setting.covers(table)))
}

/// Adds an entry for each row that the transaction removes from a table that [`is_logged`].
pub async fn append_purged(
    connection: &mut Connection,
    table: &str,
    rows: &[PurgedRow],
) -> Result<(), DbError> {
    let mut log =
        Appender { last_seq: Some(sql::last_seq(connection).await?), ..Appender::default() };
    for row in rows {
        if log.chunk.bytes() >= max_chunk_bytes(connection) {
            connection.execute(&log.take_chunk(connection.engine())?).await?;
        }
        log.chunk.push_purged(table, row).map_err(sql::damaged)?;
    }
    log.finish(connection).await
}

/// Tells readers that rows of `table` have changed without entries. `WriteRules::note_changed`
/// calls it, so a write that calls that needs nothing more.
pub async fn reset(connection: &mut Connection, table: &Table) -> Result<(), DbError> {
    if is_logged(connection, &table.name).await? {
        sql::insert_reset(connection).await?;
    }
    Ok(())
}
