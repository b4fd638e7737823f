//! One pass over `Parsed/`: delete by age, compress, and then delete by size.

use std::time::Duration;

use bytesize::ByteSize;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

use super::Delay;
use super::compress::compress;
use super::delete::Deletion;
use super::slice::{in_turn, slices};
use super::survey::{Survey, date_of, is_plain, list};
use crate::app::App;

pub struct Round<'a> {
    app: &'a App,
    survey: &'a mut Survey,
    compressed: usize,
    deleted: u64,
}

impl<'a> Round<'a> {
    pub fn new(app: &'a App, survey: &'a mut Survey) -> Self {
        Self { app, survey, compressed: 0, deleted: 0 }
    }

    pub async fn run(mut self) -> Result<(), Delay> {
        // Even listing gives way.
        in_turn(self.app, |_| Ok(())).await?;
        // One step's trouble does not hold up the next: compressing needs no database, and
        // deleting no free space.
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
        self.survey.refresh(self.app).await?;
        self.delete(Deletion::new(date_ago(age), u64::MAX)).await.map(drop)
    }

    async fn compress_old(&mut self) -> Result<(), Delay> {
        let Some(age) = self.app.config.retention.compress_after else { return Ok(()) };
        self.survey.refresh(self.app).await?;
        let before = date_ago(age);
        for (&day, summary) in &mut self.survey.days {
            if summary.plain_since.is_none_or(|date| date >= before) {
                continue;
            }
            let mut files = list(self.app, day).await?;
            files.retain(|file| is_plain(file) && date_of(day, file) < before);
            for slice in slices(&files) {
                let (folder, slice) = (self.app.spool.day_folder(day), slice.to_vec());
                let count = in_turn(self.app, move |_| compress(&folder, &slice)).await?;
                self.compressed += count;
                if count > 0 {
                    summary.doubt();
                }
            }
        }
        Ok(())
    }

    async fn delete_excess(&mut self) -> Result<(), Delay> {
        let Some(limit) = self.app.config.retention.max_size else { return Ok(()) };
        self.survey.refresh(self.app).await?;
        let excess = self.survey.space().saturating_sub(limit.as_u64());
        let left = self.delete(Deletion::new(date_ago(Duration::ZERO), excess)).await?;
        if left > 0 {
            tracing::warn!(
                "Parsed/ is {} over retention.max_size, in files that are today's or have to be \
                 kept. Raise the limit, or accept what `feedkeeper schema drift` lists",
                ByteSize(left)
            );
        }
        Ok(())
    }

    /// Gives the bytes that could not be freed.
    async fn delete(&mut self, mut deletion: Deletion) -> Result<u64, Delay> {
        let outcome = deletion.run(self.app, self.survey).await;
        self.deleted += deletion.deleted;
        outcome.map(|()| deletion.wanted)
    }
}

/// Every day before this one ended at least `age` ago.
fn date_ago(age: Duration) -> Date {
    Offset::UTC.to_datetime(Timestamp::now().checked_sub(age).unwrap_or(Timestamp::MIN)).date()
}
