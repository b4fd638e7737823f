//! What the worker does between batches: reporting on files and rows, and sweeping.

use std::time::{Duration, Instant};

use super::{Worker, source_set_aside};
use crate::app::App;
use crate::db::{DbError, saved_xml};
use crate::health::Part;
use crate::spool::FailingRecord;
use crate::store::frozen::{self, FrozenRow};

/// While files are being set aside one after the other.
const REPORT_INTERVAL: Duration = Duration::from_secs(1);
const REVIEW_INTERVAL: Duration = Duration::from_secs(5);

impl Worker<'_> {
    /// Each step is tried again soon, so only a lost connection is passed on.
    pub(super) async fn upkeep(&mut self) -> Result<(), DbError> {
        let steps = async {
            if self.next_report_in().is_zero() {
                self.report_set_aside().await?;
            }
            if Instant::now() >= self.review_at {
                let reported = self.report_frozen_rows().await;
                self.review_at = Instant::now() + REVIEW_INTERVAL;
                reported?;
            }
            if self.queue.waiting() == 0 {
                self.sweep
                    .step_if_due(&mut self.loader.connection, &self.loader.context.catalog)
                    .await?;
            }
            Ok::<_, DbError>(())
        };
        match steps.await {
            Err(error) if error.ends_connection() => return Err(error),
            Err(DbError::Conflict(_)) | Ok(()) => {}
            Err(error) => tracing::warn!("cannot tidy up between batches: {error}"),
        }
        Ok(())
    }

    pub(super) fn next_upkeep_in(&self) -> Duration {
        let next = self.review_at.min(self.sweep.due());
        self.next_report_in().min(next.saturating_duration_since(Instant::now()))
    }

    fn next_report_in(&self) -> Duration {
        match self.app.spool.set_aside.has_changed() {
            true => self
                .reported_at
                .map_or(Duration::ZERO, |at| REPORT_INTERVAL.saturating_sub(at.elapsed())),
            false => Duration::MAX,
        }
    }

    async fn report_set_aside(&mut self) -> Result<(), DbError> {
        let (App { spool, health, .. }, node) = (self.app, &self.queue.node);
        for (row, file) in spool.set_aside.to_search() {
            let source = source_set_aside(self.app, 0, &file);
            let record = self.loader.failing_record(&source).await.unwrap_or_else(|error| {
                tracing::debug!("the failing record was not found: {error}");
                None
            });
            spool.set_aside.searched(row, record.map_or(FailingRecord::Unknown, FailingRecord::At));
        }
        let rows = spool.set_aside.unmarked();
        let marked = saved_xml::set_aside(&mut self.loader.connection, node, &rows).await;
        let marked = marked.map(|()| spool.set_aside.marked(&rows));
        match spool.set_aside.summary() {
            Some(summary) => health.fail(Part::SetAside, summary),
            None => health.recover(Part::SetAside),
        }
        self.reported_at = Some(Instant::now());
        marked
    }

    async fn report_frozen_rows(&mut self) -> Result<(), DbError> {
        let rows =
            frozen::review(&mut self.loader.connection, &self.loader.context.catalog).await?;
        let Some(FrozenRow { table, id, n }) = rows.first() else {
            self.app.health.recover(Part::FrozenRows);
            return Ok(());
        };
        let others = if rows.len() > 1 { ", as do others in feedkeeper_frozen_rows" } else { "" };
        let message = format!(
            "{table} {id} has n = {n}, and so keeps refusing records with a later ut{others}. If \
             that n is wrong, run UPDATE `{table}` SET n = 0 WHERE id = {id}, and then `feedkeeper \
             replay --from TIME` with a time after the wrong record arrived"
        );
        self.app.health.fail(Part::FrozenRows, message);
        Ok(())
    }
}
