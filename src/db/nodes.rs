//! `feedkeeper_nodes`: the daemons that share this database, and when each was last alive.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use super::{Connection, DbError, saved_xml, turn};
use crate::config::Config;
use crate::text::printable;

/// A daemon reports at least this often.
pub const HEARTBEAT: Duration = Duration::from_secs(5);
/// Three missed reports, so that one slow commit does not declare a node dead.
pub const DEAD_AFTER: Duration = Duration::from_secs(15);

pub struct Node {
    pub id: String,
    pub host: String,
    pub inbox: String,
}

/// What tells a daemon from one that runs on a copy of its data folder.
///
/// Only one daemon can lock an inbox, so the same inbox since the same boot means a restart, which
/// need not wait for its former self to count as dead. Names alone will not do: a cloned machine
/// keeps them, and a new container changes them.
struct Seat {
    boot_id: String,
    inbox_id: String,
}

impl Seat {
    fn of(node: &Node) -> Self {
        let boot_id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id");
        let inbox = std::fs::metadata(&node.inbox);
        Self {
            boot_id: boot_id.as_deref().unwrap_or(&node.host).trim().to_owned(),
            inbox_id: inbox.map(|it| format!("{}:{}", it.dev(), it.ino())).unwrap_or_default(),
        }
    }
}

/// Fails if another live daemon has this node's id, or if the connection should move to a new
/// primary. So it comes before a daemon touches its rows, and again with every heartbeat.
pub async fn report_alive(connection: &mut Connection, node: &Node) -> Result<(), DbError> {
    connection.follow_primary()?;
    let (engine, seat) = (connection.engine(), Seat::of(node));
    let version = env!("CARGO_PKG_VERSION");
    let [id, host, inbox, version, boot_id, inbox_id] =
        [&node.id, &node.host, &node.inbox, version, &seat.boot_id, &seat.inbox_id]
            .map(|it| engine.text(it));
    let (now, dead_after) = (engine.now(), DEAD_AFTER.as_millis());
    let sql = format!(
        "INSERT INTO feedkeeper_nodes (node, host, inbox, version, seen_at) \
         VALUES ({id},{host},{inbox},{version},0){}; \
         UPDATE feedkeeper_nodes SET host = {host}, inbox = {inbox}, version = {version}, \
         alive_since = CASE WHEN seen_at > {now} - {dead_after} THEN alive_since ELSE {now} END, \
         boot_id = {boot_id}, inbox_id = {inbox_id}, seen_at = {now} \
         WHERE node = {id} AND (seen_at <= {now} - {dead_after} OR boot_id = {boot_id} \
         AND (inbox_id = {inbox_id} OR host = {host} AND inbox = {inbox})); \
         SELECT host, inbox FROM feedkeeper_nodes \
         WHERE node = {id} AND NOT (boot_id = {boot_id} AND inbox_id = {inbox_id})",
        engine.or_update("node", std::iter::once("node"))
    );
    let Some(twin) = connection.transact(&sql).await?.pop() else { return Ok(()) };
    Err(DbError::Unusable(format!(
        "node id {} is in use by the daemon on {} with inbox {}, so files wait here. If that one \
         has just stopped, this ends within {}. If this data folder is a copy of that one's, \
         delete the file node-id in it and restart",
        node.id,
        printable(twin.text(0)),
        printable(twin.text(1)),
        humantime::format_duration(DEAD_AFTER)
    )))
}

/// Records the settings of `node` that bind every writer, whatever its own settings say.
pub async fn declare(
    connection: &mut Connection,
    node: &str,
    config: &Config,
) -> Result<(), DbError> {
    let tracked = config.statistics.as_ref().map(|it| it.track.join("\n")).unwrap_or_default();
    let (node, wants_backup) = (connection.text(node), i64::from(config.backup.is_some()));
    let sql = format!("SELECT tracked, wants_backup FROM feedkeeper_nodes WHERE node = {node}");
    let before = connection.query_row(&sql).await?;
    let update = format!(
        "UPDATE feedkeeper_nodes SET tracked = {}, wants_backup = {wants_backup} WHERE node = {node}",
        connection.text(&tracked)
    );
    if before.text(0) != tracked {
        turn::announce_schema_change_with(connection, &update).await?;
    } else if before.integer(1) != wants_backup {
        connection.transact(&update).await?;
    }
    Ok(())
}

/// The tables that any node's statistics script tracks.
pub(super) async fn tracked_tables(connection: &mut Connection) -> Result<Vec<String>, DbError> {
    let rows = connection.query("SELECT tracked FROM feedkeeper_nodes").await?;
    Ok(rows.iter().flat_map(|row| row.text(0).lines()).map(str::to_owned).collect())
}

/// The host of a node other than `node` whose settings have `[backup]`.
pub(super) async fn other_that_wants_backup(
    connection: &mut Connection,
    node: &str,
) -> Result<Option<String>, DbError> {
    let node = connection.text(node);
    let sql =
        format!("SELECT host FROM feedkeeper_nodes WHERE wants_backup = 1 AND node <> {node}");
    Ok(connection.query(&sql).await?.first().map(|row| row.text(0).to_owned()))
}

/// Should the node return, it lists its inbox anew. Its checkpoint stays, or it would take the
/// database for a restored one.
pub async fn forget(connection: &mut Connection, node: &str) -> Result<(), DbError> {
    // These may be too many for one transaction. The node goes last, so that a rerun finds it.
    let rows: Vec<_> = saved_xml::of_node(connection, node).await?.iter().map(|it| it.id).collect();
    saved_xml::remove(connection, node, &rows).await?;
    let sql = format!(
        "DELETE FROM feedkeeper_batches WHERE node = {node}; \
         DELETE FROM feedkeeper_nodes WHERE node = {node}",
        node = connection.text(node)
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
