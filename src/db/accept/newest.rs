//! The newest value that the archive holds for each cell. There can be more cells than fit in
//! memory, so they go to a temporary SQLite table, whose file vanishes with the process.

use std::time::Duration;

use crate::catalog::{TableId, Value};
use crate::config::{Config, Secret};
use crate::db::dialect::list;
use crate::db::fold::version_of;
use crate::db::{Connection, Database, DbError, Engine};
use crate::feed::Record;

/// Enough to make the cost of a statement vanish.
const PENDING_BYTES: usize = 1 << 20;
/// The disk is local, so this only has to outlast a very busy one.
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Sent {
    pub id: i64,
    /// The position in its table.
    pub column: usize,
    pub value: Value,
}

pub struct Newest {
    scratch: Connection,
    /// Rows of an INSERT, in the order offered.
    pending: Vec<String>,
    pending_bytes: usize,
}

impl Newest {
    pub async fn open() -> Result<Self, DbError> {
        let mut config = Config::default();
        config.database.url = Some(Secret::new("sqlite://:memory:"));
        config.database.timeout = PATIENCE;
        let database = Database::new(&config).map_err(|it| DbError::Unusable(it.to_string()))?;
        let mut scratch = database.connect().await?;
        let create = "PRAGMA temp_store = FILE; CREATE TEMP TABLE newest \
                      (tab, id, col, n, ut, wins_ties, value, PRIMARY KEY (tab, id, col))";
        scratch.execute(create).await.map_err(of_scratch)?;
        Ok(Self { scratch, pending: Vec::new(), pending_bytes: 0 })
    }

    /// Keeps `value` unless a newer version of the record has sent this column.
    pub async fn offer(
        &mut self,
        record: &Record,
        (column, value): (usize, &Value),
        wins_ties: bool,
    ) -> Result<(), DbError> {
        let (n, ut) = version_of(record);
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
    ) -> Result<Vec<Sent>, DbError> {
        self.flush().await?;
        let sql = format!(
            "SELECT id, col, value FROM newest WHERE tab = {table} AND id IN (SELECT DISTINCT id \
             FROM newest WHERE tab = {table} AND id >= {first_id} ORDER BY id LIMIT {rows}) \
             ORDER BY id, col"
        );
        let rows = self.scratch.query(&sql).await.map_err(of_scratch)?;
        let cells = rows.iter().map(|row| Sent {
            id: row.integer(0),
            column: row.count(1) as usize,
            value: row.value(2).clone(),
        });
        Ok(cells.collect())
    }

    pub async fn cells(&mut self) -> Result<u64, DbError> {
        self.flush().await?;
        let count = self.scratch.query_row("SELECT COUNT(*) FROM newest").await;
        Ok(count.map_err(of_scratch)?.count(0))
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
        self.scratch.execute(&sql).await.map(drop).map_err(of_scratch)
    }
}

fn of_scratch(error: DbError) -> DbError {
    DbError::Unusable(format!(
        "cannot use a temporary file: {}. Free space in /var/tmp, or name another folder in TMPDIR",
        error.server_message()
    ))
}
