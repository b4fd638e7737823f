//! A second set of tables that triggers keep equal to the feed tables, and their history.
//!
//! Invariants:
//! - Once a table has our triggers, exactly one of them records each change, even while they are
//!   being replaced (`sql/triggers.rs`).
//! - No lock is held across DDL. A row records what is to be built, and every step can be repeated,
//!   so any process can finish what another began (`sql/reconcile.rs`).
//! - Whenever a table's triggers are built, its rows are compared again, to cover the writes that
//!   came before (`sql/copy.rs`).
//! - Only one feed database writes to a backup schema (`sql/owner.rs`).
//! - No backup table or column is ever dropped or narrowed. Apart from the triggers, only `repair`
//!   deletes from the backup, and only `prune` and `retention.history_after` from history.
//!
//! `copier` is the daemon's task. `claim`, `history`, `prune`, `repair`, `restore` and `verify` are
//! the commands.

mod claim;
mod copier;
mod error;
mod history;
pub mod prune;
mod pruned;
pub mod repair;
pub mod restore;
mod select;
mod sql;
pub mod verify;

use crate::db::{Connection, DbError};

pub use claim::{claim, other_owner};
pub use copier::run;
pub use error::BackupError;
pub use history::{Change, History, history, parse_time};
pub use pruned::pruned_since;
pub use sql::history::Moment;
pub use sql::{
    ActiveBackup, BackupLayout, Summary, apply_settings, is_ours, problems, reconcile, summary,
};
pub use sql::{BackedUpTable, Expiry, IdRange, foreign};

/// Runs one transaction of a long command, retrying conflicts. Then lets the live feed write.
async fn run_step<T>(
    connection: &mut Connection,
    work: impl AsyncFnOnce(&mut Connection) -> Result<T, DbError> + Clone,
) -> Result<T, DbError> {
    let outcome = connection.retry_on_conflict(work).await;
    connection.yield_to_writers().await;
    outcome
}
