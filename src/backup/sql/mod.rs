//! The backup's SQL: its tables, triggers and stored state. The invariants are in the parent
//! module.

mod active;
mod compare;
mod copy;
mod ddl;
mod definers;
pub mod definitions;
mod expiry;
pub mod history;
mod history_table;
mod layout;
pub mod losses;
mod mute;
mod owner;
mod plan;
mod problems;
mod reconcile;
pub mod redefine;
pub mod restore;
mod source;
mod state;
mod summary;
mod table;
mod triggers;
mod types;
pub mod undo;

pub use active::ActiveBackup;
pub use compare::{Differences, IdRange, Key};
pub use copy::{Copied, copy_next, is_copy_due, repair_range};
pub use definers::{broken_triggers, is_ours};
pub use expiry::Expiry;
pub use history_table::HistoryTable;
pub use layout::BackupLayout;
pub use owner::{ForeignBackup, claim, foreign};
pub use problems::problems;
pub use reconcile::{apply_settings, reconcile};
pub use source::{SOURCE_COLUMN, Source, mark_as_feed};
pub use state::is_restore_in_progress;
pub use summary::{Summary, summary};
pub use table::BackedUpTable;
