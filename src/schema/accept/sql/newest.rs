//! The newest value that the archive holds for each cell. There can be more cells than fit in
//! memory, so they go to a temporary SQLite table, whose file vanishes with the process.

use std::time::Duration;

use crate::catalog::{TableId, Value};
use crate::config::{Config, Secret};
use crate::db::dialect::list;
use crate::db::{Connection, Database, DbError, Engine};
use crate::feed::Record;
use crate::store::Version;

/// Large enough that the overhead of a statement is negligible.
const PENDING_BYTES: usize = 1 << 20;
/// The disk is local, so this only has to allow for a very busy one.
const SCRATCH_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Cell {
    pub id: i64,
    /// The position in its table.
    pub column: usize,
    pub value: Value,
}

pub struct NewestValues {
    scratch: Connection,
    /// Rows of an INSERT, in the order offered.
    pending: Vec<String>,
    pending_bytes: usize,
}

impl NewestValues {
    pub async fn open() -> Result<Self, DbError> {
        let mut config = Config::default();
        config.database.url = Some(Secret::new("sqlite://:memory:"));
        config.database.timeout = SCRATCH_TIMEOUT;
        let database = Database::new(&config).map_err(|it| DbError::Unusable(it.to_string()))?;
        let mut scratch = database.connect().await?;
        let create = "PRAGMA temp_store = FILE; CREATE TEMP TABLE newest \
                      (tab, id, col, n, ut, wins_ties, value, PRIMARY KEY (tab, id, col))";
        scratch.execute(create).await.map_err(scratch_error)?;
        Ok(Self { scratch, pending: Vec::new(), pending_bytes: 0 })
    }

    /// Keeps `value` unless a newer version of the record has sent this column.
    pub async fn offer(
        &mut self,
        record: &Record,
        (column, value): (usize, &Value),
        wins_ties: bool,
    ) -> Result<(), DbError> {
        let Version { n, ut, .. } = Version::of(record);
        let row = format!(
            "({},{},{column},{},{},{wins_ties},{})",
            record.table,
            record.id,
            n.unwrap_or(i64::MIN),
            Engine::Sqlite.text(ut.unwrap_or("")),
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
        let rows = self.scratch.query(&sql).await.map_err(scratch_error)?;
        let cells = rows.iter().map(|row| Cell {
            id: row.integer(0),
            column: row.count(1) as usize,
            value: row.value(2).clone(),
        });
        Ok(cells.collect())
    }

    pub async fn cells(&mut self) -> Result<u64, DbError> {
        self.flush().await?;
        let count = self.scratch.query_row("SELECT COUNT(*) FROM newest").await;
        Ok(count.map_err(scratch_error)?.count(0))
    }

    async fn flush(&mut self) -> Result<(), DbError> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let sql = format!(
            "INSERT INTO newest VALUES {} ON CONFLICT DO UPDATE \
             SET n = excluded.n, ut = excluded.ut, value = excluded.value \
             WHERE (excluded.n, excluded.ut, excluded.wins_ties) > (n, ut, FALSE)",
            list(self.pending.drain(..))
        );
        self.pending_bytes = 0;
        self.scratch.execute(&sql).await.map(drop).map_err(scratch_error)
    }
}

fn scratch_error(error: DbError) -> DbError {
    DbError::Unusable(format!(
        "cannot use a temporary file: {}. Free space in /var/tmp, or name another folder in TMPDIR",
        error.server_message()
    ))
}
