//! The index that finds the live matches among years of events.
//!
//! Neither the kit nor feedkeeper 0.1.0 created it. The kit's table is the customer's, and is left
//! as it is: `check` suggests the index.

use crate::db::{Connection, DbError, Engine, ddl};

const COLUMNS: [&str; 2] = ["status_type", "startdate"];
/// The names that only our own DDL gives to the index on `startdate`.
const OWN_INDEXES: [&str; 2] = ["by_startdate", "event_by_startdate"];
/// Loading waits while the index is built, which takes a second or two for this many rows.
const MAX_EVENTS: u32 = 250_000;

pub async fn exists(connection: &mut Connection) -> Result<bool, DbError> {
    Ok(indexes(connection).await?.iter().any(is_on_status))
}

pub fn statement(engine: Engine) -> String {
    ddl::add_index(engine, "event", &COLUMNS.map(String::from))
}

/// Adds it to an `event` table that feedkeeper created, if that is quick. The feed can be loaded
/// without it, and so does not wait for a large table, or for one that a dump is reading.
pub async fn add_to_own_table(connection: &mut Connection) -> Result<(), DbError> {
    let indexes = indexes(connection).await?;
    let is_own = indexes.iter().any(|(name, _)| OWN_INDEXES.contains(&name.as_str()));
    if !is_own || indexes.iter().any(is_on_status) {
        return Ok(());
    }
    let beyond = format!("SELECT 1 FROM event LIMIT 1 OFFSET {MAX_EVENTS}");
    let added = async {
        if connection.query(&beyond).await?.is_empty() {
            tracing::info!("adding an index on event.status_type");
            let sql = ddl::with_short_lock_wait(connection, &statement(connection.engine()));
            connection.attempt_ddl(&sql, 1).await?;
        }
        Ok::<_, DbError>(())
    };
    match added.await {
        Err(error) if !error.ends_connection() => {
            tracing::warn!(
                "cannot add an index on event.status_type: {error}. Loading goes on, and \
                 `feedkeeper check` prints the statement"
            );
            Ok(())
        }
        outcome => outcome,
    }
}

fn is_on_status((_, first_column): &(String, Option<String>)) -> bool {
    first_column.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(COLUMNS[0]))
}

/// The name and the first column of each index of `event`.
async fn indexes(connection: &mut Connection) -> Result<Vec<(String, Option<String>)>, DbError> {
    let sql = connection.engine().either(
        "SELECT index_name, column_name FROM information_schema.statistics \
         WHERE table_schema = DATABASE() AND table_name = 'event' AND seq_in_index = 1",
        "SELECT i.name, c.name FROM pragma_index_list('event') i, pragma_index_info(i.name) c \
         WHERE c.seqno = 0",
    );
    // An index on an expression has no column.
    connection.all(sql).await
}
