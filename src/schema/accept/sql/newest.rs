//! The newest value that the archive holds for each cell. There can be more cells than fit in
//! memory, so they go to a temporary SQLite table, whose file vanishes with the process.

use crate::catalog::{TableId, Value};
use crate::db::dialect::list;
use crate::db::scratch::Scratch;
use crate::db::{DbError, Engine, Row};
use crate::feed::Record;
use crate::store::{Position, Version};

/// Large enough that the overhead of a statement is negligible.
const PENDING_BYTES: usize = 1 << 20;

pub struct Cell {
    pub id: i64,
    /// The position in its table.
    pub column: usize,
    pub value: Value,
}

pub struct NewestValues {
    scratch: Scratch,
    /// Rows of an INSERT, in the order offered.
    pending: Vec<String>,
    pending_bytes: usize,
}

impl NewestValues {
    pub async fn open() -> Result<Self, DbError> {
        let columns = "tab, id, col, n, ut, arrival, ordinal, value, PRIMARY KEY (tab, id, col)";
        let scratch = Scratch::with_table("newest", columns).await?;
        Ok(Self { scratch, pending: Vec::new(), pending_bytes: 0 })
    }

    /// Keeps `value` unless a newer version of the record has sent this column.
    pub async fn offer(
        &mut self,
        record: &Record,
        (column, value): (usize, &Value),
    ) -> Result<(), DbError> {
        let Version { n, ut, .. } = Version::of(record);
        let row = format!(
            "({},{},{column},{},{},{},{},{})",
            record.table,
            record.id,
            n.unwrap_or(i64::MIN),
            Engine::Sqlite.text(ut.unwrap_or("")),
            Position::of(record).arrival,
            Position::of(record).ordinal,
            Engine::Sqlite.literal(value)
        );
        self.pending_bytes += row.len();
        self.pending.push(row);
        if self.pending_bytes > PENDING_BYTES { self.flush().await } else { Ok(()) }
    }

    /// The cells of up to `rows` rows, by id from `first_id` on.
    pub async fn page(
        &mut self,
        table: TableId,
        first_id: i64,
        rows: usize,
    ) -> Result<Vec<Cell>, DbError> {
        self.flush().await?;
        let sql = format!(
            "SELECT id, col, value FROM newest WHERE tab = {table} AND id IN (SELECT DISTINCT id \
             FROM newest WHERE tab = {table} AND id >= {first_id} ORDER BY id LIMIT {rows}) \
             ORDER BY id, col"
        );
        let cell = |row: Row| {
            let (id, column, value): (i64, u64, Value) = row.decode()?;
            Ok(Cell { id, column: column as usize, value })
        };
        self.scratch.query(&sql).await?.into_iter().map(cell).collect()
    }

    pub async fn cells(&mut self) -> Result<u64, DbError> {
        self.flush().await?;
        let rows = self.scratch.query("SELECT COUNT(*) FROM newest").await?;
        rows.first().map_or(Ok(0), |row| row.get(0))
    }

    async fn flush(&mut self) -> Result<(), DbError> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let sql = format!(
            "INSERT INTO newest VALUES {} ON CONFLICT DO UPDATE \
             SET n = excluded.n, ut = excluded.ut, arrival = excluded.arrival, \
             ordinal = excluded.ordinal, value = excluded.value \
             WHERE (excluded.n, excluded.ut, excluded.arrival, excluded.ordinal) \
             > (n, ut, arrival, ordinal)",
            list(self.pending.drain(..))
        );
        self.pending_bytes = 0;
        self.scratch.query(&sql).await.map(drop)
    }
}
