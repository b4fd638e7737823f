//! Notices a database that has gone back in time, and remembers what to replay.
//!
//! Each batch has a number, which commits with its rows and is afterwards noted in the data folder.
//!
//! - The folder's number is never ahead of a commit. So a kill, a power cut or a lost reply can
//!   only leave it behind, and a database that is behind the folder has lost commits.
//! - Numbers are each node's own and never go back, so any older dump is behind, however often
//!   one has been restored.
//! - A gap is on disk before the database's number is put right.
//! - While a gap is open the database's mark does not pass it, so a dump taken then shows it too.

mod checkpoint;
mod gap;
mod ledger;
mod loss;

pub use checkpoint::{Checkpoint, wait_for_still_tables};
pub use gap::{Gap, gap, replayed};
pub use loss::is_behind;

use crate::db::DbError;
use crate::spool::SpoolError;

#[derive(Debug, thiserror::Error)]
pub enum RecoveryError {
    #[error(transparent)]
    Database(#[from] DbError),
    #[error(transparent)]
    Spool(#[from] SpoolError),
}
