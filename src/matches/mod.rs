//! Reads matches, odds, standings and images out of the feed tables. See `docs/matches.md`.
//!
//! Each route is a [`Request`] in `requests/`, which the [`Reader`] runs. What differs by sport is
//! the table in `sports.rs`. Everything whose meaning is not known is passed on raw.

mod error;
mod filter;
mod incident_types;
mod meaning;
pub mod model;
mod pager;
mod params;
mod pool;
mod reader;
pub mod requests;
mod score;
mod scoreboard;
mod shared;
mod spellings;
mod sports;
mod sql;

pub use error::MatchError;
pub use filter::{Filter, Order, Status};
pub use model::{Incident, Match, Odds, Side};
pub use params::{Instant, List};
pub use reader::{Freshness, Reader, Reading, Request};
pub use scoreboard::{DatabaseState, Scoreboard, Scores};
pub use sql::{RecentChanges, status_index};
