//! The daemon's task: a round of each purge at the start, and then at intervals.

use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::Purge;
use super::history::{HistoryScan, Progress};
use super::hold::Hold;
use super::odds::OddsScan;
use super::round::Round;
use super::scan::Times;
use crate::app::App;
use crate::db::{Connection, migrations, nodes};
use crate::spool::clock::SteadyClock;
use crate::util::periodic::Periodic;

/// As for the retention of files.
const ROUND_INTERVAL: Duration = Duration::from_mins(15);
/// How long a purge can go on waiting after the cause is gone.
const LONGEST_RETRY: Duration = Duration::from_secs(16);
/// A round reads all odds. On tables so large that this is slow, rounds are this many times as far
/// apart as the reading takes.
const READING_FACTOR: u32 = 20;
/// A clock that is set forward by mistake must not make everything look old.
const FOLLOW_CLOCK_AFTER: Duration = Duration::from_hours(24);

/// Runs until `stop` is cancelled. An interrupted slice is rolled back.
pub async fn run(app: &App, stop: &CancellationToken) {
    let purges = Purge::configured(&app.config).map(|(purge, age)| run_rounds(app, purge, age));
    stop.run_until_cancelled(join_all(purges)).await;
}

async fn run_rounds(app: &App, purge: Purge, age: Duration) {
    let (mut progress, clock) = (Progress::default(), SteadyClock::new(FOLLOW_CLOCK_AFTER));
    let mut periodic = Periodic::new(format!("the {} purge", purge.as_str()), LONGEST_RETRY);
    loop {
        let round = async {
            let mut round = Round::new(app, purge, app.database.connect().await?, &mut periodic);
            let now = clock.now().min(Timestamp::now());
            let reading = run_round(&mut round, now, age, &mut progress).await;
            if let Err(hold) = &reading {
                round.report(hold).await;
            }
            reading
        }
        .await;
        periodic.rest(round.map(|reading| ROUND_INTERVAL.max(reading * READING_FACTOR))).await;
    }
}

/// Returns how long the search for rows took.
async fn run_round(
    round: &mut Round<'_>,
    now: Timestamp,
    age: Duration,
    progress: &mut Progress,
) -> Result<Duration, Hold> {
    if !is_set_up(round.app, &mut round.connection).await? {
        return Err(Hold::Starting);
    }
    round.begin().await?;
    let (config, connection) = (&round.app.config, &mut round.connection);
    let times = Times::read(connection, now, age).await?;
    match round.purge {
        Purge::Odds => {
            let mut scan = OddsScan::start(connection, config, times).await?;
            scan.check(connection).await?;
            round.run(&mut scan).await
        }
        Purge::History => {
            let mut scan = HistoryScan::start(connection, config, times, progress).await?;
            scan.check(connection).await?;
            let reading = round.run(&mut scan).await?;
            *progress = scan.progress;
            Ok(reading)
        }
    }
}

/// The worker registers this node once it has created the tables and the backup's triggers.
async fn is_set_up(app: &App, connection: &mut Connection) -> Result<bool, Hold> {
    let node = app.spool.node_id()?;
    Ok(migrations::pending(connection).await? == 0
        && nodes::all(connection).await?.iter().any(|it| it.id == node && it.is_alive))
}
