//! Removes old odds and old history from the database, as far as `[retention]` asks.
//!
//! Invariants:
//! - Rows are searched for without a lock, one range of the primary key at a time. So no other
//!   index is needed.
//! - Rows are deleted in short slices. A slice takes the writer lock, and then checks again that
//!   nothing holds the purge off (`hold.rs`) and that its rows are still due.
//! - No customer's row is changed through a foreign key (`db/foreign_keys.rs`).
//! - In doubt, a row is kept: one without a date has no age.
//! - A round can end at any point, and the next one finds what is left.

mod history;
mod hold;
mod odds;
mod preview;
mod round;
mod scan;
mod summary;
mod task;

use std::time::Duration;

use serde::Serialize;

use crate::config::Config;

pub use odds::PurgedOdds;
pub use preview::{Preview, preview};
pub use summary::{Summary, summaries};
pub use task::run;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Purge {
    Odds,
    History,
}

impl Purge {
    /// The purges that are turned on, each with the age from which it removes rows.
    pub fn configured(config: &Config) -> impl Iterator<Item = (Self, Duration)> + use<> {
        let retention = &config.retention;
        let all = [(Self::Odds, retention.odds_after), (Self::History, retention.history_after)];
        all.into_iter().filter_map(|(purge, age)| Some((purge, age?)))
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Odds => "odds",
            Self::History => "history",
        }
    }
}
