//! Lists the archive's days in turn, for `replay`, `verify` and `schema accept`. Listing a pack
//! means reading all of it, so the next day is listed while the present one is read.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use indicatif::ProgressBar;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::ingest::loader::LoadError;
use crate::spool::period::Period;
use crate::spool::{ArchivedFile, Day, DayListing, Spool, SpoolError, until_stopped};
use crate::util::task::{blocking, joined};

/// For the progress bar: a pack of pushes holds about so many times its own size.
const USUAL_COMPRESSION: u64 = 12;

pub struct Days {
    spool: Arc<Spool>,
    period: Period,
    progress: ProgressBar,
    stop: CancellationToken,
    /// Each with the bytes that the progress bar expects of it.
    left: VecDeque<(Day, u64)>,
    ahead: Option<JoinHandle<Result<DayListing, SpoolError>>>,
}

impl Days {
    /// The caller holds the lock on `Parsed/`. Sets the length of the progress bar, in bytes.
    pub async fn start(
        spool: &Arc<Spool>,
        period: Period,
        progress: &ProgressBar,
        stop: &CancellationToken,
    ) -> Result<Self, SpoolError> {
        let (own, own_stop, is_shown) = (Arc::clone(spool), stop.clone(), !progress.is_hidden());
        let left: VecDeque<_> = blocking(move || {
            let days = own.archived_days()?.into_iter().filter(|day| period.touches(*day));
            let with_bytes = |day| match is_shown && !own_stop.is_cancelled() {
                true => Ok((day, expected_bytes(&own, day, period)?)),
                false => Ok((day, 0)),
            };
            days.map(with_bytes).collect::<Result<_, SpoolError>>()
        })
        .await?;
        progress.set_length(left.iter().map(|(_, bytes)| bytes).sum());
        progress.reset_eta();
        let (spool, progress, stop) = (Arc::clone(spool), progress.clone(), stop.clone());
        let mut days = Self { spool, period, progress, stop, left, ahead: None };
        days.list_ahead();
        Ok(days)
    }

    /// The next day's files of the period. `None` after the last day, or when told to stop.
    pub async fn next(
        &mut self,
        on_damaged_pack: impl FnOnce(&Path, LoadError) -> Result<(), LoadError>,
    ) -> Result<Option<(Day, DayListing)>, LoadError> {
        let Some(((day, expected), ahead)) = self.left.pop_front().zip(self.ahead.take()) else {
            return Ok(None);
        };
        self.progress.set_message(match day {
            Day::Undated => String::new(),
            Day::On(date) => date.to_string(),
        });
        let mut listing = joined(ahead).await?;
        if self.stop.is_cancelled() {
            return Ok(None);
        }
        self.list_ahead();
        if let Some((error, pack)) = listing.pack_error.take().zip(self.spool.pack_path(day)) {
            on_damaged_pack(&pack, LoadError::from_reading(&pack, error))?;
        }
        listing.files.retain(|file| self.period.holds(day, file.arrived));
        self.progress.inc_length(listing.files.iter().map(|file| file.size).sum());
        self.progress.dec_length(expected);
        Ok(Some((day, listing)))
    }

    fn list_ahead(&mut self) {
        let (spool, stop) = (Arc::clone(&self.spool), self.stop.clone());
        self.ahead = self.left.front().map(|&(day, _)| {
            tokio::task::spawn_blocking(move || spool.archived(day, &until_stopped(&stop)))
        });
    }
}

fn expected_bytes(spool: &Spool, day: Day, period: Period) -> Result<u64, SpoolError> {
    let is_wanted = |file: &ArchivedFile| period.holds(day, file.arrived);
    let loose: u64 = spool.loose_files(day)?.into_iter().filter(is_wanted).map(|it| it.size).sum();
    Ok(loose + spool.pack_fingerprint(day).map_or(0, |pack| pack.size * USUAL_COMPRESSION))
}
