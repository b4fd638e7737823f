//! Finds the rows that differ from the last record of their own version, or that have a newer one.
//!
//! Records are offered in arrival order, and nothing is written meanwhile. So a value that a later
//! record corrects never shows in the table. Only the cells that differ are kept in memory.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::tz::TimeZone;

use super::fold::Stored;
use super::sent_versions::SentVersions;
use super::{Version, cells_of, read_rows, select_rows};
use crate::catalog::{DEL, ID, N, Table, TableId, UT, Value};
use crate::db::{Connection, DbError, live_schema};
use crate::feed::Record;

/// Some hundred megabytes.
pub const MAX_ROWS: usize = 1_000_000;

pub struct Corrections {
    rows: BTreeMap<(TableId, i64), Correction>,
    sent_versions: SentVersions,
    zone: TimeZone,
    /// Rows were passed over, because there were more than [`MAX_ROWS`].
    pub has_overflowed: bool,
}

#[derive(Default)]
pub struct Correction {
    pub id: i64,
    n: Option<Value>,
    ut: Option<Value>,
    utc_offset: Option<i32>,
    is_newer: bool,
    /// Each column's position, the value that it had, and the value that was sent.
    cells: Vec<(usize, Value, Value)>,
}

impl Correction {
    fn version(&self) -> Version<'_> {
        Version { utc_offset: self.utc_offset, ..Version::new(self.n.as_ref(), self.ut.as_ref()) }
    }

    fn is_due(&self) -> bool {
        self.is_newer || !self.cells.is_empty()
    }
}

impl Corrections {
    pub async fn new(connection: &mut Connection, zone: TimeZone) -> Result<Self, DbError> {
        let sent_versions =
            match live_schema::table_exists(connection, "feedkeeper_versions").await? {
                true => SentVersions::listed(connection).await?,
                false => SentVersions::default(),
            };
        Ok(Self { rows: BTreeMap::new(), sent_versions, zone, has_overflowed: false })
    }

    /// Compares records of one table with their rows. It takes no lock.
    pub async fn offer(
        &mut self,
        connection: &mut Connection,
        table: &Table,
        records: &[&Record],
    ) -> Result<(), DbError> {
        let stored = self.read(connection, table, records).await?;
        for record in records {
            let Some(stored) = stored.get(&record.id) else { continue };
            let (key, sent) = ((record.table, record.id), Version::of(record));
            let order = sent.compare(stored.version(), &self.zone);
            if order.is_lt() || self.is_outdated(record) {
                continue;
            }
            let known = self.rows.remove(&key);
            // Once a row was passed over, a new one may have had a newer record that is forgotten.
            let has_room = known.is_some() || !self.has_overflowed && self.rows.len() < MAX_ROWS;
            let mut cells = known.unwrap_or_default().cells;
            for (at, value) in cells_of(table, record).into_iter().enumerate().skip(DEL) {
                let Some(value) = value else { continue };
                cells.retain(|cell| cell.0 != at);
                if value != stored.row.value(at) {
                    cells.push((at, stored.row.value(at).clone(), value.clone()));
                }
            }
            let [n, ut] = [N, UT].map(|at| record.values[at].clone());
            let (id, utc_offset, is_newer) = (record.id, record.utc_offset, order.is_gt());
            let correction = Correction { id, n, ut, utc_offset, is_newer, cells };
            // A row whose `ut` is lost ties with several versions, so the newest is remembered.
            if correction.is_due() || stored.version().is_upper_bound {
                match has_room {
                    true => drop(self.rows.insert(key, correction)),
                    false => self.has_overflowed = true,
                }
            }
        }
        Ok(())
    }

    async fn read(
        &self,
        connection: &mut Connection,
        table: &Table,
        records: &[&Record],
    ) -> Result<HashMap<i64, Stored>, DbError> {
        let ids = Vec::from_iter(BTreeSet::from_iter(records.iter().map(|record| record.id)));
        let rows = select_rows(connection, table, table.columns.len(), &ids, "").await?;
        let mut stored: HashMap<_, _> =
            rows.into_iter().map(|(id, row)| (id, Stored::new(row))).collect();
        let listed =
            records.iter().filter(|it| self.sent_versions.covers(&table.name, Version::of(it)));
        let listed: Vec<_> =
            listed.filter_map(|it| Some((it.id, stored.get(&it.id)?.version()))).collect();
        for (id, sent) in self.sent_versions.read(connection, &table.name, &listed).await? {
            stored.entry(id).and_modify(|row| row.sent_ut = Some(sent));
        }
        Ok(stored)
    }

    fn is_outdated(&self, record: &Record) -> bool {
        let known = self.rows.get(&(record.table, record.id));
        known.is_some_and(|it| Version::of(record).compare(it.version(), &self.zone).is_lt())
    }

    /// Leaves the record's row to it, unless the record is older. Says whether that row was due.
    pub fn withdraw(&mut self, record: &Record) -> bool {
        !self.is_outdated(record)
            && self.rows.remove(&(record.table, record.id)).is_some_and(|it| it.is_due())
    }

    /// For rows with a record that cannot be read. It may be the one that the row holds, cut short,
    /// so no earlier arrival may take its place.
    pub fn forget(&mut self, table: TableId, ids: &[i64]) {
        for id in ids {
            self.rows.remove(&(table, *id));
        }
    }

    /// The rows to write, by table and id.
    pub fn due(&self) -> BTreeMap<TableId, Vec<&Correction>> {
        let mut tables = BTreeMap::<_, Vec<_>>::new();
        for ((table, _), correction) in self.rows.iter().filter(|(_, it)| it.is_due()) {
            tables.entry(*table).or_default().push(correction);
        }
        tables
    }
}

/// Locks the rows, and gives the records that correct those whose cells are still as they were
/// seen. Fails at once if a row is locked. Call it under the writer lock.
pub async fn records_for(
    connection: &mut Connection,
    (at, table): (TableId, &Table),
    corrections: &[&Correction],
) -> Result<Vec<Record>, DbError> {
    let ids: Vec<_> = corrections.iter().map(|it| it.id).collect();
    let rows = read_rows(connection, table, table.columns.len(), &ids, true).await?;
    let unchanged = corrections.iter().filter(|it| {
        rows.get(&it.id)
            .is_some_and(|row| it.cells.iter().all(|(at, seen, _)| row.value(*at) == seen))
    });
    let records = (0..).zip(unchanged).map(|(ordinal, it)| {
        let mut values = vec![None; table.columns.len()];
        (values[ID], values[N], values[UT]) =
            (Some(Value::Integer(it.id)), it.n.clone(), it.ut.clone());
        it.cells.iter().for_each(|(at, _, sent)| values[*at] = Some(sent.clone()));
        Record { table: at, id: it.id, line: 0, ordinal, values, utc_offset: it.utc_offset }
    });
    Ok(records.collect())
}
