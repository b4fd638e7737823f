//! One pass over `Parsed/`: delete by age, compress, and then delete by size.

use std::time::Duration;

use bytesize::ByteSize;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

use super::Delay;
use super::compress::compress;
use super::delete::Deletion;
use super::index::{ArchiveIndex, date_of, is_plain, list};
use super::slice::{run_slice, slices};
use crate::app::App;

pub struct Round<'a> {
    app: &'a App,
    index: &'a mut ArchiveIndex,
    now: Timestamp,
    compressed: usize,
    deleted: u64,
}

impl<'a> Round<'a> {
    pub fn new(app: &'a App, index: &'a mut ArchiveIndex, now: Timestamp) -> Self {
        Self { app, index, now, compressed: 0, deleted: 0 }
    }

    pub async fn run(mut self) -> Result<(), Delay> {
        // Even listing yields to the feed.
        run_slice(self.app, |_| Ok(())).await?;
        // A failed step does not stop the next: compressing needs no database, and deleting needs
        // no free space.
        let steps =
            [self.delete_old().await, self.compress_old().await, self.delete_excess().await];
        let (compressed, deleted) = (self.compressed, self.deleted);
        if compressed > 0 || deleted > 0 {
            tracing::info!(compressed, deleted, "retention tidied Parsed/");
        }
        steps.into_iter().collect()
    }

    async fn delete_old(&mut self) -> Result<(), Delay> {
        let Some(age) = self.app.config.retention.max_age else { return Ok(()) };
        self.index.refresh(self.app).await?;
        self.delete(Deletion::new(date_ago(self.now, age), u64::MAX)).await.map(drop)
    }

    async fn compress_old(&mut self) -> Result<(), Delay> {
        let Some(age) = self.app.config.retention.compress_after else { return Ok(()) };
        self.index.refresh(self.app).await?;
        let before = date_ago(self.now, age);
        for (&day, summary) in &mut self.index.days {
            if summary.plain_since.is_none_or(|date| date >= before) {
                continue;
            }
            let mut files = list(self.app, day).await?;
            files.retain(|file| is_plain(file) && date_of(day, file) < before);
            for slice in slices(&files) {
                let (folder, slice) = (self.app.spool.day_folder(day), slice.to_vec());
                let count = run_slice(self.app, move |_| compress(&folder, &slice)).await?;
                self.compressed += count;
                if count > 0 {
                    summary.invalidate();
                }
            }
        }
        Ok(())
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
