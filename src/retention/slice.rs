//! Cuts work into slices, and runs each only while nothing else has a better claim.

use std::time::Instant;

use super::{Delay, Hold};
use crate::app::{App, blocking};
use crate::spool::{ArchivedFile, SpoolError};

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

/// Does `work` with `Parsed/` to itself, and then rests for as long as it took.
pub async fn in_turn<T: Send + 'static>(
    app: &App,
    work: impl FnOnce(&App) -> Result<T, SpoolError> + Send + 'static,
) -> Result<T, Delay> {
    let (app, started) = (app.clone(), Instant::now());
    let done = blocking(move || give_way(&app).and_then(|_hold| Ok(work(&app)?))).await?;
    tokio::time::sleep(started.elapsed()).await;
    Ok(done)
}

fn give_way(app: &App) -> Result<Hold, Delay> {
    // A full disk may be the very reason for a backlog.
    let disk = app.spool.disk()?;
    let has_room = disk.free / 2 >= app.config.push.min_free_of(disk.total);
    if has_room && app.spool.waiting()?.len() >= BACKLOG {
        return Err(Delay::Backlog);
    }
    Hold::exclusive(&app.spool)
}
