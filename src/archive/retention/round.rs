//! One pass over `Parsed/`: delete by age, pack, and then delete by size.

use std::time::Duration;

use bytesize::ByteSize;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

use super::Delay;
use super::delete::Deletion;
use super::index::ArchiveIndex;
use super::pack::{is_due, pack};
use super::slice::{run_paced, run_slice};
use crate::app::App;
use crate::spool::Day;

pub struct Round<'a> {
    app: &'a App,
    index: &'a mut ArchiveIndex,
    now: Timestamp,
    packed: usize,
    deleted: u64,
}

impl<'a> Round<'a> {
    pub fn new(app: &'a App, index: &'a mut ArchiveIndex, now: Timestamp) -> Self {
        Self { app, index, now, packed: 0, deleted: 0 }
    }

    pub async fn run(mut self) -> Result<(), Delay> {
        // Even listing yields to the feed.
        run_slice(self.app, |_| Ok(())).await?;
        // A failed step does not stop the next: packing needs no database, and deleting needs
        // no free space.
        let steps = [self.delete_old().await, self.pack_old().await, self.delete_excess().await];
        let (packed, deleted) = (self.packed, self.deleted);
        if packed > 0 || deleted > 0 {
            tracing::info!(packed, deleted, "retention tidied Parsed/");
        }
        steps.into_iter().collect()
    }

    async fn delete_old(&mut self) -> Result<(), Delay> {
        let Some(age) = self.app.config.retention.max_age else { return Ok(()) };
        self.index.refresh(self.app).await?;
        self.delete(Deletion::new(date_ago(self.now, age), u64::MAX)).await.map(drop)
    }

    async fn pack_old(&mut self) -> Result<(), Delay> {
        let Some(age) = self.app.config.retention.compress_after else { return Ok(()) };
        self.index.refresh(self.app).await?;
        let before = date_ago(self.now, age);
        let mut outcome = Ok(());
        for (&day, summary) in &mut self.index.days {
            let Day::On(date) = day else { continue };
            if date < before && is_due(&self.app.spool, day) {
                let packing = run_paced(self.app, move |app, pacer| pack(app, date, pacer));
                // One day that cannot be packed does not hold up the others.
                outcome = outcome.and(packing.await.map(|files| self.packed += files));
                summary.invalidate();
            }
        }
        Ok(outcome?)
    }

    async fn delete_excess(&mut self) -> Result<(), Delay> {
        let Some(limit) = self.app.config.retention.max_size else { return Ok(()) };
        self.index.refresh(self.app).await?;
        let excess = self.index.space().saturating_sub(limit.as_u64());
        let left = self.delete(Deletion::new(date_ago(self.now, Duration::ZERO), excess)).await?;
        if left > 0 {
            tracing::warn!(
                "Parsed/ is {} over retention.max_size, in files that are today's or have to be \
                 kept. Raise the limit, or accept what `feedkeeper schema drift` lists",
                ByteSize(left)
            );
        }
        Ok(())
    }

    /// Returns how many of the wanted bytes could not be freed.
    async fn delete(&mut self, mut deletion: Deletion) -> Result<u64, Delay> {
        let outcome = deletion.run(self.app, self.index).await;
        self.deleted += deletion.deleted;
        outcome.map(|()| deletion.bytes_to_free)
    }
}

/// Every day before this one ended at least `age` ago.
fn date_ago(now: Timestamp, age: Duration) -> Date {
    Offset::UTC.to_datetime(now.checked_sub(age).unwrap_or(Timestamp::MIN)).date()
}
