//! `feedkeeper_nodes`: the daemons that share this database, and when each was last alive.

use std::time::Duration;

use super::{Connection, DbError};

/// A daemon reports at least this often.
pub const HEARTBEAT: Duration = Duration::from_secs(5);
/// Three missed reports, so that one slow commit does not declare a node dead.
pub const DEAD_AFTER: Duration = Duration::from_secs(15);

pub struct Node {
    pub id: String,
    pub host: String,
    pub inbox: String,
}

pub async fn report_alive(connection: &mut Connection, node: &Node) -> Result<(), DbError> {
    let engine = connection.engine();
    let [id, host, inbox, version] =
        [&node.id, &node.host, &node.inbox, env!("CARGO_PKG_VERSION")].map(|it| engine.text(it));
    let sql = format!(
        "INSERT INTO feedkeeper_nodes (node, host, inbox, version, seen_at) \
         VALUES ({id},{host},{inbox},{version},{}){}",
        engine.now(),
        engine.or_update("node", ["host", "inbox", "version", "seen_at"].into_iter())
    );
    connection.transact(&sql).await.map(drop)
}

/// How many files wait on the other live nodes, counting no further than `most`.
pub async fn waiting_elsewhere(
    connection: &mut Connection,
    node: &str,
    most: u64,
) -> Result<u64, DbError> {
    let (node, now) = (connection.text(node), connection.engine().now());
    let others = format!(
        "SELECT node FROM feedkeeper_nodes WHERE node <> {node} AND seen_at > {now} - {}",
        DEAD_AFTER.as_millis()
    );
    let sql = format!(
        "SELECT COUNT(*) FROM (SELECT 1 FROM saved_xml WHERE EXISTS ({others}) \
         AND node IN ({others}) LIMIT {most}) AS waiting"
    );
    Ok(connection.query_row(&sql).await?.count(0))
}
