//! Splits work into slices, and runs each only while there is no backlog and no reader.

use std::cell::Cell;
use std::io;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::Delay;
use crate::app::App;
use crate::db::throttle::Throttle;
use crate::health::Part;
use crate::spool::parsed_lock::ParsedLock;
use crate::spool::{ArchivedFile, SpoolError, until_stopped};
use crate::util::periodic::Periodic;
use crate::util::task::blocking;

/// A slice takes a fraction of a second.
pub const SLICE_FILES: usize = 128;
const SLICE_BYTES: u64 = 16 << 20;
const SLICE_TIME: Duration = Duration::from_millis(200);
/// Counting a long backlog is work too, so it is not done more often than this for long.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub fn slices(mut files: &[ArchivedFile]) -> impl Iterator<Item = &[ArchivedFile]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fits = |file: &&ArchivedFile| {
            bytes += file.size;
            bytes <= SLICE_BYTES
        };
        let count = files.iter().take(SLICE_FILES).take_while(fits).count();
        files.split_off(..count.max(1))
    })
}

/// Runs `work` with an exclusive lock on `Parsed/`, and then sleeps for as long as it took.
pub async fn run_slice<T: Send + 'static>(
    app: &App,
    work: impl FnOnce(&App) -> Result<T, SpoolError> + Send + 'static,
) -> Result<T, Delay> {
    let (app, started) = (app.clone(), Instant::now());
    let done =
        blocking(move || yield_to_feed(&app).and_then(|_parsed_lock| Ok(work(&app)?))).await?;
    tokio::time::sleep(started.elapsed()).await;
    Ok(done)
}

/// Cuts work on a whole pack into slices. It waits in place for the feed and for readers, because
/// on a busy node a day that was begun again each time might never be finished.
pub struct Pacer {
    app: App,
    stop: CancellationToken,
    slice_began: Cell<Instant>,
}

/// Runs `work` on a thread. Dropping the future makes its [`Pacer`] fail.
pub async fn run_paced<T: Send + 'static>(
    app: &App,
    work: impl FnOnce(&App, &Pacer) -> T + Send + 'static,
) -> T {
    let stop = CancellationToken::new();
    let pacer = Pacer { app: app.clone(), stop: stop.clone(), slice_began: Instant::now().into() };
    let _stop_on_drop = stop.drop_guard();
    blocking(move || work(&pacer.app, &pacer)).await
}

impl Pacer {
    /// For work that only reads `Parsed/`, and so holds no lock.
    pub fn pace(&self) -> io::Result<()> {
        until_stopped(&self.stop)()?;
        if self.slice_began.get().elapsed() >= SLICE_TIME {
            self.next_slice()?;
        }
        Ok(())
    }

    /// Sleeps for as long as the last slice took, and then until `Parsed/` may be changed.
    pub fn next_slice(&self) -> io::Result<ParsedLock> {
        std::thread::sleep(self.slice_began.get().elapsed());
        let mut periodic = Periodic::new("retention", LONGEST_WAIT);
        loop {
            until_stopped(&self.stop)()?;
            match yield_to_feed(&self.app) {
                Ok(parsed_lock) => {
                    self.slice_began.set(Instant::now());
                    return Ok(parsed_lock);
                }
                Err(delay) => std::thread::sleep(periodic.pause_after(&delay)),
            }
        }
    }
}

fn yield_to_feed(app: &App) -> Result<ParsedLock, Delay> {
    // Files that wait for room, in the inbox or in `Parsed/`, wait for retention.
    let disk = app.spool.disk()?;
    let has_room = disk.free / 2 >= app.config.push.min_free_of(disk.total);
    if has_room && app.health.problem(Part::Archiving).is_none() {
        let mut waiting = 0;
        app.spool.for_each_waiting(|file| {
            waiting += u64::from(!app.spool.set_aside.contains(&file.name))
        })?;
        Throttle::verdict(waiting, false).map_or(Ok(()), Err)?;
    }
    ParsedLock::exclusive(&app.spool)?.ok_or(Delay::Reader)
}
