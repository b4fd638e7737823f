//! The conditions under which a purge does nothing.
//!
//! The odds purge has more of them, because it judges an outcome by its match. That is wrong
//! whenever the database may lack something that the provider has sent.

use std::sync::Arc;

use jiff::Timestamp;

use super::Purge;
use crate::app::App;
use crate::db::losses::{self, Lost};
use crate::db::throttle::Throttle;
use crate::db::{Connection, DbError, foreign_keys, nodes, saved_xml};
use crate::ingest::import;
use crate::ingest::recovery::{self, RecoveryError};
use crate::spool::SpoolError;
use crate::spool::parsed_lock::ParsedLock;
use crate::util::periodic::Obstacle;
use crate::util::task::blocking;
use crate::util::text::printable;

#[derive(Debug, thiserror::Error)]
pub enum Hold {
    #[error("the tables or the backup are still being set up")]
    Starting,
    #[error(transparent)]
    Throttle(#[from] Throttle),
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
    #[error("a foreign key of {0} refers to the {name}. Drop it, or remove retention.{name}_after", name = .1.as_str())]
    ForeignKey(String, Purge),
    #[error(
        "the trigger {0} may write to {1}, where a trial delete cannot be rolled back. Convert \
         that table to InnoDB, or grant PROCESS, which makes the trial needless"
    )]
    NoRollback(String, String),
    #[error("the backup schema belongs to another database. See `feedkeeper status`")]
    ForeignBackup,
    #[error(transparent)]
    Database(#[from] DbError),
    #[error(transparent)]
    Folders(#[from] SpoolError),
    #[error(transparent)]
    Recovery(#[from] RecoveryError),
}

impl Obstacle for Hold {
    fn is_stuck(&self) -> bool {
        match self {
            Self::Database(it) | Self::Recovery(RecoveryError::Database(it)) => it.is_stuck(),
            other => matches!(other, Self::Folders(_) | Self::Recovery(_)),
        }
    }
}

/// Checks what the database shows, which covers all nodes.
pub async fn check_database(connection: &mut Connection, purge: Purge) -> Result<(), Hold> {
    // Before the other queries on `saved_xml`, which a backlog would make slow. A restore from the
    // backup pauses the feed too.
    Throttle::read(connection).await?.map_or(Ok(()), Err)?;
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
    if let Some((host, is_backfilling)) = connection.first::<(String, bool)>(&sql).await? {
        let host = printable(&host);
        return Err(if is_backfilling { Hold::Backfill(host) } else { Hold::Stranded(host) });
    }
    Ok(())
}

/// Checks that no visible foreign key refers to `tables`. It can be too slow for each slice.
pub async fn check_foreign_keys(
    connection: &mut Connection,
    purge: Purge,
    tables: &[String],
) -> Result<(), Hold> {
    let child = foreign_keys::child_of(connection, tables).await?;
    child.map_or(Ok(()), |child| Err(Hold::ForeignKey(child, purge)))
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
        if is_waiting { Err(Throttle::Backlog.into()) } else { Ok(()) }
    })
    .await
}
