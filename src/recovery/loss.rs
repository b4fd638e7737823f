//! For whoever must not act between a restore and the moment at which the worker notices it.

use super::RecoveryError;
use super::ledger::{self, Ledger};
use crate::app::App;
use crate::db::{Connection, checkpoint};

/// Whether the database lacks batches for which no gap may be open yet. Ask this before the gap.
pub async fn is_behind(app: &App, connection: &mut Connection) -> Result<bool, RecoveryError> {
    let ledger = Ledger::read(&ledger::path(&app.config)).unwrap_or_default();
    let stored = checkpoint::read(connection, &app.spool.node_id()?).await?;
    Ok(stored.unwrap_or_default().batch < ledger.batch)
}
