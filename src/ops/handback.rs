//! Leaves the waiting files as the provider's kit expects them: plain, named `<id>.xml`, each
//! with its row in `saved_xml`, and with ids that rise in the order of arrival.
//!
//! Each step replaces or renames one file atomically, so no kill loses or doubles one. Rows are
//! given up first and files renamed in order. After a kill, the renamed files have their rows,
//! and the rest are listed behind them again, by this command or by the daemon.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use serde::Serialize;

use crate::app::{App, blocking};
use crate::db::saved_xml::{self, Listed};
use crate::db::{Connection, handback, setup};
use crate::feed::Fault;
use crate::queue::{self, QueueError};
use crate::spool::{Fingerprint, GZIP_MAGIC, Spool, SpoolError};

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

    let (spool, most) = (Arc::clone(&app.spool), app.config.push.max_size.as_u64());
    list_all(&mut connection, &app.spool, &node).await?;
    let damaged = connection.keep_alive_during(blocking(move || unpack_all(&spool, most))).await?;
    // Drops the rows of the damaged ones.
    queue::reconcile(&mut connection, &app.spool, &node).await?;

    let rows = rows_with_free_names(&mut connection, &node).await?;
    let waiting_elsewhere = handback::release(&mut connection, &node).await?;
    let (spool, files) = (Arc::clone(&app.spool), rows.len());
    let inbox = app.spool.inbox_path("").components().collect();
    blocking(move || rename_all(&spool, &rows)).await?;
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
        let moving = blocking(move || {
            batch.files.iter().try_for_each(|(file, read)| spool.archive(file, read).map(drop))?;
            spool.sync_moves()
        });
        connection.keep_alive_during(moving).await?;
    }
    Ok(())
}

/// Pushes that came during an outage have no row yet.
async fn list_all(
    connection: &mut Connection,
    spool: &Spool,
    node: &str,
) -> Result<(), QueueError> {
    let rows = saved_xml::of_node(connection, node).await?;
    let (listed, waiting) = (names(&rows).collect::<HashSet<_>>(), spool.waiting()?);
    let new: Vec<_> =
        waiting.iter().map(|it| &*it.name).filter(|it| !listed.contains(it)).collect();
    for names in new.chunks(saved_xml::ROWS_PER_STATEMENT) {
        saved_xml::add(connection, node, names).await?;
    }
    Ok(())
}

/// The node's rows, renumbered if one's id is the name of another's file.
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
    let mut first = handback::highest_id(connection).await? + 1;
    while let Some(clash) = (first..first + rows.len() as i64).rfind(is_taken) {
        first = clash + 1;
    }
    handback::renumber(connection, node, first, &names(&rows).collect::<Vec<_>>()).await?;
    Ok(saved_xml::of_node(connection, node).await?)
}

fn names(rows: &[Listed]) -> impl Iterator<Item = &str> {
    rows.iter().map(|row| row.file_name.as_str())
}

fn kit_name(id: i64) -> String {
    format!("{id}.xml")
}

/// Gives the names of the files that went to `Error/` instead.
fn unpack_all(spool: &Spool, most: u64) -> Result<Vec<String>, SpoolError> {
    let mut damaged = Vec::new();
    for file in spool.waiting()? {
        let path = spool.inbox_path(&file.name);
        let read = Fingerprint::of(&path.metadata().map_err(failed("read", &path))?);
        match unpack(&path, most) {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::InvalidInput | ErrorKind::InvalidData | ErrorKind::UnexpectedEof
                ) =>
            {
                let advice = "Unpack it by hand if you can, or ask the provider to send it again.";
                let fault =
                    Fault::new(format!("the gzip data cannot be unpacked ({error})"), advice);
                spool.reject(&file, &read, &fault.reason())?;
                damaged.push(file.name);
            }
            unpacked => unpacked.map_err(failed("unpack", &path))?,
        }
    }
    spool.sync_moves()?;
    Ok(damaged)
}

/// Under the same name, which is safe because a file is read by its content.
fn unpack(path: &Path, most: u64) -> io::Result<()> {
    let (mut packed, mut magic) = (File::open(path)?, Vec::new());
    packed.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut magic)?;
    if magic != GZIP_MAGIC {
        return Ok(());
    }
    packed.rewind()?;
    let folder = path.parent().unwrap_or(path);
    // Named as an upload, so that one left by a kill is cleared by whoever next locks the inbox.
    let mut plain = tempfile::Builder::new()
        .prefix(".feedkeeper-upload-")
        .suffix(".tmp")
        .tempfile_in(folder)?;
    plain.as_file().set_permissions(packed.metadata()?.permissions())?;
    if io::copy(&mut MultiGzDecoder::new(packed).take(most.saturating_add(1)), &mut plain)? > most {
        return Err(io::Error::new(ErrorKind::InvalidData, "it is larger than push.max_size"));
    }
    plain.as_file().sync_all()?;
    plain.persist(path).map(drop).map_err(|lost| lost.error)
}

/// No target exists: the inbox is locked, and every name in it has been ruled out.
fn rename_all(spool: &Spool, rows: &[Listed]) -> Result<(), SpoolError> {
    for row in rows {
        let (from, to) = (spool.inbox_path(&row.file_name), spool.inbox_path(&kit_name(row.id)));
        fs::rename(&from, &to).map_err(failed("rename", &from))?;
    }
    let inbox = spool.inbox_path("");
    File::open(&inbox).and_then(|folder| folder.sync_all()).map_err(failed("sync", &inbox))
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> SpoolError {
    move |source| SpoolError::Io { action, path: path.to_owned(), source }
}
