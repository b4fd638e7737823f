//! Chooses the scoreboard's matches, and when it may read them. Loading the feed always comes first.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;
use jiff::{SignedDuration, Timestamp};

use super::pool::Pool;
use super::sql::{self, Listed, Snapshot};
use super::{Filter, Instant, List, Match, Order, Status};
use crate::app::App;
use crate::db::throttle::Throttle;
use crate::db::{Connection, DbError};
use crate::util::cache::{Limits, SharedCache};

/// As many as fit beside the charts.
const MAX_MATCHES: usize = 8;
/// More than are ever played at once.
const MAX_LIVE: usize = 2000;
/// Covers any time zone and almost any match.
const NEAR: SignedDuration = SignedDuration::from_hours(24);
/// The places kept for live matches that are not [`NEAR`], such as a test push. They get no more
/// than that, because a real database has matches that were never marked as finished.
const PLACES_FOR_FAR: usize = 2;
/// Short, because a page waits for its scoreboard.
const QUERY_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Scores {
    pub at: Timestamp,
    pub matches: Result<Vec<Match>, DbError>,
}

/// The part of the status that decides whether a query is worth sending.
#[derive(Clone, Copy)]
pub struct DatabaseState {
    pub reachable: bool,
    pub set_up: bool,
    pub paused: bool,
    pub waiting_files: u64,
}

impl DatabaseState {
    pub fn is_loading_backlog(self) -> bool {
        Throttle::verdict(self.waiting_files, self.paused) == Some(Throttle::Backlog)
    }
}

/// All open consoles share one result.
pub struct Scoreboard {
    scores: SharedCache<Scores>,
    pool: Pool,
}

impl Scoreboard {
    pub fn new(app: &App) -> Self {
        Self { scores: SharedCache::new(Limits::CONSOLE), pool: Pool::new(&app.database, 1) }
    }

    pub async fn scores(&self, app: &App, database: DatabaseState) -> Arc<Scores> {
        let unavailable = |why: &str| {
            Arc::new(Scores { at: Timestamp::now(), matches: Err(DbError::Unusable(why.into())) })
        };
        if !database.reachable {
            unavailable("the database does not answer. The scores are back as soon as it does")
        } else if !database.set_up {
            unavailable(
                "the feed's tables are not there yet. `feedkeeper check` says why, if this lasts",
            )
        } else if database.is_loading_backlog() {
            self.scores.last().await.unwrap_or_else(|| {
                unavailable("the backlog is loaded first. The scores follow by themselves")
            })
        } else {
            self.scores.get(self.read(app)).await
        }
    }

    async fn read(&self, app: &App) -> Scores {
        let (at, config) = (Timestamp::now(), Arc::clone(&app.config));
        let read = async move |connection: &mut Connection| {
            let snapshot = &mut Snapshot::new(connection, &config, None);
            let ids = choose(snapshot, at).await?;
            let mut matches = sql::summaries(snapshot, &ids).await?;
            matches.sort_by_key(|game| (!game.is_live(), game.start, game.id));
            Ok(matches)
        };
        Scores { at, matches: self.pool.read(QUERY_TIMEOUT, read).await }
    }
}

/// Live matches first, then those that start nearest to now, however long ago that was.
async fn choose(snapshot: &mut Snapshot<'_>, at: Timestamp) -> Result<Vec<i64>, DbError> {
    let now = snapshot.zone().to_datetime(at);
    let distance = |game: &Listed| game.time_from(now).map_or(SignedDuration::MAX, |it| it.abs());
    let status = List(vec![Status::InProgress]);
    let filter = Filter { status, order: Order::Desc, ..Filter::default() };
    let live = sql::page(snapshot, &filter, None, MAX_LIVE).await?;
    let (mut near, mut far): (Vec<_>, Vec<_>) = live.iter().partition(|it| distance(it) <= NEAR);
    let filter = Filter { near: Some(Instant(at)), ..Filter::default() };
    let others = sql::page(snapshot, &filter, None, MAX_MATCHES).await?;
    near.sort_by_cached_key(|game| (distance(game), game.id));
    far.sort_by_key(|game| Reverse((&game.ut, game.id)));
    let (kept, rest) = far.split_at(PLACES_FOR_FAR.min(far.len()));
    let in_order = kept.iter().chain(&near).copied().chain(&others).chain(rest.iter().copied());
    let ids: IndexSet<_> = in_order.map(|game| game.id).collect();
    Ok(ids.into_iter().take(MAX_MATCHES).collect())
}
