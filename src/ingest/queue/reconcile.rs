//! Builds the queue from what the folder and the tables hold, after a start or a lost connection.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Entry, Queue, QueueError, batches};
use crate::db::saved_xml::{self, BEFORE_FIRST, Listed, ROWS_PER_STATEMENT};
use crate::db::{Connection, DbError};
use crate::spool::{Fingerprint, InboxFile, Spool, SpoolError};
use crate::util::task::blocking;
use crate::util::text::printable;

/// A file as `feedkeeper_batches` records it. The fingerprint tells it from a later file of that name.
#[derive(Debug, Serialize, Deserialize)]
pub struct Applied(
    String,
    Fingerprint,
    /// When it was taken, if its name has no arrival.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    Option<Timestamp>,
);

impl Applied {
    pub fn new(file: &InboxFile, read: &Fingerprint) -> Self {
        Self(file.name.clone(), read.clone(), file.needs_arrival().then_some(file.arrived))
    }

    /// `None` if the file has left the inbox.
    pub fn unmoved(self, spool: &Spool) -> Option<(InboxFile, Fingerprint)> {
        let Self(name, read, taken) = self;
        let (mut file, found) =
            (spool.inbox_file(&name)?, spool.inbox_path(&name).metadata().ok()?);
        file.arrived = taken.unwrap_or(file.arrived);
        (Fingerprint::of(&found) == read).then_some((file, read))
    }
}

/// Files whose rows are committed, and which are still to be moved.
pub struct AppliedBatch {
    pub number: i64,
    pub files: Vec<(InboxFile, Fingerprint)>,
}

/// Some of a node's rows in `saved_xml`, compared with the inbox.
pub(super) struct Page {
    pub found: Vec<(Entry, Listed)>,
    pub missing: Vec<Listed>,
    pub last_row: i64,
}

impl Page {
    /// `None` if no row comes after the id `after`.
    pub async fn read(
        connection: &mut Connection,
        spool: &Arc<Spool>,
        node: &str,
        after: i64,
    ) -> Result<Option<Self>, DbError> {
        let rows = saved_xml::page(connection, Some(node), after, ROWS_PER_STATEMENT).await?;
        let spool = Arc::clone(spool);
        let comparing = blocking(move || {
            let last_row = rows.last()?.id;
            let (mut found, mut missing) = (Vec::new(), Vec::new());
            for row in rows {
                match spool.inbox_file(&row.file_name) {
                    Some(InboxFile { name, arrived }) => {
                        let file = InboxFile { name, arrived: row.arrival.unwrap_or(arrived) };
                        found.push((Entry { row: row.id, file }, row));
                    }
                    None => missing.push(row),
                }
            }
            Some(Self { found, missing, last_row })
        });
        Ok(comparing.await)
    }
}

/// Drops the rows that have no file. Files that have no row are left to the enqueuer's first scan.
pub async fn reconcile(
    connection: &mut Connection,
    spool: &Arc<Spool>,
    node: &str,
) -> Result<(Queue, Vec<AppliedBatch>), QueueError> {
    spool.ensure_inbox()?;
    adopt_rows_of_kit(connection, spool, node).await?;
    let recorded = batches::of_node(connection, node).await?;

    if !recorded.is_empty() {
        // A killed daemon leaves its moves unsynced, and their record is about to be forgotten.
        let spool = Arc::clone(spool);
        blocking(move || spool.sync_inbox()).await?;
    }

    let numbers: Vec<_> = recorded.iter().map(|(number, _)| *number).collect();
    let own_spool = Arc::clone(spool);
    let searching = blocking(move || {
        let batches = recorded.iter();
        Vec::from_iter(batches.map(|(number, files)| not_yet_archived(&own_spool, *number, files)))
    });
    let applied = searching.await;
    let queue = Queue::new(node.to_owned(), spool);
    for (file, _) in applied.iter().flat_map(|batch| &batch.files) {
        queue.known.insert(&file.name);
    }
    add_rows(connection, spool, &queue).await?;
    // A commit whose reply was lost may have landed meanwhile, and its files would look new.
    if !batches::of_node(connection, node).await?.iter().map(|(number, _)| number).eq(&numbers) {
        return Err(QueueError::OutOfSync);
    }
    Ok((queue, applied))
}

async fn add_rows(
    connection: &mut Connection,
    spool: &Arc<Spool>,
    queue: &Queue,
) -> Result<(), DbError> {
    let (mut after, mut first_missing, mut missing) = (BEFORE_FIRST, None, 0);
    let mut aside = Vec::new();
    while let Some(page) = Page::read(connection, spool, &queue.node, after).await? {
        let mut orphans: Vec<_> = page.missing.iter().map(|row| row.id).collect();
        let mut taken = Vec::new();
        for (mut entry, Listed { is_set_aside, arrival, .. }) in page.found {
            // A file that an earlier release set aside must not overtake those loaded since.
            let arrival = arrival.or(is_set_aside.then_some(entry.file.arrived));
            queue.take(&mut entry.file, arrival);
            if arrival.is_none() && entry.file.needs_arrival() {
                taken.push((entry.row, entry.file.arrived));
            }
            if queue.known.contains(&entry.file.name) {
                orphans.push(entry.row);
            } else if is_set_aside || spool.set_aside.contains(&entry.file.name) {
                queue.known.insert(&entry.file.name);
                aside.push((entry.row, entry.file, is_set_aside));
            } else {
                queue.add([entry]);
            }
        }
        saved_xml::remove(connection, &queue.node, &orphans).await?;
        saved_xml::set_arrivals(connection, &taken).await?;
        (after, missing) = (page.last_row, missing + page.missing.len());
        first_missing = first_missing.or(page.missing.into_iter().next());
    }
    spool.set_aside.replace(aside);
    warn_of_missing(first_missing.as_ref().map(|row| &*row.file_name), missing);
    Ok(())
}

/// One line, since an old dump or an `rm` can leave thousands of rows without a file.
pub(super) fn warn_of_missing(first: Option<&str>, count: usize) {
    if let Some(first) = first {
        tracing::warn!(file = %printable(first), others = count - 1, "a queued file is no longer in the inbox");
    }
}

/// Rows whose files are elsewhere stay, as the only list of what the kit had not loaded.
async fn adopt_rows_of_kit(
    connection: &mut Connection,
    spool: &Arc<Spool>,
    node: &str,
) -> Result<(), QueueError> {
    let (mut after, mut elsewhere, mut takeover) = (BEFORE_FIRST, Vec::new(), None);
    let (_, last_id) = saved_xml::ids_of_kit(connection).await?;
    while let rows @ [.., last] =
        &saved_xml::page(connection, None, after, ROWS_PER_STATEMENT).await?[..]
    {
        let takeover = match takeover {
            Some(takeover) => takeover,
            None => *takeover.insert(before_waiting_pushes(spool).await?),
        };
        let arrival =
            |id: i64| takeover.checked_sub(SignedDuration::from_micros(last_id - id)).ok();
        let new = rows.iter().filter(|row| row.arrival.is_none());
        let arrivals: Vec<_> = new.filter_map(|row| Some((row.id, arrival(row.id)?))).collect();
        saved_xml::set_arrivals(connection, &arrivals).await?;
        let (ids, spool) = (Vec::from_iter(rows.iter().map(|row| row.id)), Arc::clone(spool));
        let is_here = move |id: &i64| spool.inbox_file(&format!("{id}.xml")).is_some();
        let (here, others): (Vec<_>, Vec<_>) =
            blocking(|| ids.into_iter().partition(is_here)).await;
        saved_xml::claim(connection, node, &here).await?;
        elsewhere.extend(others);
        after = last.id;
    }
    if let Some(first) = elsewhere.first()
        && saved_xml::remove_half_handed_back(connection).await? == 0
    {
        tracing::warn!(
            others = elsewhere.len() - 1,
            "saved_xml lists {first}.xml as not loaded by the provider's kit, but it is not in the \
             inbox. Run `feedkeeper check` for what to do"
        );
    }
    Ok(())
}

async fn before_waiting_pushes(spool: &Arc<Spool>) -> Result<Timestamp, SpoolError> {
    let spool = Arc::clone(spool);
    blocking(move || spool.before_waiting(InboxFile::is_push)).await
}

fn not_yet_archived(spool: &Spool, number: i64, recorded: &str) -> AppliedBatch {
    let recorded: Vec<Applied> = serde_json::from_str(recorded).unwrap_or_else(|error| {
        tracing::warn!("the record of batch {number} is damaged ({error}). Its files load again");
        Vec::new()
    });
    let files = recorded.into_iter().filter_map(|file| file.unmoved(spool));
    AppliedBatch { number, files: files.collect() }
}
