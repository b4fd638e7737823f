//! `feedkeeper_checkpoints`: how far each node's files are loaded, as this database knows it.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;

use super::dialect::list;
use super::{Connection, DbError, turn};
use crate::catalog::Catalog;

/// With the feed tables, those that loading cannot do without.
const OWN_TABLES: [&str; 4] =
    ["saved_xml", "feedkeeper_turn", "feedkeeper_batches", "feedkeeper_checkpoints"];

/// The default is that of a database which holds nothing of this node's.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Mark {
    /// Counts the node's batches.
    pub batch: i64,
    /// The arrival time up to which the node's files are loaded, stragglers apart.
    pub loaded_until: Timestamp,
}

pub async fn read(connection: &mut Connection, node: &str) -> Result<Option<Mark>, DbError> {
    let node = connection.text(node);
    let sql = format!("SELECT batch, loaded_until FROM feedkeeper_checkpoints WHERE node = {node}");
    Ok(connection
        .query(&sql)
        .await?
        .first()
        .map(|row| Mark { batch: row.integer(0), loaded_until: row.time(1).unwrap_or_default() }))
}

/// Reads within a turn, which a replica or a cluster's server that lags behind cannot commit.
pub async fn read_for_certain(
    connection: &mut Connection,
    node: &str,
) -> Result<Option<Mark>, DbError> {
    turn::wait_for(connection).await?;
    let mark = read(connection, node).await;
    let mark = connection.or_roll_back(mark).await?;
    connection.commit().await.map(|()| mark)
}

pub async fn set(connection: &mut Connection, node: &str, mark: Mark) -> Result<(), DbError> {
    let sql = format!(
        "INSERT INTO feedkeeper_checkpoints (node, batch, loaded_until) VALUES ({},{},{}){}",
        connection.text(node),
        mark.batch,
        mark.loaded_until.as_millisecond(),
        connection.engine().or_update("node", ["batch", "loaded_until"].into_iter())
    );
    connection.transact(&sql).await.map(drop)
}

/// A statement that matches one row, unless the stored mark is not the one before `mark`.
pub(super) fn advance(connection: &Connection, node: &str, mark: Mark) -> String {
    format!(
        "UPDATE feedkeeper_checkpoints SET batch = {}, loaded_until = {} \
         WHERE node = {} AND batch = {}",
        mark.batch,
        mark.loaded_until.as_millisecond(),
        connection.text(node),
        mark.batch - 1
    )
}

/// A number that changes when a table is dropped or created anew, as a restore does to each.
pub async fn tables_signature(connection: &mut Connection) -> Result<u64, DbError> {
    let catalog = Catalog::built_in();
    let names = catalog.tables().iter().map(|table| table.name.as_str()).chain(OWN_TABLES);
    let names = list(names.map(|name| connection.text(name)));
    let sql = connection.engine().either(
        format!(
            "SELECT table_name, CAST(UNIX_TIMESTAMP(create_time) AS SIGNED) \
             FROM information_schema.tables \
             WHERE table_schema = DATABASE() AND table_name IN ({names}) ORDER BY 1"
        ),
        format!("SELECT name, rootpage FROM sqlite_schema WHERE name IN ({names}) ORDER BY 1"),
    );
    let mut signature = DefaultHasher::new();
    for row in connection.query(&sql).await? {
        (row.text(0), row.integer(1)).hash(&mut signature);
    }
    Ok(signature.finish())
}
