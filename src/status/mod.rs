//! How the feed is doing: the status, its alerts, the charts' series and the Prometheus metrics.
//!
//! - `snapshot` builds a [`Status`] (`model`) from `folders`, `database`, the daemon's `persisted`
//!   state and the per-minute `rollup`. A [`Monitor`] holds all four.
//! - `alerts` decides which alerts that status raises, and `notify` logs and posts them.
//! - `tasks` has the loops that the daemon runs.

mod alerts;
mod database;
mod failure_log;
mod folders;
mod freshness;
mod last_pause;
mod model;
mod monitor;
pub mod nodes;
mod notify;
mod persisted;
mod prometheus;
mod rollup;
mod snapshot;
mod sql;
mod tasks;
mod timeout;
mod traffic;

pub use crate::config::alert_kinds::{Kind, Severity};
pub use freshness::Freshness;
pub use last_pause::LastPause;
pub use model::{Alert, Disk, Node, State, Status};
pub use monitor::Monitor;
pub use persisted::{PersistedState, is_running};
pub use prometheus::prometheus;
pub use rollup::{Point, Span};
pub use snapshot::{series, snapshot};
pub use tasks::run;
