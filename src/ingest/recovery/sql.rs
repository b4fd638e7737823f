//! `feedkeeper_checkpoints`: how far each node's files are loaded, as this database knows it.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;

use crate::catalog::Catalog;
use crate::db::dialect::list;
use crate::db::{Connection, DbError};

/// The tables that loading needs, besides the feed tables.
const OWN_TABLES: [&str; 4] =
    ["saved_xml", "feedkeeper_turn", "feedkeeper_batches", "feedkeeper_checkpoints"];

/// The default is that of a database which holds nothing of this node's.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct DbCheckpoint {
    /// Counts the node's batches.
    pub batch: i64,
    /// The arrival time up to which the node's files are loaded, apart from late ones.
    pub loaded_until: Timestamp,
}

pub async fn read(
    connection: &mut Connection,
    node: &str,
) -> Result<Option<DbCheckpoint>, DbError> {
    let node = connection.text(node);
    let sql = format!("SELECT batch, loaded_until FROM feedkeeper_checkpoints WHERE node = {node}");
    let checkpoint = connection.first(&sql).await?;
    Ok(checkpoint.map(|(batch, loaded_until)| DbCheckpoint { batch, loaded_until }))
}

/// Reads under the writer lock. A lagging replica or cluster member cannot commit that, so the
/// answer is never stale.
pub async fn read_with_lock(
    connection: &mut Connection,
    node: &str,
) -> Result<Option<DbCheckpoint>, DbError> {
    let locked = async |connection: &mut Connection| {
        connection.with_writer_lock(async |connection| read(connection, node).await).await
    };
    connection.retry_on_conflict(locked).await
}

pub async fn set(
    connection: &mut Connection,
    node: &str,
    checkpoint: DbCheckpoint,
) -> Result<(), DbError> {
    let sql = format!(
        "INSERT INTO feedkeeper_checkpoints (node, batch, loaded_until) VALUES ({},{},{}){}",
        connection.text(node),
        checkpoint.batch,
        checkpoint.loaded_until.as_millisecond(),
        connection.engine().or_update("node", ["batch", "loaded_until"].into_iter())
    );
    connection.transact(&sql).await.map(drop)
}

/// An UPDATE that matches one row if the stored checkpoint is the one just before `checkpoint`.
pub fn advance(connection: &Connection, node: &str, checkpoint: DbCheckpoint) -> String {
    format!(
        "UPDATE feedkeeper_checkpoints SET batch = {}, loaded_until = {} \
         WHERE node = {} AND batch = {}",
        checkpoint.batch,
        checkpoint.loaded_until.as_millisecond(),
        connection.text(node),
        checkpoint.batch - 1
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
    for (name, created) in connection.all::<(String, Option<i64>)>(&sql).await? {
        (name, created.unwrap_or(0)).hash(&mut signature);
    }
    Ok(signature.finish())
}
