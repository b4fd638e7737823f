//! Builds the queue from what the folder and the tables hold, after a start or a lost connection.

use std::collections::HashSet;
use std::fs::File;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Entry, Queue, QueueError, batches};
use crate::db::{Connection, saved_xml};
use crate::spool::{Fingerprint, InboxFile, Spool, SpoolError};
use crate::util::task::blocking;
use crate::util::text::printable;

/// A file as `feedkeeper_batches` records it. The fingerprint tells it from a later file of that name.
#[derive(Debug, Serialize, Deserialize)]
pub struct Applied(pub String, pub Fingerprint);

/// Files whose rows are committed, and which are still to be moved.
pub struct AppliedBatch {
    pub number: i64,
    pub files: Vec<(InboxFile, Fingerprint)>,
}

/// Drops the rows that have no file. Files that have no row are left to the enqueuer's first scan.
pub async fn reconcile(
    connection: &mut Connection,
    spool: &Arc<Spool>,
    node: &str,
) -> Result<(Queue, Vec<AppliedBatch>), QueueError> {
    adopt_rows_of_kit(connection, spool, node).await?;
    // Rows first. A commit whose reply was lost may land between the two reads: then its rows
    // are seen, and the worker finds them gone. The other way round its files would look new.
    let rows = saved_xml::of_node(connection, node).await?;
    let recorded = batches::of_node(connection, node).await?;

    if !recorded.is_empty() {
        // A killed daemon leaves its moves unsynced, and their record is about to be forgotten.
        let path = spool.inbox_path("");
        let sync = move || match File::open(&path).and_then(|inbox| inbox.sync_all()) {
            Err(source) => Err(SpoolError::Io { action: "sync", path, source }),
            Ok(()) => Ok(()),
        };
        connection.keep_alive_during(blocking(sync)).await?;
    }

    let (spool, queue) = (Arc::clone(spool), Queue::new(node.to_owned()));
    let sorting = blocking(move || {
        let applied: Vec<_> = recorded
            .iter()
            .map(|(number, files)| not_yet_archived(&spool, *number, files))
            .collect();
        let files = applied.iter().flat_map(|batch| &batch.files);
        let done: HashSet<_> = files.map(|(file, _)| file.name.clone()).collect();
        queue.state.lock().known = done;
        let (mut orphans, mut gone) = (Vec::new(), Vec::new());
        for row in rows {
            match spool.inbox_file(&row.file_name) {
                Some(file) if queue.knows(&file.name) => orphans.push(row.id),
                Some(file) if row.is_set_aside => queue.add_set_aside(Entry { row: row.id, file }),
                Some(file) => queue.add([Entry { row: row.id, file }]),
                None => {
                    orphans.push(row.id);
                    gone.push(row.file_name);
                }
            }
        }
        // One line, since an old dump can bring back thousands of rows.
        if let Some(first) = gone.first() {
            tracing::warn!(file = %printable(first), others = gone.len() - 1, "a queued file is no longer in the inbox");
        }
        (queue, applied, orphans)
    });
    let (queue, applied, orphans) = connection.keep_alive_during(sorting).await;
    saved_xml::remove(connection, node, &orphans).await?;
    Ok((queue, applied))
}

/// Rows whose files are elsewhere stay, as the only list of what the kit had not loaded.
async fn adopt_rows_of_kit(
    connection: &mut Connection,
    spool: &Arc<Spool>,
    node: &str,
) -> Result<(), QueueError> {
    let (rows, spool) = (saved_xml::of_kit(connection).await?, Arc::clone(spool));
    let is_here = move |id: &i64| spool.inbox_file(&format!("{id}.xml")).is_some();
    let (here, elsewhere): (Vec<_>, Vec<_>) =
        blocking(|| rows.into_iter().partition(is_here)).await;
    saved_xml::claim(connection, node, &here).await?;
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

fn not_yet_archived(spool: &Spool, number: i64, recorded: &str) -> AppliedBatch {
    let recorded: Vec<Applied> = serde_json::from_str(recorded).unwrap_or_else(|error| {
        tracing::warn!("the record of batch {number} is damaged ({error}). Its files load again");
        Vec::new()
    });
    let files = recorded.into_iter().filter_map(|Applied(name, fingerprint)| {
        let file = spool.inbox_file(&name)?;
        let found = Fingerprint::of(&spool.inbox_path(&name).metadata().ok()?);
        (found == fingerprint).then_some((file, fingerprint))
    });
    AppliedBatch { number, files: files.collect() }
}
