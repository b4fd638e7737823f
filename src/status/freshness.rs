//! The part of the status that tells a site whether to trust its scores and odds.

use jiff::Timestamp;
use serde::Serialize;

use super::Status;
use crate::health::Part;
use crate::util::wording::age;

/// It goes to the public, so it holds no paths or messages.
#[derive(Debug, Clone, Serialize)]
pub struct Freshness {
    /// To any node. `None` before the first push.
    pub last_push_at: Option<Timestamp>,
    pub last_push_age_seconds: Option<u64>,
    /// On all live nodes.
    pub backlog_files: u64,
    /// Of this node's oldest waiting file.
    pub backlog_age_seconds: u64,
    pub set_aside_files: u64,
    pub paused: bool,
    /// This node cannot load, though it is not paused.
    pub stalled: bool,
}

impl Freshness {
    pub fn of(status: &Status) -> Self {
        let elsewhere = status.nodes.iter().filter(|node| !node.local).map(|node| node.set_aside);
        Self {
            last_push_at: status.feed.last_push_at,
            last_push_age_seconds: status.feed.last_push_at.map(|at| age(at, status.at).as_secs()),
            backlog_files: status.waiting_files(),
            backlog_age_seconds: status.backlog.age_seconds,
            set_aside_files: status.backlog.set_aside + elsewhere.sum::<u64>(),
            paused: status.paused == Some(true),
            stalled: !status.database.reachable
                || status.problems.iter().any(|problem| problem.part == Part::Loading),
        }
    }
}
