//! Finds the rows in which a feed table and its backup differ, one range of ids at a time.
//!
//! One statement reads both tables, and so sees them as of one commit. Live traffic therefore
//! shows no difference, nothing is locked, and only the differing ids leave the server.

use super::BackedUpTable;
use crate::db::{Connection, DbError};

/// About a tenth of a second of copying, which is how long live scores may have to wait.
pub const RANGE_ROWS: u64 = 2000;

/// The ids above `after` and up to `last`. `None` leaves that end open.
#[derive(Debug, Clone, Copy)]
pub struct IdRange {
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
        key: &str,
        after: Option<i64>,
    ) -> Result<Self, DbError> {
        let (rest, skip) = (Self { after, last: None }.covers(key), RANGE_ROWS - 1);
        let ends = tables.iter().map(|table| {
            format!("SELECT {key} FROM {table} WHERE {rest} ORDER BY {key} LIMIT 1 OFFSET {skip}")
        });
        let ends = connection.query(&ends.collect::<Vec<_>>().join(";")).await?;
        Ok(Self { after, last: ends.iter().filter_map(|row| row.value(0).as_integer()).min() })
    }

    pub fn covers(self, column: &str) -> String {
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
        IdRange::over(connection, &tables, "id", after).await.map(Some)
    }

    pub async fn compare(
        &self,
        connection: &mut Connection,
        range: IdRange,
    ) -> Result<Differences, DbError> {
        let (feed, backup) = (self.feed_name(), self.backup_name());
        let (in_feed, in_backup) = (range.covers("f.id"), range.covers("b.id"));
        let same = self.rows_equal("f", "b", self.backup_columns());
        let sql = format!(
            "SELECT COUNT(*), 'rows' FROM {feed} f WHERE {in_feed} UNION ALL \
             SELECT f.id, CASE WHEN b.id IS NULL THEN 'feed' ELSE 'both' END FROM {feed} f \
             LEFT JOIN {backup} b ON b.id = f.id WHERE {in_feed} AND (b.id IS NULL OR NOT {same}) \
             UNION ALL SELECT b.id, 'backup' FROM {backup} b \
             LEFT JOIN {feed} f ON f.id = b.id WHERE {in_backup} AND f.id IS NULL ORDER BY 1"
        );
        let mut found = Differences::default();
        for row in connection.query(&sql).await? {
            match row.text(1) {
                "rows" => found.rows = row.count(0),
                "feed" => found.only_in_feed.push(row.integer(0)),
                "backup" => found.only_in_backup.push(row.integer(0)),
                _ => found.changed.push(row.integer(0)),
            }
        }
        Ok(found)
    }
}

/// The first column of each row.
pub(super) async fn ids(connection: &mut Connection, sql: &str) -> Result<Vec<i64>, DbError> {
    Ok(connection.query(sql).await?.iter().map(|row| row.integer(0)).collect())
}
