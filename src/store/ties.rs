//! Who wins when a record has the stored version but other values: the later arrival.
//!
//! A live file is the latest arrival. Any other has to ask `feedkeeper_arrivals`, which holds a
//! number for the last file that carried each row's version. That list costs a write for each
//! row, so it is kept only while someone may ask:
//!
//! - Setting a file aside opens it, and so does the first write of a replay or a retry.
//! - While it is open, every writer adds its rows. A row without an entry was written before.
//! - It is closed in the transaction that removes its last entries.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::{IDS_PER_SELECT, ROWS_PER_INSERT};
use crate::db::dialect::list;
use crate::db::{Connection, DbError};

/// After a replay's or a retry's last write. One that pauses for longer loses its own ties too.
const KEPT_FOR: Duration = Duration::from_mins(5);
/// Fits a cluster's smallest limit on a transaction.
const ROWS_PER_PURGE: u64 = 900;
/// Live files are numbered by their ids in `saved_xml`. Replays count down from -1 to here, and
/// retries count up from the lowest number.
const REPLAYS_DOWN_TO: i64 = -(1 << 60);
/// The entry that keeps the list open.
const MARKER: &str = "table_name = '' AND record_id = 0";

/// Where the records that are being written come from.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Origin {
    /// Files from the head of the queue, up to this id in `saved_xml`. They win every tie.
    Live(i64),
    /// It wins every tie too.
    #[default]
    Import,
    /// The file with this id in `saved_xml`. It wins against earlier arrivals.
    SetAside(i64),
    /// A file from `Error/`, with the time of its first arrival. It wins only against retried
    /// files that arrived earlier.
    Retry(Timestamp),
    /// It wins only against its own writes.
    Replay(i64),
    /// The archive's last arrival, which `replay --overwrite` has picked. It wins every tie.
    Overwrite,
}

impl Origin {
    pub fn replay() -> Self {
        Self::Replay(fastrand::i64(REPLAYS_DOWN_TO..0))
    }

    /// Whether the provider sent the records to this node, and they were not loaded before.
    pub fn is_from_inbox(self) -> bool {
        !matches!(self, Self::Import | Self::Replay(_) | Self::Overwrite)
    }

    pub(super) fn wins_every_tie(self) -> bool {
        matches!(self, Self::Live(_) | Self::Import | Self::Overwrite)
    }

    /// `None` for an import, which comes after whatever is queued.
    fn number(self) -> Option<i64> {
        match self {
            Self::Live(number) | Self::SetAside(number) | Self::Replay(number) => Some(number),
            Self::Retry(arrived) => Some(i64::MIN / 2 + arrived.as_microsecond()),
            Self::Import | Self::Overwrite => None,
        }
    }

    fn wins_against(self, entry: Option<i64>) -> bool {
        match self {
            Self::Live(_) | Self::Import | Self::Overwrite => true,
            Self::SetAside(_) => entry <= self.number(),
            Self::Retry(_) => entry.is_some() && entry <= self.number(),
            Self::Replay(_) => entry == self.number(),
        }
    }
}

/// The rows among `ids` in which `origin` wins a tie.
pub(super) async fn won_by(
    connection: &mut Connection,
    origin: Origin,
    table: &str,
    ids: &[i64],
) -> Result<Vec<i64>, DbError> {
    let mut entries = HashMap::new();
    for ids in ids.chunks(IDS_PER_SELECT).filter(|_| !origin.wins_every_tie()) {
        let sql = format!(
            "SELECT record_id, arrival FROM feedkeeper_arrivals \
             WHERE table_name = {} AND record_id IN ({})",
            connection.text(table),
            list(ids)
        );
        let rows = connection.query(&sql).await?;
        entries.extend(rows.iter().map(|row| (row.integer(0), row.integer(1))));
    }
    Ok(ids.iter().copied().filter(|id| origin.wins_against(entries.get(id).copied())).collect())
}

/// Notes that `origin` is the last to have carried the versions of these rows.
pub(super) async fn record(
    connection: &mut Connection,
    origin: Origin,
    table: &str,
    ids: &[i64],
) -> Result<(), DbError> {
    if ids.is_empty() {
        return Ok(());
    }
    if !origin.wins_every_tie() {
        open(connection).await?;
    }
    let number = match origin.number() {
        Some(number) => number,
        None => connection.query_row("SELECT MAX(id) FROM saved_xml").await?.integer(0) + 1,
    };
    let table = connection.text(table);
    for ids in ids.chunks(ROWS_PER_INSERT) {
        upsert(connection, &list(ids.iter().map(|id| format!("({table},{id},{number})")))).await?;
    }
    Ok(())
}

/// Within a transaction that holds the writer lock.
pub async fn open(connection: &mut Connection) -> Result<(), DbError> {
    let marker = format!("('',0,{} + {})", connection.engine().now(), KEPT_FOR.as_millis());
    upsert(connection, &marker).await
}

pub async fn is_open(connection: &mut Connection) -> Result<bool, DbError> {
    let sql = format!("SELECT 1 FROM feedkeeper_arrivals WHERE {MARKER}");
    Ok(!connection.query(&sql).await?.is_empty())
}

/// Removes some entries if nobody needs the list, and says whether more are left to remove.
pub async fn purge(connection: &mut Connection) -> Result<bool, DbError> {
    if !has_expired(connection).await? {
        return Ok(false);
    }
    let purge = async |connection: &mut Connection| {
        if !has_expired(connection).await? {
            return Ok(false);
        }
        let order = "ORDER BY table_name DESC, record_id DESC";
        // The marker sorts first, so it goes with the last entries.
        let sql = connection.engine().either(
            format!("DELETE FROM feedkeeper_arrivals {order} LIMIT {ROWS_PER_PURGE}"),
            format!(
                "DELETE FROM feedkeeper_arrivals WHERE rowid IN \
                 (SELECT rowid FROM feedkeeper_arrivals {order} LIMIT {ROWS_PER_PURGE})"
            ),
        );
        Ok(connection.execute(&sql).await? == ROWS_PER_PURGE)
    };
    connection.with_writer_lock(purge).await
}

async fn has_expired(connection: &mut Connection) -> Result<bool, DbError> {
    let sql = format!(
        "SELECT 1 FROM feedkeeper_arrivals WHERE {MARKER} AND arrival < {} \
         AND NOT EXISTS (SELECT 1 FROM saved_xml WHERE node LIKE '%:aside')",
        connection.engine().now()
    );
    Ok(!connection.query(&sql).await?.is_empty())
}

async fn upsert(connection: &mut Connection, rows: &str) -> Result<(), DbError> {
    let sql = format!(
        "INSERT INTO feedkeeper_arrivals (table_name, record_id, arrival) VALUES {rows}{}",
        connection.engine().or_update("table_name, record_id", ["arrival"].into_iter())
    );
    connection.execute(&sql).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_origin_wins_against_exactly_those_that_came_before_it() {
        let retry = |second| Origin::Retry(Timestamp::from_second(second).unwrap());
        let replay = Origin::replay();
        let writers =
            [retry(1), retry(3), replay, Origin::replay(), Origin::Live(4), Origin::Live(6)];
        let entries = [None].into_iter().chain(writers.map(Origin::number));
        let outcomes = |origin: Origin| -> String {
            entries.clone().map(|it| if origin.wins_against(it) { 'W' } else { '-' }).collect()
        };
        assert_eq!(outcomes(Origin::Live(5)), "WWWWWWW");
        assert_eq!(outcomes(Origin::SetAside(5)), "WWWWWW-");
        assert_eq!(outcomes(retry(2)), "-W-----");
        assert_eq!(outcomes(replay), "---W---");
    }
}
