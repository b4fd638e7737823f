//! Takes a retired node out of the status and the alerts.

use crate::changes;
use crate::db::nodes::{self, KnownNode};
use crate::db::{Connection, Database, DbError, saved_xml};
use crate::util::text::printable;

#[derive(Debug, thiserror::Error)]
pub enum NodeError {
    #[error("no node has the id {}. `feedkeeper status` lists them", printable(.0))]
    Unknown(String),
    #[error(
        "node {} is alive. Stop its daemon, wait {}, and try again",
        printable(.0),
        humantime::format_duration(nodes::DEAD_AFTER)
    )]
    Alive(String),
    #[error(transparent)]
    Database(#[from] DbError),
}

pub struct Retired {
    pub node: KnownNode,
    /// Files that waited in its inbox when it was last alive.
    pub waiting: u64,
}

pub async fn find_retired(database: &Database, id: &str) -> Result<Retired, NodeError> {
    let mut connection = database.connect().await?;
    let node = nodes::all(&mut connection).await?.into_iter().find(|node| node.id == id);
    let node = node.ok_or_else(|| NodeError::Unknown(id.into()))?;
    if node.is_alive {
        return Err(NodeError::Alive(node.id));
    }
    let waiting = saved_xml::count_of_node(&mut connection, id).await?;
    let set_aside = saved_xml::count_of_node(&mut connection, &saved_xml::aside_of(id)).await?;
    Ok(Retired { node, waiting: waiting + set_aside })
}

pub async fn forget(database: &Database, id: &str) -> Result<(), NodeError> {
    // It may have come back while the operator was being asked.
    find_retired(database, id).await?;
    let mut connection = database.connect().await?;
    let forget = async |connection: &mut Connection| {
        changes::settings::declare(connection, id, None).await?;
        nodes::forget(connection, id).await
    };
    Ok(connection.retry_on_conflict(forget).await?)
}
