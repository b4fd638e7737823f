//! The conditions under which a purge does nothing.
//!
//! The odds purge has more of them, because it judges an outcome by its match. That is wrong
//! whenever the database may lack something that the provider has sent.

use std::sync::Arc;

use jiff::Timestamp;

use super::Purge;
use super::odds::foreign_key;
use crate::app::App;
use crate::db::losses::{self, Lost};
use crate::db::{Connection, DbError, nodes, saved_xml, writer_lock};
use crate::ingest::import;
use crate::ingest::recovery::{self, RecoveryError};
use crate::spool::SpoolError;
use crate::spool::parsed_lock::ParsedLock;
use crate::util::task::blocking;
use crate::util::text::printable;

/// A worker that keeps up leaves fewer files than this waiting.
const BACKLOG: u64 = 20;

#[derive(Debug, thiserror::Error)]
pub enum Hold {
    #[error("the tables or the backup are still being set up")]
    Starting,
    #[error("the feed is paused. Run `feedkeeper resume`")]
    Paused,
    #[error("files are waiting to be loaded")]
    Backlog,
    #[error("a file is set aside. See `feedkeeper status`")]
    SetAside,
    #[error("files are stranded on {0}, which is down. See `feedkeeper status`")]
    Stranded(String),
    #[error("a command such as import or replay is running")]
    Command,
    #[error("the chunked import of {0} is unfinished. If it stopped, run it again")]
    Import(String),
    #[error("the database was restored, and needs a replay. See `feedkeeper status`")]
    Gap,
    #[error("the node on {0} runs an import or a replay, or needs one after a restore")]
    Backfill(String),
    #[error("{0} is missing. See `feedkeeper check`")]
    NoTable(&'static str),
    #[error(
        "{0} was dropped or emptied. Run `feedkeeper backup restore`, or see `feedkeeper check`"
    )]
    LostTable(String),
    #[error("{0} has no column {1}. Run `feedkeeper schema accept {0}.{1}`")]
    NoColumn(&'static str, &'static str),
    #[error("a foreign key of {0} refers to the odds. Drop it, or remove retention.odds_after")]
    ForeignKey(String),
    #[error("the backup schema belongs to another database. See `feedkeeper status`")]
    ForeignBackup,
    #[error(transparent)]
    Database(#[from] DbError),
    #[error(transparent)]
    Folders(#[from] SpoolError),
}

impl From<RecoveryError> for Hold {
    fn from(error: RecoveryError) -> Self {
        match error {
            RecoveryError::Database(error) => error.into(),
            RecoveryError::Spool(error) => error.into(),
        }
    }
}

/// Checks what the database shows, which covers all nodes.
pub async fn check_database(connection: &mut Connection, purge: Purge) -> Result<(), Hold> {
    // A restore from the backup pauses the feed too.
    if writer_lock::peek(connection).await?.paused {
        return Err(Hold::Paused);
    }
    // Before the other queries on `saved_xml`, which a backlog would make slow.
    if nodes::waiting_elsewhere(connection, "", BACKLOG).await? >= BACKLOG {
        return Err(Hold::Backlog);
    }
    if purge == Purge::History {
        return Ok(());
    }
    if saved_xml::has_set_aside(connection).await? {
        return Err(Hold::SetAside);
    }
    if let Some(loss) = losses::active(connection).await?.iter().find(|it| it.kind != Lost::History)
    {
        return Err(Hold::LostTable(printable(&loss.table)));
    }
    if let Some(import) = import::sql::unfinished(connection).await?.first() {
        return Err(Hold::Import(printable(&import.path)));
    }
    let sql = format!(
        "SELECT host, is_backfilling FROM feedkeeper_nodes n WHERE is_backfilling = 1 \
         OR (ABS({} - seen_at) >= {} AND EXISTS (SELECT 1 FROM saved_xml s WHERE s.node = n.node))",
        connection.engine().now(),
        nodes::DEAD_AFTER.as_millis()
    );
    if let Some(node) = connection.query(&sql).await?.first() {
        let host = printable(node.text(0));
        return Err(if node.integer(1) == 1 { Hold::Backfill(host) } else { Hold::Stranded(host) });
    }
    foreign_key::check_own_database(connection).await
}

/// Checks what this node knows before its next heartbeat tells the database.
pub async fn check_node(app: &App, connection: &mut Connection, purge: Purge) -> Result<(), Hold> {
    if purge == Purge::History {
        Ok(())
    } else if app.spool.set_aside.count() > 0 {
        Err(Hold::SetAside)
    } else if recovery::is_behind(app, connection).await? || recovery::gap(app).is_some() {
        Err(Hold::Gap)
    } else if ParsedLock::has_reader(&app.spool) {
        Err(Hold::Command)
    } else {
        Ok(())
    }
}

/// Checks that the files which arrived before `time` are loaded. After an outage, even a single
/// one can hold the match that makes an orphan current.
pub async fn check_inbox(app: &App, time: Timestamp) -> Result<(), Hold> {
    let spool = Arc::clone(&app.spool);
    blocking(move || {
        let mut is_waiting = false;
        spool.for_each_waiting(|file| {
            is_waiting |= file.arrived < time && !spool.set_aside.contains(&file.name);
        })?;
        if is_waiting { Err(Hold::Backlog) } else { Ok(()) }
    })
    .await
}
