//! Removes the entries that are older than `changes.keep`.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::settings;
use super::sql::LOG;
use crate::app::App;
use crate::db::dialect::{IDS_PER_SELECT, list};
use crate::db::{Connection, DbError, migrations};
use crate::util::periodic::Periodic;

const INTERVAL: Duration = Duration::from_secs(60);
/// While the tables are not set up.
const RETRY_INTERVAL: Duration = Duration::from_secs(2);
/// One transaction deletes at most this many rows, and stops at this many bytes. It takes no
/// writer lock, but SQLite has only one writer.
const ROWS_PER_SLICE: usize = 500;
const BYTES_PER_SLICE: u64 = 1 << 20;

/// Purges at start, and then every minute.
pub async fn run(app: &App, node: &str, stop: &CancellationToken) {
    let mut periodic = Periodic::new("the change log's purge", INTERVAL);
    let rounds = async {
        loop {
            periodic.rest(round(app, node).await).await;
        }
    };
    stop.run_until_cancelled(rounds).await;
}

/// Returns the pause before the next round.
async fn round(app: &App, node: &str) -> Result<Duration, DbError> {
    let connection = &mut app.database.connect().await?;
    if migrations::pending(connection).await? > 0 {
        return Ok(RETRY_INTERVAL);
    }
    let keep = settings::keep(connection, node, app.config.changes.as_ref()).await?;
    let mut rows = ROWS_PER_SLICE;
    loop {
        match slice(connection, keep, rows).await {
            Ok(true) => connection.yield_to_writers().await,
            Ok(false) => return Ok(INTERVAL),
            Err(DbError::TooLarge { .. }) if rows > 1 => rows /= 2,
            Err(error) => return Err(error),
        }
    }
}

/// Returns whether it removed anything. The newest expired row stays, as a reset.
async fn slice(connection: &mut Connection, keep: Duration, limit: usize) -> Result<bool, DbError> {
    // ABS, so that a row from a clock that was once far ahead does not hold up all later ones.
    let sql = format!(
        "SELECT seq, bytes, match_ids, ABS({} - written_at) > {} FROM {LOG} ORDER BY seq LIMIT {}",
        connection.engine().now(),
        keep.as_millis(),
        limit + 1
    );
    let rows = connection.all::<(i64, u64, String, bool)>(&sql).await?;
    let (mut last, mut bytes, mut matches) = (0, 0, BTreeSet::new());
    for (seq, size, match_ids, _) in rows.iter().take_while(|(.., is_expired)| *is_expired) {
        if bytes < BYTES_PER_SLICE {
            (last, bytes) = (*seq, bytes + size);
            matches.extend(match_ids.split(',').filter_map(|id| id.parse::<i64>().ok()));
        }
    }
    if bytes == 0 && rows.first().is_none_or(|(oldest, ..)| *oldest >= last) {
        return Ok(false);
    }
    let mut sql = format!(
        "DELETE FROM {LOG} WHERE seq < {last}; \
         UPDATE {LOG} SET is_reset = 1, entries = 0, bytes = 0, table_names = '', match_ids = '', \
         body = '' WHERE seq = {last}"
    );
    for ids in Vec::from_iter(matches).chunks(IDS_PER_SELECT).map(list) {
        sql += &format!(
            "; DELETE FROM feedkeeper_change_matches WHERE match_id IN ({ids}) AND seq <= {last}"
        );
    }
    connection.transact(&sql).await.map(|_| true)
}
