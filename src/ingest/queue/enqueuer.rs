//! The task that gives each new file its row. It has a connection of its own, so that it goes on
//! while the worker is busy or paused.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, MissedTickBehavior, sleep_until};
use tokio_util::sync::CancellationToken;

use super::reconcile::{Page, warn_of_missing};
use super::{Entry, Queue, QueueError, batches};
use crate::app::App;
use crate::db::nodes::{self, Node};
use crate::db::{Connection, DbError, saved_xml};
use crate::ingest::recovery::{self, Checkpoint};
use crate::spool::parsed_lock::ParsedLock;
use crate::spool::{Change, FLOOD_PAUSE, InboxFile, Watch};
use crate::util::task::blocking;

/// About what the worker takes for a small batch. Listing files more often gets none loaded sooner,
/// and at hundreds of pushes a second takes the processor from the worker.
const MIN_INTERVAL: Duration = Duration::from_millis(6);

pub struct Enqueuer<'a> {
    pub app: &'a App,
    pub node: &'a Node,
    pub queue: &'a Queue,
    pub checkpoint: &'a Arc<Checkpoint>,
    pub watch: &'a mut Watch,
    pub connection: Connection,
    pub stop: &'a CancellationToken,
}

impl Enqueuer<'_> {
    pub async fn run(&mut self) -> Result<(), QueueError> {
        let period = nodes::HEARTBEAT.min(self.app.config.database.timeout / 3);
        let mut heartbeat = tokio::time::interval_at(Instant::now() + period, period);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                () = self.stop.cancelled() => return Ok(()),
                _ = heartbeat.tick() => self.heartbeat().await?,
                () = self.queue.room.notified() => self.read_overflow().await?,
                () = self.queue.rescan.notified() => self.rescan().await?,
                change = self.watch.next() => match change {
                    Change::Arrived(files) => {
                        let next = Instant::now() + MIN_INTERVAL;
                        self.enqueue(files).await?;
                        // A few large commits leave the disk and the processor to the receiver.
                        let is_flooded = self.app.spool.flood.is_on();
                        sleep_until(if is_flooded { Instant::now() + FLOOD_PAUSE } else { next }).await;
                    }
                    Change::Rescanned(files) => self.sync_with(files).await?,
                },
            }
        }
    }

    /// Repeats a write for as long as another writer is in its way, and shows a long wait.
    async fn write<T>(
        &mut self,
        write: impl AsyncFnOnce(&mut Connection) -> Result<T, DbError> + Clone,
    ) -> Result<T, DbError> {
        let goes_on = |error: &DbError, waited| {
            if waited > self.app.config.database.timeout {
                self.queue.state.lock().blocked_by = Some(error.clone());
            }
            !self.stop.is_cancelled()
        };
        let outcome = self.connection.retry_on_conflict_while(goes_on, write).await;
        self.queue.state.lock().blocked_by = None;
        outcome
    }

    async fn heartbeat(&mut self) -> Result<(), QueueError> {
        if !self.checkpoint.is_intact(&mut self.connection).await? {
            return Err(QueueError::OutOfSync);
        }
        let node = self.node;
        self.write(async |it| nodes::report_alive(it, node).await).await?;
        let is_backfilling =
            recovery::gap(self.app).is_some() || ParsedLock::has_reader(&self.app.spool);
        self.write(async |it| nodes::report_backfill(it, &node.id, is_backfilling).await).await?;
        self.forget_archived_batches().await
    }

    pub async fn rescan(&mut self) -> Result<(), QueueError> {
        self.watch.known = Arc::clone(&self.queue.known);
        let files = self.watch.rescan().await?;
        self.sync_with(files).await
    }

    /// The record of a batch may go only once its files' moves would survive a power cut.
    pub async fn forget_archived_batches(&mut self) -> Result<(), QueueError> {
        let archived = std::mem::take(&mut self.queue.state.lock().archived_batches);
        if archived.is_empty() {
            return Ok(());
        }
        let (app, checkpoint) = (self.app.clone(), Arc::clone(self.checkpoint));
        let syncing = blocking(move || {
            let _watched = app.health.heartbeat();
            checkpoint.sync();
            app.spool.sync_moves()
        });
        syncing.await?;
        let node = &self.node.id;
        Ok(self.write(async |it| batches::forget(it, node, &archived).await).await?)
    }

    async fn read_overflow(&mut self) -> Result<(), QueueError> {
        let has_room = self.queue.state.lock().has_room();
        if let Some(after) = self.queue.overflow_start().filter(|_| has_room) {
            let (entries, last_row) = self.page_after(after).await?.ok_or(QueueError::OutOfSync)?;
            self.queue.add_page(entries, last_row);
        }
        Ok(())
    }

    /// The files in a page of the overflow, and the page's last id. Rows without a file are removed.
    async fn page_after(&mut self, after: i64) -> Result<Option<(Vec<Entry>, i64)>, QueueError> {
        let node = &self.node.id;
        let page = Page::read(&mut self.connection, &self.app.spool, node, after).await?;
        let Some(Page { found, mut missing, last_row }) = page else { return Ok(None) };
        // The files that are set aside are all in memory.
        missing.retain(|row| !row.is_set_aside);
        let found = found.into_iter().filter(|(_, row)| !row.is_set_aside);
        let rows: Vec<_> = missing.iter().map(|row| row.id).collect();
        self.write(async |it| saved_xml::remove(it, node, &rows).await).await?;
        self.queue.remove_from_overflow(&missing);
        warn_of_missing(missing.first().map(|row| &*row.file_name), missing.len());
        Ok(Some((found.map(|(entry, _)| entry).collect(), last_row)))
    }

    /// Removes the rows of files that someone has taken out of the inbox. A removal that goes
    /// unseen, as on a network share, shows when the file's turn comes.
    async fn remove_gone(&mut self) -> Result<(), QueueError> {
        let (spool, names) = (Arc::clone(&self.app.spool), self.queue.names());
        let missing =
            move || names.into_iter().filter(|it| spool.inbox_file(it).is_none()).collect();
        let (gone, has_skipped) = self.queue.remove_gone(blocking(missing).await);
        // The worker may give that file back unread, as in a pause. So the next scan looks again.
        self.watch.saw_removal |= has_skipped;
        warn_of_missing(gone.first().map(|entry| &*entry.file.name), gone.len());
        let (node, rows) = (&self.node.id, Vec::from_iter(gone.iter().map(|entry| entry.row)));
        self.write(async |it| saved_xml::remove(it, node, &rows).await).await?;
        let mut position = self.queue.overflow_start();
        while let Some(after) = position {
            position = self.page_after(after).await?.map(|(_, last_row)| last_row);
        }
        Ok(())
    }

    async fn sync_with(&mut self, scanned: Vec<InboxFile>) -> Result<(), QueueError> {
        if std::mem::take(&mut self.watch.saw_removal) {
            self.remove_gone().await?;
        }
        self.enqueue(scanned).await?;

        let before = self.queue.steady_count();
        let listed = saved_xml::count_of_node(&mut self.connection, &self.node.id).await?;
        let is_steady = before == self.queue.steady_count();
        match before {
            Some(waiting) if is_steady && waiting as u64 != listed => Err(QueueError::OutOfSync),
            _ => Ok(()),
        }
    }

    async fn enqueue(&mut self, files: Vec<InboxFile>) -> Result<(), QueueError> {
        for part in files.chunks(saved_xml::ROWS_PER_STATEMENT) {
            // In this order: a name is forgotten only after its file has gone.
            let is_new = |file: &&InboxFile| {
                !self.queue.known.contains(&file.name)
                    && self.app.spool.inbox_file(&file.name).is_some()
            };
            let mut seen = HashSet::new();
            let new = part.iter().filter(is_new).filter(|it| seen.insert(&it.name));
            let mut new: Vec<_> = new.cloned().collect();
            if new.is_empty() {
                continue;
            }
            self.fix_arrivals(&mut new).await?;
            let node = &self.node.id;
            let listed = new.iter().map(|it| (&*it.name, it.needs_arrival().then_some(it.arrived)));
            let listed: Vec<_> = listed.collect();
            let rows = self.write(async |it| saved_xml::add(it, node, &listed).await).await?;
            let rows: HashMap<_, _> =
                rows.iter().map(|row| (row.file_name.as_str(), row.id)).collect();
            let entry = |file: InboxFile| Some(Entry { row: *rows.get(&*file.name)?, file });
            let entries: Option<Vec<_>> = new.into_iter().map(entry).collect();
            self.queue.add(entries.ok_or(QueueError::OutOfSync)?);
            // Listing a long backlog must not starve the worker.
            self.read_overflow().await?;
        }
        Ok(())
    }

    /// A file that the kit had listed keeps its place at the takeover, however late it turns up.
    async fn fix_arrivals(&mut self, files: &mut [InboxFile]) -> Result<(), DbError> {
        let names: Vec<_> = files.iter().map(|file| file.name.as_str()).collect();
        let of_kit = self.write(async |it| saved_xml::remove_of_kit(it, &names).await).await?;
        let of_kit: HashMap<_, _> = of_kit.iter().map(|it| (&it.file_name, it.arrival)).collect();
        for file in files {
            self.queue.take(file, of_kit.get(&file.name).copied().flatten());
        }
        Ok(())
    }
}
