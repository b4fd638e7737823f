//! Splits work into slices, and runs each only while there is no backlog and no reader.

use std::time::Instant;

use super::Delay;
use crate::app::App;
use crate::spool::parsed_lock::ParsedLock;
use crate::spool::{ArchivedFile, SpoolError};
use crate::util::task::blocking;

/// A slice takes a fraction of a second, and needs a descriptor for each file that it compresses.
const SLICE_FILES: usize = 128;
const SLICE_BYTES: u64 = 16 << 20;
/// A worker that keeps up leaves fewer files than this waiting.
const BACKLOG: usize = 20;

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

fn yield_to_feed(app: &App) -> Result<ParsedLock, Delay> {
    // A backlog does not count while the disk is nearly full, since that may be its cause.
    let disk = app.spool.disk()?;
    let has_room = disk.free / 2 >= app.config.push.min_free_of(disk.total);
    let mut waiting = 0;
    app.spool
        .for_each_waiting(|file| waiting += usize::from(!app.health.is_set_aside(&file.name)))?;
    if has_room && waiting >= BACKLOG {
        return Err(Delay::Backlog);
    }
    ParsedLock::exclusive(&app.spool)?.ok_or(Delay::Reader)
}
