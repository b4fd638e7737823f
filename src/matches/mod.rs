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
pub mod words;

pub use error::MatchError;
pub use filter::{Filter, Order, Status};
pub use incident_types::Class;
pub use meaning::{Betting, can_be_had};
pub use model::{Incident, Match, Side};
pub use params::{Instant, List};
pub use reader::{Freshness, Reader, Reading, Request};
pub use scoreboard::{DatabaseState, Scoreboard, Scores};
pub use sql::{Step, status_index};
