//! Takes a retired node out of the status and the alerts.

use crate::db::monitoring::{self, KnownNode};
use crate::db::{Database, DbError, nodes, saved_xml};
use crate::text::printable;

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
    let node = monitoring::nodes(&mut connection).await?.into_iter().find(|node| node.id == id);
    let node = node.ok_or_else(|| NodeError::Unknown(id.into()))?;
    if node.is_alive {
        return Err(NodeError::Alive(node.id));
    }
    Ok(Retired { node, waiting: saved_xml::count_of_node(&mut connection, id).await? })
}

pub async fn forget(database: &Database, id: &str) -> Result<(), NodeError> {
    // It may have come back while the operator was being asked.
    find_retired(database, id).await?;
    let mut connection = database.connect().await?;
    loop {
        match nodes::forget(&mut connection, id).await {
            Err(DbError::Contended(_)) => {}
            outcome => return Ok(outcome?),
        }
    }
}
