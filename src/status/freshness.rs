//! The part of the status that tells a site whether to trust its scores and odds.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Kind, Status};
use crate::health::Part;
use crate::util::test_hooks;
use crate::util::wording::age;

/// A file usually loads within milliseconds, and a large one within a few seconds.
const MAX_WAIT: Duration = Duration::from_secs(10);

// It goes to the public, so it holds no paths or messages.
/// How fresh the feed is.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[schema(as = Feed)]
pub struct Freshness {
    /// Show odds as live only while this is true. It is false before the first push, while loading
    /// is paused or stalled, while a file has waited over ten seconds on any node, and once the
    /// feed has been silent for too long.
    pub fresh: bool,
    /// The last push to any node, or null before the first.
    #[schema(required)]
    pub last_push_at: Option<Timestamp>,
    #[schema(required)]
    pub last_push_age_seconds: Option<u64>,
    /// The files that wait on all live nodes.
    pub backlog_files: u64,
    /// How long this node's oldest file has waited.
    pub backlog_age_seconds: u64,
    /// The files that keep failing while the others load.
    pub set_aside_files: u64,
    /// An operator has paused the loading.
    pub paused: bool,
    /// This node cannot load, though it is not paused.
    pub stalled: bool,
}

impl Freshness {
    pub fn of(status: &Status) -> Self {
        let elsewhere = status.nodes.iter().filter(|node| !node.local);
        let silence = status.feed.last_push_at.map(|at| age(at, status.at).as_secs());
        // The limit can grow during a silence, but only a push ends the alert.
        let is_silent = silence.is_none_or(|it| it > status.feed.silent_after_seconds)
            || status.alerts.iter().any(|alert| alert.kind == Kind::FeedSilent);
        // This node's inbox also shows the files that could not be given a row.
        let own_wait = status.backlog.oldest_complete_at.map(|at| age(at, status.at));
        let mut waits = elsewhere.clone().map(|node| node.longest_wait).chain(own_wait);
        let is_behind = waits.any(|wait| wait > test_hooks::wait(MAX_WAIT));
        let paused = status.paused == Some(true);
        let stalled = !status.database.reachable
            || status.problems.iter().any(|problem| problem.part == Part::Loading);
        Self {
            // Without our tables, nothing is known of a pause or of other nodes.
            fresh: status.database.set_up && !(is_silent || is_behind || paused || stalled),
            last_push_at: status.feed.last_push_at,
            last_push_age_seconds: silence,
            backlog_files: status.waiting_files(),
            backlog_age_seconds: status.backlog.age_seconds,
            set_aside_files: status.backlog.set_aside
                + elsewhere.map(|node| node.set_aside).sum::<u64>(),
            paused,
            stalled,
        }
    }
}
