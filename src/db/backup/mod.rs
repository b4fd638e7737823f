//! A second set of tables that triggers keep equal to the feed tables, and their history.
//!
//! - Once a table has our triggers, each change is recorded by exactly one of them, even while
//!   they are being replaced (`triggers`).
//! - No lock is held across DDL. What is to be built is agreed on in a row, and every step can be
//!   repeated, so any process can finish what another began (`follow`).
//! - Whenever a table's triggers are built, its rows are gone through again, to cover what
//!   happened before (`copy`).
//! - Nothing here drops a backup table or column, or narrows one. Only `repair` deletes from the
//!   backup, and only `prune` from history.

mod compare;
mod copy;
mod follow;
mod grants;
pub mod history;
mod mirror;
mod problems;
pub mod restore;
mod state;
mod summary;
mod survey;
mod tables;
mod triggers;
mod types;

pub use compare::{Differences, Span};
pub use copy::{copy_next, is_copy_due, mend};
pub use follow::{follow, follow_and_survey};
pub use mirror::Mirror;
pub use problems::problems;
pub use summary::{Summary, summary};
pub use survey::Survey;
pub(super) use triggers::BACKUP_ONLY;
