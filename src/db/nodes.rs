//! `feedkeeper_nodes`: the daemons that share this database, and when each was last alive.

use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;

use super::{Connection, DbError, saved_xml, writer_lock};
use crate::config::Config;
use crate::util::text::printable;

/// A daemon sends a heartbeat at least this often.
pub const HEARTBEAT: Duration = Duration::from_secs(5);
/// Three missed heartbeats, so that one slow commit does not make a node look dead.
pub const DEAD_AFTER: Duration = Duration::from_secs(15);

pub struct Node {
    pub id: String,
    pub host: String,
    pub inbox: String,
}

/// Distinguishes a daemon from one that runs on a copy of its data folder.
///
/// Only one daemon can lock an inbox. So the same inbox in the same boot means a restart, which
/// need not wait for the old process to count as dead. Host names are not enough: a cloned machine
/// keeps its name, and a new container changes it.
struct InstanceId {
    boot_id: String,
    inbox_id: String,
}

impl InstanceId {
    fn of(node: &Node) -> Self {
        // Read once. A later read could fail for lack of descriptors, and we would look like
        // another machine.
        static BOOT_ID: LazyLock<std::io::Result<String>> =
            LazyLock::new(|| std::fs::read_to_string("/proc/sys/kernel/random/boot_id"));
        let inbox = std::fs::metadata(&node.inbox);
        Self {
            boot_id: BOOT_ID.as_deref().unwrap_or(&node.host).trim().to_owned(),
            inbox_id: inbox
                .map(|folder| format!("{}:{}", folder.dev(), folder.ino()))
                .unwrap_or_default(),
        }
    }
}

/// Records a heartbeat. Fails if another live daemon has this node's id, or if the primary has
/// moved. A daemon therefore calls it before it touches its rows.
pub async fn report_alive(connection: &mut Connection, node: &Node) -> Result<(), DbError> {
    connection.follow_primary()?;
    let (engine, instance) = (connection.engine(), InstanceId::of(node));
    let version = env!("CARGO_PKG_VERSION");
    let [id, host, inbox, version, boot_id, inbox_id] =
        [&node.id, &node.host, &node.inbox, version, &instance.boot_id, &instance.inbox_id]
            .map(|it| engine.text(it));
    let (now, dead_after) = (engine.now(), DEAD_AFTER.as_millis());
    let sql = format!(
        "INSERT INTO feedkeeper_nodes (node, host, inbox, version, seen_at) \
         VALUES ({id},{host},{inbox},{version},0){}; \
         UPDATE feedkeeper_nodes SET host = {host}, inbox = {inbox}, version = {version}, \
         alive_since = CASE WHEN seen_at > {now} - {dead_after} THEN alive_since ELSE {now} END, \
         boot_id = {boot_id}, inbox_id = {inbox_id}, seen_at = {now} \
         WHERE node = {id} AND (ABS({now} - seen_at) >= {dead_after} OR boot_id = {boot_id} \
         AND (inbox_id = {inbox_id} OR host = {host} AND inbox = {inbox})); \
         SELECT host, inbox FROM feedkeeper_nodes \
         WHERE node = {id} AND NOT (boot_id = {boot_id} AND inbox_id = {inbox_id})",
        engine.or_update("node", std::iter::once("node"))
    );
    let Some(duplicate) = connection.transact(&sql).await?.pop() else { return Ok(()) };
    let (host, inbox): (String, String) = duplicate.decode()?;
    Err(DbError::Unusable(format!(
        "node id {} is in use by the daemon on {} with inbox {}, so files wait here. If that one \
         has just stopped, this ends within {}. If this data folder is a copy of that one's, \
         delete the file node-id in it and restart",
        node.id,
        printable(&host),
        printable(&inbox),
        humantime::format_duration(DEAD_AFTER)
    )))
}

/// Tells the other nodes whether this one runs an import or a replay, or owes one.
pub async fn report_backfill(
    connection: &mut Connection,
    node: &str,
    is_backfilling: bool,
) -> Result<(), DbError> {
    let (node, now) = (connection.text(node), u8::from(is_backfilling));
    let outdated = format!("WHERE node = {node} AND is_backfilling <> {now}");
    if !connection.query(&format!("SELECT 1 FROM feedkeeper_nodes {outdated}")).await?.is_empty() {
        let sql = format!("UPDATE feedkeeper_nodes SET is_backfilling = {now} {outdated}");
        connection.transact(&sql).await?;
    }
    Ok(())
}

/// Records the settings of `node` that every writer must obey, whatever its own settings say.
pub async fn declare(
    connection: &mut Connection,
    node: &str,
    config: &Config,
) -> Result<(), DbError> {
    let tracked = config.statistics.as_ref().map(|it| it.track.join("\n")).unwrap_or_default();
    let (node, wants_backup) = (connection.text(node), i64::from(config.backup.is_some()));
    let sql = format!(
        "SELECT COALESCE(tracked, ''), wants_backup FROM feedkeeper_nodes WHERE node = {node}"
    );
    let before: (String, i64) = connection.first(&sql).await?.unwrap_or_default();
    let update = format!(
        "UPDATE feedkeeper_nodes SET tracked = {}, wants_backup = {wants_backup} WHERE node = {node}",
        connection.text(&tracked)
    );
    if before.0 != tracked {
        writer_lock::announce_schema_change_with(connection, &update).await?;
    } else if before.1 != wants_backup {
        connection.transact(&update).await?;
    }
    Ok(())
}

/// The tables that any node's statistics script tracks.
pub async fn tracked_tables(connection: &mut Connection) -> Result<Vec<String>, DbError> {
    let lists = connection.all::<Option<String>>("SELECT tracked FROM feedkeeper_nodes").await?;
    Ok(lists.iter().flatten().flat_map(|it| it.lines()).map(str::to_owned).collect())
}

/// Removes a node and its queue. If the node returns, it queues its inbox again. Its checkpoint is
/// kept, or it would conclude that the database had been restored.
pub async fn forget(connection: &mut Connection, node: &str) -> Result<(), DbError> {
    // The rows may be too many for one transaction. The node is deleted last, so that a rerun finds
    // it.
    let rows: Vec<_> = saved_xml::of_node(connection, node).await?.iter().map(|it| it.id).collect();
    saved_xml::remove(connection, node, &rows).await?;
    let sql = format!(
        "DELETE FROM feedkeeper_batches WHERE node = {node}; \
         DELETE FROM feedkeeper_nodes WHERE node = {node}",
        node = connection.text(node)
    );
    connection.transact(&sql).await.map(drop)
}

/// How many files wait on the other live nodes, counting no further than `limit`.
pub async fn waiting_elsewhere(
    connection: &mut Connection,
    node: &str,
    limit: u64,
) -> Result<u64, DbError> {
    let (node, now) = (connection.text(node), connection.engine().now());
    let others = format!(
        "SELECT node FROM feedkeeper_nodes WHERE node <> {node} AND ABS({now} - seen_at) < {}",
        DEAD_AFTER.as_millis()
    );
    let sql = format!(
        "SELECT COUNT(*) FROM (SELECT 1 FROM saved_xml WHERE EXISTS ({others}) \
         AND node IN ({others}) LIMIT {limit}) AS waiting"
    );
    connection.one(&sql).await
}

#[derive(Debug, Clone)]
pub struct KnownNode {
    pub id: String,
    pub host: String,
    pub inbox: String,
    pub version: String,
    pub seen_at: Option<Timestamp>,
    pub is_alive: bool,
    /// When its current unbroken series of heartbeats began.
    pub alive_since: Option<Timestamp>,
}

pub async fn all(connection: &mut Connection) -> Result<Vec<KnownNode>, DbError> {
    let sql = format!(
        "SELECT node, host, inbox, version, seen_at, \
         ABS({now} - seen_at) < {}, alive_since \
         FROM feedkeeper_nodes ORDER BY host, node",
        DEAD_AFTER.as_millis(),
        now = connection.engine().now()
    );
    let rows = connection.all(&sql).await?.into_iter();
    let nodes = rows.map(|(id, host, inbox, version, seen_at, is_alive, alive_since)| KnownNode {
        id,
        host,
        inbox,
        version,
        seen_at,
        is_alive,
        alive_since,
    });
    Ok(nodes.collect())
}
