//! Leaves the waiting files as the provider's kit expects them: plain, named `<id>.xml`, each
//! with its row in `saved_xml`, and with ids that rise in the order of arrival.
//!
//! Each step replaces or renames one file atomically, so a kill cannot lose or duplicate one. The
//! rows are released first, and then the files are renamed in order. After a kill, the renamed
//! files have their rows. This command or the daemon queues the rest behind them again.

mod sql;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use crate::app::App;
use crate::db::saved_xml::{self, Listed};
use crate::db::{Connection, setup};
use crate::feed::GZIP_MAGIC;
use crate::feed::{ReadError, Unpacked};
use crate::ingest::queue::{self, QueueError};
use crate::spool::{Fingerprint, IoContext, Spool, SpoolError};
use crate::store::arrivals;
use crate::util::task::blocking;

#[derive(Debug, Serialize)]
pub struct Outcome {
    pub inbox: PathBuf,
    pub files: usize,
    /// Compressed files that could not be unpacked, and are now in `Error/`.
    pub damaged: Vec<String>,
    /// Rows of other nodes, whose files are on their hosts.
    pub waiting_elsewhere: u64,
}

pub async fn run(app: &App) -> Result<Outcome, QueueError> {
    let (_lock, node) = (app.spool.lock()?, app.spool.node_id()?);
    let mut connection = app.database.connect().await?;
    setup::create_missing(&mut connection).await?;
    finish_loaded(&mut connection, &app.spool, &node).await?;

    let (spool, max_size) = (Arc::clone(&app.spool), app.config.push.max_size.as_u64());
    enqueue_all(&mut connection, &app.spool, &node).await?;
    let damaged = blocking(move || unpack_all(&spool, max_size)).await?;
    // Removes the rows of the damaged files.
    queue::reconcile(&mut connection, &app.spool, &node).await?;

    let rows = rows_with_free_names(&mut connection, &node).await?;
    let waiting_elsewhere = sql::release(&mut connection, &node).await?;
    let (spool, files) = (Arc::clone(&app.spool), rows.len());
    let inbox = app.spool.inbox_path("").components().collect();
    blocking(move || rename_all(&spool, &rows)).await?;
    sql::clear_names(&mut connection).await?;
    // The kit will write rows and note no arrival.
    arrivals::forget_all(&mut connection).await?;
    Ok(Outcome { inbox, files, damaged, waiting_elsewhere })
}

/// Files that were committed but not yet moved must not be loaded again.
async fn finish_loaded(
    connection: &mut Connection,
    spool: &Arc<Spool>,
    node: &str,
) -> Result<(), QueueError> {
    for batch in queue::reconcile(connection, spool, node).await?.1 {
        let spool = Arc::clone(spool);
        blocking(move || {
            batch.files.iter().try_for_each(|(file, read)| spool.archive(file, read).map(drop))?;
            spool.sync_moves()
        })
        .await?;
    }
    Ok(())
}

/// Pushes that came during an outage have no row yet.
async fn enqueue_all(
    connection: &mut Connection,
    spool: &Spool,
    node: &str,
) -> Result<(), QueueError> {
    let rows = saved_xml::of_node(connection, node).await?;
    let (listed, waiting) = (names(&rows).collect::<HashSet<_>>(), spool.waiting()?);
    let new: Vec<_> = waiting
        .iter()
        .filter(|it| !listed.contains(&*it.name))
        .map(|it| (&*it.name, None))
        .collect();
    for names in new.chunks(saved_xml::ROWS_PER_STATEMENT) {
        saved_xml::add(connection, node, names).await?;
    }
    Ok(())
}

/// The node's rows. They are renumbered if one row's `<id>.xml` is the name of another row's file.
async fn rows_with_free_names(
    connection: &mut Connection,
    node: &str,
) -> Result<Vec<Listed>, QueueError> {
    let rows = saved_xml::of_node(connection, node).await?;
    let taken: HashSet<_> = names(&rows).collect();
    let is_taken = |id: &i64| taken.contains(&*kit_name(*id));
    if rows.iter().all(|row| row.file_name == kit_name(row.id) || !is_taken(&row.id)) {
        return Ok(rows);
    }
    let mut first = sql::highest_id(connection).await? + 1;
    while let Some(clash) = (first..first + rows.len() as i64).rfind(is_taken) {
        first = clash + 1;
    }
    sql::renumber(connection, node, first, &names(&rows).collect::<Vec<_>>()).await?;
    Ok(saved_xml::of_node(connection, node).await?)
}

fn names(rows: &[Listed]) -> impl Iterator<Item = &str> {
    rows.iter().map(|row| row.file_name.as_str())
}

fn kit_name(id: i64) -> String {
    format!("{id}.xml")
}

/// Decompresses the waiting files. Returns the names of the damaged ones, which went to `Error/`.
fn unpack_all(spool: &Spool, max_size: u64) -> Result<Vec<String>, SpoolError> {
    let mut damaged = Vec::new();
    for file in spool.waiting()? {
        let path = spool.inbox_path(&file.name);
        let read = Fingerprint::of(&path.metadata().context("read", &path)?);
        match unpack(&path, max_size).map_err(ReadError::from) {
            Ok(()) => {}
            Err(ReadError::Fault(fault)) => {
                spool.reject(&file, &read, &fault.reason())?;
                damaged.push(file.name);
            }
            Err(ReadError::Io(error)) => return Err(error).context("unpack", &path),
        }
    }
    spool.sync_moves()?;
    Ok(damaged)
}

/// Keeps the file's name. That is safe because readers detect gzip by content.
fn unpack(path: &Path, max_size: u64) -> io::Result<()> {
    let (mut compressed, mut magic) = (File::open(path)?, Vec::new());
    compressed.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut magic)?;
    if magic != GZIP_MAGIC {
        return Ok(());
    }
    compressed.rewind()?;
    let folder = path.parent().unwrap_or(path);
    // Named like an upload, so that one left by a kill is removed by whoever next locks the inbox.
    let mut plain = tempfile::Builder::new()
        .prefix(".feedkeeper-upload-")
        .suffix(".tmp")
        .tempfile_in(folder)?;
    plain.as_file().set_permissions(compressed.metadata()?.permissions())?;
    io::copy(&mut Unpacked::open(compressed, Some(max_size))?, &mut plain)?;
    plain.as_file().sync_all()?;
    plain.persist(path).map(drop).map_err(|lost| lost.error)
}

/// No target exists: the inbox is locked, and every name in it has been ruled out.
fn rename_all(spool: &Spool, rows: &[Listed]) -> Result<(), SpoolError> {
    for row in rows {
        let (from, to) = (spool.inbox_path(&row.file_name), spool.inbox_path(&kit_name(row.id)));
        fs::rename(&from, &to).context("rename", &from)?;
    }
    let inbox = spool.inbox_path("");
    File::open(&inbox).and_then(|folder| folder.sync_all()).context("sync", &inbox)
}
