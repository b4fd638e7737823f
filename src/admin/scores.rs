//! When the scoreboard may ask the database. Loading the feed always matters more.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::Console;
use crate::app::App;
use crate::db::DbError;
use crate::db::scoreboard::{self, Match};
use crate::ops::status::Status;

/// More waiting files than a moment's burst.
const BACKLOG: u64 = 100;
/// A page does not wait for its scoreboard any longer, whatever `database.timeout` allows.
const PATIENCE: Duration = Duration::from_secs(4);

pub(super) struct Scores {
    pub at: Timestamp,
    pub matches: Result<Vec<Match>, DbError>,
}

pub(super) fn is_yielding(status: &Status) -> bool {
    let waiting = status.nodes.iter().filter(|node| node.alive).map(|node| node.waiting).sum();
    status.backlog.files.max(waiting) > BACKLOG && status.paused != Some(true)
}

pub(super) async fn current(console: &Console, status: &Status) -> Arc<Scores> {
    let without =
        |why: &str| Arc::new(Scores { at: status.at, matches: Err(DbError::Unusable(why.into())) });
    if !status.database.reachable {
        without("the database does not answer. The scores are back as soon as it does")
    } else if !status.database.set_up {
        without("the feed's tables are not there yet. `feedkeeper check` says why, if this lasts")
    } else if is_yielding(status) {
        let last = console.scores.last().await;
        last.unwrap_or_else(|| {
            without("the backlog is loaded first. The scores follow by themselves")
        })
    } else {
        console.scores.get(look_up(&console.app)).await
    }
}

async fn look_up(app: &App) -> Scores {
    let at = Timestamp::now();
    let now = app.config.feed.time_zone.to_datetime(at);
    let matches = async { scoreboard::matches(&mut app.database.connect().await?, now).await };
    let too_slow = || {
        let why = "the scoreboard's query took too long. Check the server's load, and that \
                   event.startdate has an index";
        Err(DbError::Unusable(why.into()))
    };
    Scores {
        at,
        matches: tokio::time::timeout(PATIENCE, matches).await.unwrap_or_else(|_| too_slow()),
    }
}
