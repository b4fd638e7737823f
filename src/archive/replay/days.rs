//! Lists the days of a replay in turn. Listing a pack means reading all of it, so the next day is
//! listed while the present one is replayed.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::task::JoinHandle;

use super::{Replay, ReplayError};
use crate::ingest::import::Tally;
use crate::ingest::loader::LoadError;
use crate::spool::period::Period;
use crate::spool::{ArchivedFile, Day, DayListing, Spool, SpoolError, until_stopped};
use crate::util::task::{blocking, joined};

/// For the progress bar: a pack of pushes holds about so many times its own size.
const USUAL_COMPRESSION: u64 = 12;

pub(super) struct Days<'a> {
    replay: &'a Replay,
    spool: Arc<Spool>,
    /// Each with the bytes that the progress bar expects of it.
    left: VecDeque<(Day, u64)>,
    ahead: Option<JoinHandle<Result<DayListing, SpoolError>>>,
}

impl<'a> Days<'a> {
    /// The caller holds the lock on `Parsed/`. Sets the length of the progress bar.
    pub async fn start(replay: &'a Replay, spool: &Arc<Spool>) -> Result<Self, SpoolError> {
        let (period, is_shown) = (replay.period, !replay.progress.is_hidden());
        let (own, stop) = (Arc::clone(spool), replay.stop.clone());
        let left: VecDeque<_> = blocking(move || {
            let days = own.archived_days()?.into_iter().filter(|day| period.touches(*day));
            let with_bytes = |day| match is_shown && !stop.is_cancelled() {
                true => Ok((day, expected_bytes(&own, day, period)?)),
                false => Ok((day, 0)),
            };
            days.map(with_bytes).collect::<Result<_, SpoolError>>()
        })
        .await?;
        replay.progress.set_length(left.iter().map(|(_, bytes)| bytes).sum());
        replay.progress.reset_eta();
        let mut days = Self { replay, spool: Arc::clone(spool), left, ahead: None };
        days.list_ahead();
        Ok(days)
    }

    /// The next day's files of the period. A damaged pack and a stop go into the tally.
    pub async fn next(&mut self, tally: &mut Tally) -> Result<Option<DayListing>, ReplayError> {
        let Some(((day, expected), ahead)) = self.left.pop_front().zip(self.ahead.take()) else {
            return Ok(None);
        };
        let Replay { period, progress, stop, .. } = self.replay;
        progress.set_message(match day {
            Day::Undated => String::new(),
            Day::On(date) => date.to_string(),
        });
        let mut listing = joined(ahead).await?;
        if stop.is_cancelled() {
            tally.interrupted = true;
            return Ok(None);
        }
        self.list_ahead();
        if let Some((error, pack)) = listing.pack_error.take().zip(self.spool.pack_path(day)) {
            let label = pack.display().to_string();
            tally.record_failure(&label, LoadError::from_reading(&pack, error))?;
        }
        listing.files.retain(|file| period.holds(day, file.arrived));
        progress.inc_length(listing.files.iter().map(|file| file.size).sum());
        progress.dec_length(expected);
        Ok(Some(listing))
    }

    fn list_ahead(&mut self) {
        let (spool, stop) = (Arc::clone(&self.spool), self.replay.stop.clone());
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
