//! Detects a database that has gone back in time, and remembers what to replay.
//!
//! Each batch has a number. It commits with the batch's rows, and is then recorded in the data
//! folder.
//!
//! - The folder's number is never ahead of a commit. A kill, a power cut or a lost reply can only
//!   leave it behind. So a database that is behind the folder has lost commits.
//! - Each node has its own numbers, and they never go back. So any older dump is behind, however
//!   often one has been restored.
//! - A gap is on disk before the database's number is corrected.
//! - While a gap is open, the database's checkpoint does not pass it. So a dump taken then shows
//!   the gap too.
//!
//! Two losses go undetected. The folder's number is synced only every five seconds, so a power cut
//! just after a dump can hide that much. Files loaded during a restore can be lost if none had been
//! loaded since the dump, because the number then does not go back.

mod assumed;
mod checkpoint;
mod gap;
mod local;
pub mod sql;

use crate::db::DbError;
use crate::spool::SpoolError;

pub use assumed::fix_assumed_arrival;
pub use checkpoint::{Checkpoint, is_behind, wait_for_stable_tables};
pub use gap::{Gap, gap, replayed};

#[derive(Debug, thiserror::Error)]
pub enum RecoveryError {
    #[error(transparent)]
    Database(#[from] DbError),
    #[error(transparent)]
    Spool(#[from] SpoolError),
}
