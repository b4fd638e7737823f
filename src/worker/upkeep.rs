//! What the worker does between batches: retrying the files set aside, reporting, and purging.

use std::time::{Duration, Instant};

use super::{WorkError, Worker, source_set_aside};
use crate::db::{Connection, DbError, saved_xml};
use crate::health::Part;
use crate::ingest::loader::{Job, LoadError};
use crate::store::frozen::{self, FrozenRow};

/// While files are being set aside one after the other.
const REPORT_INTERVAL: Duration = Duration::from_secs(1);
const REVIEW_INTERVAL: Duration = Duration::from_secs(5);

impl Worker<'_> {
    /// Tries the next file that is set aside, if one is due.
    pub(super) async fn retry_set_aside(&mut self) -> Result<(), WorkError> {
        let Some((row, begins_round)) = self.set_aside.next_due() else { return Ok(()) };
        if begins_round {
            self.loader.reconnect().await;
        }
        let Some(entry) = self.queue.claim_set_aside(row) else {
            self.set_aside.sync_with(&self.queue.set_aside(), &self.app.health);
            return Ok(());
        };
        let (job, started) =
            (Job::Streamed(source_set_aside(self.app, &entry.file)), Instant::now());
        let entries = std::slice::from_ref(&entry);
        let outcome = self.attempt(&job, entries, self.options_for(true)).await;
        self.queue.unclaim();
        if let Err(WorkError::Write(error)) = &outcome
            && !matches!(error, LoadError::CatalogChanged)
        {
            self.note_lock(error);
            self.set_aside.failed(&entry, error.cause(), &self.app.health);
            if error.ends_connection() {
                self.set_aside.searched(row, None);
            }
        }
        self.set_aside.attempted(row, started.elapsed());
        match outcome {
            Err(WorkError::Load(LoadError::Paused)) => self.wait_for_resume().await,
            Err(WorkError::Write(error)) if !error.ends_connection() => Ok(()),
            Err(error) if error.is_conflict() => Ok(()),
            Err(WorkError::Load(LoadError::CatalogChanged)) => Ok(()),
            outcome => outcome,
        }
    }

    /// Each step is tried again soon, so only a lost connection is passed on.
    pub(super) async fn upkeep(&mut self) -> Result<(), DbError> {
        let steps = async {
            if self.set_aside.count() != self.queue.set_aside_count() {
                self.set_aside.sync_with(&self.queue.set_aside(), &self.app.health);
            }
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
        match self.set_aside.has_changed() || !self.unmarked.is_empty() {
            true => REPORT_INTERVAL.saturating_sub(self.reported_at.elapsed()),
            false => Duration::MAX,
        }
    }

    async fn report_set_aside(&mut self) -> Result<(), DbError> {
        for row in self.set_aside.to_search() {
            let Some(entry) = self.queue.set_aside_entry(row) else { continue };
            let options = self.options_for(true);
            let source = source_set_aside(self.app, &entry.file);
            let record =
                self.loader.failing_record(&source, options).await.unwrap_or_else(|error| {
                    tracing::debug!("the failing record was not found: {error}");
                    None
                });
            self.set_aside.searched(row, record);
        }
        self.set_aside.report(&self.app.health);
        self.reported_at = Instant::now();
        self.commit_set_aside().await
    }

    pub(super) async fn commit_set_aside(&mut self) -> Result<(), DbError> {
        if !self.unmarked.is_empty() {
            let (node, rows) = (&self.queue.node, &self.unmarked);
            let mark = async |it: &mut Connection| mark_set_aside(it, node, rows).await;
            self.loader.connection.with_writer_lock(mark).await?;
            self.unmarked.clear();
        }
        Ok(())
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

/// Within a transaction that holds the writer lock.
pub(super) async fn mark_set_aside(
    connection: &mut Connection,
    node: &str,
    rows: &[i64],
) -> Result<(), DbError> {
    for rows in rows.chunks(saved_xml::ROWS_PER_STATEMENT) {
        saved_xml::set_aside(connection, node, rows).await?;
    }
    Ok(())
}
