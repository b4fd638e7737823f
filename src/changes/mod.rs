//! The change log: an entry for each record that changed a row, and for each row that retention
//! removed. See `docs/changes.md`.
//!
//! Invariants:
//! - Entries are written in their rows' transaction, and numbered under the writer lock. So their
//!   order is the order of commits on all nodes, and a rollback leaves no gap.
//! - A cursor holds its stored row's random tag. A restored database reuses numbers, but not tags.
//! - A write to a logged table adds entries or a reset. The log's own purge turns the newest row
//!   that it removes into a reset, so a reader that had seen that row has missed nothing.
//! - A reader checks its cursor and reads its page in one snapshot.
//! - Each daemon has one [`Tail`] that follows the log. Readers have no queues: each has only its
//!   cursor, and falls back on the database when the tail's window has moved past it.

mod append;
mod chunk;
mod cursor;
mod entry;
mod error;
mod matches;
mod parents;
mod purge;
mod read;
mod reader;
pub mod settings;
mod sql;
mod tail;

pub use append::{Appender, Change, LoggedTables, PurgedRow, append_purged, is_logged, reset};
pub use cursor::{After, Cursor};
pub use entry::{Entry, Filter, Op};
pub use error::{Missed, ReadError, Reason, Reset};
pub use purge::run as run_purge;
pub use read::{Limits, Log, Page, all, head};
pub use reader::LogReader;
pub use tail::Tail;
