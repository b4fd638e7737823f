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
//! - A loss is recorded before anything hides it (`sql/losses.rs`), and a dropped table's saved
//!   definition is kept while the record stands (`sql/definitions.rs`).
//! - No backup table or column is ever dropped or narrowed. Apart from the triggers, only `repair`
//!   deletes from the backup, and only `prune` and `retention.history_after` from history.
//!
//! `copier` is the daemon's task. `claim`, `history`, `prune`, `repair`, `restore`, `undo` and
//! `verify` are the commands.

mod claim;
mod copier;
mod error;
mod history;
mod judge;
mod losses;
pub mod prune;
mod pruned;
pub mod repair;
pub mod restore;
mod select;
mod sql;
pub mod undo;
pub mod verify;

use indicatif::ProgressBar;

use crate::db::{Connection, DbError};
use sql::Differences;

pub use claim::{claim, other_owner};
pub use copier::run;
pub use error::BackupError;
pub use history::{Change, History, history, parse_time, versions};
pub use losses::{Advice, advice_on_history, advice_on_tables, loss_problems};
pub use sql::history::Moment;
pub use sql::losses::lost_tables;
pub use sql::mark_as_feed;
pub use sql::{
    ActiveBackup, BackupLayout, Summary, apply_settings, is_ours, problems, reconcile, summary,
};
pub use sql::{BackedUpTable, Expiry, HistoryTable, IdRange, Key, foreign};

/// Runs one transaction of a long command, retrying conflicts. Then lets the live feed write.
async fn run_step<T>(
    connection: &mut Connection,
    work: impl AsyncFnOnce(&mut Connection) -> Result<T, DbError> + Clone,
) -> Result<T, DbError> {
    let outcome = connection.retry_on_conflict(work).await;
    connection.yield_to_writers().await;
    outcome
}

/// How many rows of each kind [`run_ranges`] met.
#[derive(Default)]
struct Totals {
    only_in_feed: u64,
    only_in_backup: u64,
    changed: u64,
}

/// Runs `step` over a whole table, one range of ids at a time.
async fn run_ranges(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    progress: &ProgressBar,
    step: impl AsyncFn(&mut Connection, IdRange) -> Result<Differences, DbError>,
) -> Result<Totals, DbError> {
    let (mut totals, mut previous) = (Totals::default(), None);
    while let Some(range) = backed_up.next_range(connection, previous).await? {
        let found = run_step(connection, async |it| step(it, range).await).await?;
        totals.only_in_feed += found.only_in_feed.len() as u64;
        totals.only_in_backup += found.only_in_backup.len() as u64;
        totals.changed += found.changed.len() as u64;
        progress.inc(found.rows + found.only_in_backup.len() as u64);
        previous = Some(range);
    }
    Ok(totals)
}
