//! Decides when the scoreboard may query the database. Loading the feed always comes first.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::sql::{self, Match};
use crate::app::App;
use crate::db::DbError;
use crate::util::cache::{Limits, SharedCache};

/// More waiting files than this are a backlog, and not just a short burst.
const BACKLOG_FILES: u64 = 100;
/// A page waits no longer for its scoreboard, whatever `database.timeout` allows.
const READ_TIMEOUT: Duration = Duration::from_secs(4);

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
        self.waiting_files > BACKLOG_FILES && !self.paused
    }
}

/// All open consoles share one result.
pub struct Scoreboard(SharedCache<Scores>);

impl Default for Scoreboard {
    fn default() -> Self {
        Self(SharedCache::new(Limits::CONSOLE))
    }
}

impl Scoreboard {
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
            self.0.last().await.unwrap_or_else(|| {
                unavailable("the backlog is loaded first. The scores follow by themselves")
            })
        } else {
            self.0.get(read(app)).await
        }
    }
}

async fn read(app: &App) -> Scores {
    let at = Timestamp::now();
    let now = app.config.feed.time_zone.to_datetime(at);
    let matches = async { sql::matches(&mut app.database.connect().await?, now).await };
    let too_slow = || {
        let why = "the scoreboard's query took too long. Check the server's load, and that \
                   event.startdate has an index";
        Err(DbError::Unusable(why.into()))
    };
    Scores {
        at,
        matches: tokio::time::timeout(READ_TIMEOUT, matches).await.unwrap_or_else(|_| too_slow()),
    }
}
