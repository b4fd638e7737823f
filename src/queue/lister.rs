//! The task that gives each new file its row. It has a connection of its own, so that it goes on
//! while the worker is busy or paused.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::sync::CancellationToken;

use super::{Entry, Queue, QueueError};
use crate::app::{App, blocking};
use crate::db::nodes::{self, Node};
use crate::db::{Connection, DbError, batches, saved_xml};
use crate::recovery::Checkpoint;
use crate::spool::{Change, InboxFile, Watch};
use crate::text::printable;

/// This many files during one listing is some thousand a second.
const FLOOD: usize = 4;
/// In a flood, a few large commits leave the disk and the processor to the receiver.
const GATHERING: Duration = Duration::from_millis(50);

/// Repeats a write for as long as another writer is in its way.
macro_rules! patiently {
    ($lister:expr, $write:expr) => {{
        let since = Instant::now();
        let outcome = loop {
            match $write.await {
                Err(error @ DbError::Contended(_)) if !$lister.stop.is_cancelled() => {
                    if since.elapsed() > $lister.app.config.database.timeout {
                        $lister.queue.state.lock().obstacle = Some(error);
                    }
                }
                outcome => break outcome,
            }
        };
        $lister.queue.state.lock().obstacle = None;
        outcome
    }};
}

pub struct Lister<'a> {
    pub app: &'a App,
    pub node: &'a Node,
    pub queue: &'a Queue,
    pub checkpoint: &'a Arc<Checkpoint>,
    pub watch: &'a mut Watch,
    pub connection: Connection,
    pub stop: &'a CancellationToken,
}

impl Lister<'_> {
    pub async fn run(&mut self) -> Result<(), QueueError> {
        let period = nodes::HEARTBEAT.min(self.app.config.database.timeout / 3);
        let mut heartbeat = tokio::time::interval_at(Instant::now() + period, period);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                () = self.stop.cancelled() => return Ok(()),
                _ = heartbeat.tick() => self.heartbeat().await?,
                () = self.queue.rescan.notified() => self.rescan().await?,
                change = self.watch.next() => match change {
                    Change::Arrived(files) => {
                        let is_flood = files.len() >= FLOOD;
                        self.list(files).await?;
                        if is_flood {
                            tokio::time::sleep(GATHERING).await;
                        }
                    }
                    Change::Rescanned(files) => self.agree_with(files).await?,
                },
            }
        }
    }

    async fn heartbeat(&mut self) -> Result<(), QueueError> {
        if !self.checkpoint.holds(&mut self.connection).await? {
            return Err(QueueError::OutOfStep);
        }
        patiently!(self, nodes::report_alive(&mut self.connection, self.node))?;
        self.forget_filed_batches().await
    }

    pub async fn rescan(&mut self) -> Result<(), QueueError> {
        let files = self.connection.keep_alive_during(self.watch.rescan()).await?;
        self.agree_with(files).await
    }

    /// The record of a batch may go only once its files' moves would survive a power cut.
    pub async fn forget_filed_batches(&mut self) -> Result<(), QueueError> {
        let filed = std::mem::take(&mut self.queue.state.lock().filed_batches);
        if filed.is_empty() {
            return Ok(());
        }
        let (app, checkpoint) = (self.app.clone(), Arc::clone(self.checkpoint));
        let syncing = blocking(move || {
            let _watched = app.health.pulse();
            checkpoint.sync();
            app.spool.sync_moves()
        });
        self.connection.keep_alive_during(syncing).await?;
        Ok(patiently!(self, batches::forget(&mut self.connection, &self.node.id, &filed))?)
    }

    async fn agree_with(&mut self, scanned: Vec<InboxFile>) -> Result<(), QueueError> {
        let present: HashSet<_> = scanned.iter().map(|file| file.name.as_str()).collect();
        let spool = &self.app.spool;
        // The scan may be older than the queue, so a file that it lacks is looked for again.
        let gone = self.queue.remove_where(|file| {
            !present.contains(file.name.as_str()) && spool.inbox_file(&file.name).is_none()
        });
        for entry in &gone {
            tracing::warn!(file = %printable(&entry.file.name), "a queued file is no longer in the inbox");
        }
        let rows: Vec<_> = gone.iter().map(|entry| entry.row).collect();
        patiently!(self, saved_xml::remove(&mut self.connection, &self.node.id, &rows))?;
        self.list(scanned).await?;

        let before = self.queue.steady_count();
        let listed = saved_xml::count_of_node(&mut self.connection, &self.node.id).await?;
        let is_steady = before == self.queue.steady_count();
        match before {
            Some(waiting) if is_steady && waiting as u64 != listed => Err(QueueError::OutOfStep),
            _ => Ok(()),
        }
    }

    async fn list(&mut self, mut files: Vec<InboxFile>) -> Result<(), QueueError> {
        files.retain(|file| !self.queue.knows(&file.name));
        // Each part is let go once it is listed, so that a long backlog is not in memory twice.
        files.reverse();
        while !files.is_empty() {
            let mut part =
                files.split_off(files.len().saturating_sub(saved_xml::ROWS_PER_STATEMENT));
            part.reverse();
            // In this order: a name is forgotten only after its file has gone.
            let is_new = |file: &&InboxFile| {
                !self.queue.knows(&file.name) && self.app.spool.inbox_file(&file.name).is_some()
            };
            let mut seen = HashSet::new();
            let new: Vec<_> =
                part.iter().filter(is_new).filter(|it| seen.insert(&it.name)).collect();
            if new.is_empty() {
                continue;
            }
            let names: Vec<_> = new.iter().map(|file| file.name.as_str()).collect();
            let rows =
                patiently!(self, saved_xml::add(&mut self.connection, &self.node.id, &names))?;
            let rows: HashMap<_, _> =
                rows.iter().map(|row| (row.file_name.as_str(), row.id)).collect();
            let entry =
                |file: &InboxFile| Some(Entry { row: *rows.get(&*file.name)?, file: file.clone() });
            let entries: Option<Vec<_>> = new.into_iter().map(entry).collect();
            self.queue.add(entries.ok_or(QueueError::OutOfStep)?);
        }
        Ok(())
    }
}
