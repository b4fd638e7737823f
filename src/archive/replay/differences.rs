//! For each row that may differ from the archive, the greatest of its records so far. There can be
//! more than fit in memory, so they go to a temporary table.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::catalog::{TableId, Value};
use crate::db::dialect::list;
use crate::db::scratch::Scratch;
use crate::db::{DbError, Engine, Row};
use crate::feed::{Arrival, Record};

/// Few enough for one transaction that holds the writer lock.
const ROWS_PER_PAGE: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    Missing,
    /// The archive has a later record than the one that wrote the row.
    Older,
    /// The row is unlike the record that wrote it.
    Edited,
    /// The same, and the edit raised `n` or `ut`, so that the record can no longer be written.
    Raised,
}

#[derive(Debug)]
pub struct Difference {
    pub kind: Kind,
    /// With the attributes that only earlier records sent, as loading them all would leave it.
    pub record: Record,
    pub file: String,
    /// The positions of the columns in which the row differs from `record`.
    pub columns: Vec<usize>,
}

pub struct Differences {
    scratch: Scratch,
    is_empty: bool,
}

/// What the scratch table holds of a [`Difference`], beside its key.
#[derive(Serialize, Deserialize)]
struct Body(Kind, String, Vec<usize>, (i64, bool, u64), Option<i32>, Vec<Option<Cell>>);

/// A [`Value`] that JSON carries exactly.
#[derive(Serialize, Deserialize)]
enum Cell {
    Null,
    Integer(i64),
    Bits(u64),
    Text(String),
}

impl Differences {
    pub(super) async fn open() -> Result<Self, DbError> {
        let columns = "tab, id, kind, body, PRIMARY KEY (tab, id)";
        Ok(Self { scratch: Scratch::with_table("found", columns).await?, is_empty: true })
    }

    /// Also gives those that [`Self::page`] leaves out, because the row is right.
    pub async fn of_rows(
        &mut self,
        table: TableId,
        ids: &[i64],
    ) -> Result<HashMap<i64, Difference>, DbError> {
        if self.is_empty || ids.is_empty() {
            return Ok(HashMap::new());
        }
        let found = self.select(&format!("tab = {table} AND id IN ({})", list(ids))).await?;
        Ok(found.into_iter().map(|it| (it.record.id, it)).collect())
    }

    pub(super) async fn put(
        &mut self,
        found: impl Iterator<Item = Difference>,
    ) -> Result<(), DbError> {
        let rows = list(found.map(Difference::into_sql));
        if rows.is_empty() {
            return Ok(());
        }
        self.is_empty = false;
        self.scratch.query(&format!("REPLACE INTO found VALUES {rows}")).await.map(drop)
    }

    pub(super) async fn remove(&mut self, table: TableId, id: i64) -> Result<(), DbError> {
        let sql = format!("DELETE FROM found WHERE tab = {table} AND id = {id}");
        self.scratch.query(&sql).await.map(drop)
    }

    /// How many rows differ, by table and kind.
    pub async fn counts(&mut self) -> Result<Vec<(TableId, Kind, u64)>, DbError> {
        let sql = "SELECT tab, kind, COUNT(*) FROM found WHERE kind NOT NULL GROUP BY 1, 2";
        let kinds = [Kind::Missing, Kind::Older, Kind::Edited, Kind::Raised];
        let count = |row: Row| {
            let (table, kind, count): (u64, u64, u64) = row.decode()?;
            Ok((table as usize, kinds[kind as usize], count))
        };
        self.scratch.query(sql).await?.into_iter().map(count).collect()
    }

    /// The next few by id, after the row of `last`.
    pub async fn page(
        &mut self,
        (table, kind): (TableId, Kind),
        last: Option<i64>,
    ) -> Result<Vec<Difference>, DbError> {
        let (after, kind) =
            (last.map(|id| format!(" AND id > {id}")).unwrap_or_default(), kind as u8);
        self.select(&format!(
            "tab = {table}{after} AND kind = {kind} ORDER BY id LIMIT {ROWS_PER_PAGE}"
        ))
        .await
    }

    async fn select(&mut self, condition: &str) -> Result<Vec<Difference>, DbError> {
        let sql = format!("SELECT tab, id, body FROM found WHERE {condition}");
        self.scratch.query(&sql).await?.into_iter().map(Difference::from_row).collect()
    }
}

impl Difference {
    /// Whether the row is wrong. If not, this only keeps an earlier record from counting.
    pub fn is_real(&self) -> bool {
        self.kind == Kind::Missing || !self.columns.is_empty()
    }

    fn into_sql(self) -> String {
        let kind = if self.is_real() { (self.kind as u8).to_string() } else { "NULL".into() };
        let Record { table, id, ordinal, values, utc_offset, arrival, .. } = self.record;
        let cell = |value| match value {
            Value::Null => Cell::Null,
            Value::Integer(number) => Cell::Integer(number),
            Value::Decimal(number) => Cell::Bits(number.to_bits()),
            Value::Text(text) => Cell::Text(text.into()),
        };
        let cells = values.into_iter().map(|value| value.map(cell)).collect();
        let place = (arrival.microsecond, arrival.is_skipped, ordinal);
        let body = Body(self.kind, self.file, self.columns, place, utc_offset, cells);
        let body = Engine::Sqlite.text(&serde_json::to_string(&body).unwrap_or_default());
        format!("({table},{id},{kind},{body})")
    }

    fn from_row(row: Row) -> Result<Self, DbError> {
        let (table, id, body): (u64, i64, String) = row.decode()?;
        let Body(kind, file, columns, (microsecond, is_skipped, ordinal), utc_offset, cells) =
            serde_json::from_str(&body).map_err(|error| {
                DbError::Unusable(format!("a temporary file is damaged: {error}"))
            })?;
        let value = |cell| match cell {
            Cell::Null => Value::Null,
            Cell::Integer(number) => Value::Integer(number),
            Cell::Bits(bits) => Value::Decimal(f64::from_bits(bits)),
            Cell::Text(text) => Value::Text(text.into()),
        };
        let record = Record {
            table: table as usize,
            id,
            line: 0,
            ordinal,
            values: cells.into_iter().map(|cell| cell.map(value)).collect(),
            utc_offset,
            arrival: Arrival { microsecond, is_skipped, is_new: false },
        };
        Ok(Self { kind, record, file, columns })
    }
}
