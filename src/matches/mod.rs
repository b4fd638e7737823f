//! Reads matches out of the feed tables.

mod scoreboard;
mod sql;

pub use scoreboard::{DatabaseState, Scoreboard, Scores};
pub use sql::Match;
