//! Finds the rows in which a feed table and its backup differ, one range of ids at a time.
//!
//! One statement reads both tables, and so sees them as of one commit. Live traffic therefore
//! shows no difference, nothing is locked, and only the differing ids leave the server.

use super::BackedUpTable;
use crate::catalog::Value;
use crate::db::{Connection, DbError};

/// About a tenth of a second of copying, which is how long live scores may have to wait.
pub const RANGE_ROWS: u64 = 2000;

#[derive(Debug, Clone, Copy)]
pub enum Key {
    Id,
    HistoryId,
}

/// The values of `key` above `after` and up to `last`. `None` leaves that end open.
#[derive(Debug, Clone, Copy)]
pub struct IdRange {
    key: Key,
    pub after: Option<i64>,
    pub last: Option<i64>,
}

#[derive(Debug, Default)]
pub struct Differences {
    /// The feed rows that were compared.
    pub rows: u64,
    pub only_in_feed: Vec<i64>,
    pub only_in_backup: Vec<i64>,
    pub changed: Vec<i64>,
}

impl IdRange {
    /// The range after `after` in which none of `tables` has more than [`RANGE_ROWS`] rows.
    pub async fn over(
        connection: &mut Connection,
        tables: &[String],
        key: Key,
        after: Option<i64>,
    ) -> Result<Self, DbError> {
        let rest = Self { key, after, last: None };
        let (column, condition, skip) = (rest.column(), rest.condition(), RANGE_ROWS - 1);
        let ends = tables.iter().map(|table| {
            format!(
                "SELECT {column} FROM {table} WHERE {condition} ORDER BY 1 LIMIT 1 OFFSET {skip}"
            )
        });
        let ends = connection.all::<Value>(&ends.collect::<Vec<_>>().join(";")).await?;
        Ok(Self { last: ends.iter().filter_map(Value::as_integer).min(), ..rest })
    }

    fn column(self) -> &'static str {
        match self.key {
            Key::Id => "id",
            Key::HistoryId => "history_id",
        }
    }

    pub fn condition(self) -> String {
        self.bounds(self.column())
    }

    /// The condition for the table that a query calls `alias`.
    pub fn condition_on(self, alias: &str) -> String {
        self.bounds(&format!("{alias}.{}", self.column()))
    }

    fn bounds(self, column: &str) -> String {
        match (self.after, self.last) {
            (None, None) => "1 = 1".to_owned(),
            (Some(after), None) => format!("{column} > {after}"),
            (None, Some(last)) => format!("{column} <= {last}"),
            (Some(after), Some(last)) => format!("{column} > {after} AND {column} <= {last}"),
        }
    }
}

impl BackedUpTable {
    /// The range that follows `previous`, or the first range. `None` after the last.
    pub async fn next_range(
        &self,
        connection: &mut Connection,
        previous: Option<IdRange>,
    ) -> Result<Option<IdRange>, DbError> {
        let after = match previous {
            Some(IdRange { last: None, .. }) => return Ok(None),
            previous => previous.and_then(|range| range.last),
        };
        let tables = [self.feed_name(), self.backup_name()];
        IdRange::over(connection, &tables, Key::Id, after).await.map(Some)
    }

    pub async fn compare(
        &self,
        connection: &mut Connection,
        range: IdRange,
    ) -> Result<Differences, DbError> {
        let (feed, backup) = (self.feed_name(), self.backup_name());
        let (in_feed, in_backup) = (range.condition_on("f"), range.condition_on("b"));
        let same = self.rows_equal("f", "b", self.backup_columns());
        let sql = format!(
            "SELECT COUNT(*), 'rows' FROM {feed} f WHERE {in_feed} UNION ALL \
             SELECT f.id, CASE WHEN b.id IS NULL THEN 'feed' ELSE 'both' END FROM {feed} f \
             LEFT JOIN {backup} b ON b.id = f.id WHERE {in_feed} AND (b.id IS NULL OR NOT {same}) \
             UNION ALL SELECT b.id, 'backup' FROM {backup} b \
             LEFT JOIN {feed} f ON f.id = b.id WHERE {in_backup} AND f.id IS NULL ORDER BY 1"
        );
        let mut found = Differences::default();
        for (number, kind) in connection.all::<(i64, String)>(&sql).await? {
            match kind.as_str() {
                "rows" => found.rows = number.unsigned_abs(),
                "feed" => found.only_in_feed.push(number),
                "backup" => found.only_in_backup.push(number),
                _ => found.changed.push(number),
            }
        }
        Ok(found)
    }
}

pub(super) async fn ids(connection: &mut Connection, sql: &str) -> Result<Vec<i64>, DbError> {
    connection.all(sql).await
}
