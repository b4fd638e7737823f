//! Reads matches out of the feed tables, as documents. See `docs/matches.md`.
//!
//! What we know of the provider's meaning is in `meaning.rs`. Everything else is passed on raw.

mod filter;
mod meaning;
mod model;
mod pool;
mod reader;
mod scoreboard;
mod shared;
mod sql;

pub use filter::{Filter, Order, Status};
pub use model::{Incident, Match, Odds, Side};
pub use reader::{Freshness, MatchError, Reader, Reading};
pub use scoreboard::{DatabaseState, Scoreboard, Scores};
pub use sql::{RecentChanges, status_index};
