//! Moves old versions out of history, into a file of JSON lines.
//!
//! The file is complete and synced before the first row is deleted, and the rows to delete are
//! read back from it. So history loses only what the archive is known to hold.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use indexmap::IndexMap;
use indicatif::ProgressBar;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::claim::ensure_owned;
use super::history::moment;
use super::select::with_history;
use super::sql::history::{self, Moment};
use super::sql::{BackedUpTable, BackupLayout};
use super::{BackupError, run_step};
use crate::app::App;
use crate::db::Connection;
use crate::db::dialect::IDS_PER_SELECT;

/// An archive that is on disk, and whose rows are still in history too.
pub struct Archive {
    pub rows: u64,
    path: PathBuf,
    cut: Moment,
    written_at: Timestamp,
    backed_up_tables: Vec<BackedUpTable>,
}

#[derive(Serialize, Deserialize)]
struct Line<Table, Row> {
    table: Table,
    row: Row,
}

#[derive(Deserialize)]
struct Key {
    history_id: i64,
}

impl Archive {
    /// Writes the versions that had been replaced by the time `before`. Creates no file if there
    /// are none.
    pub async fn write(
        app: &App,
        tables: &[String],
        before: Timestamp,
        path: &Path,
        progress: &ProgressBar,
    ) -> Result<Self, BackupError> {
        let connection = &mut app.database.connect().await?;
        ensure_owned(connection, app).await?;
        let layout = BackupLayout::read(connection, &app.config).await?;
        let backed_up_tables = with_history(&layout, tables)?.into_iter().cloned().collect();
        let path = std::path::absolute(path).map_err(|source| archive_error(path, source))?;
        let mut archive = Self {
            rows: 0,
            path,
            cut: moment(app, before),
            written_at: Timestamp::MIN,
            backed_up_tables,
        };
        let (path, failed) = (&archive.path, |source| archive_error(&archive.path, source));
        if path.exists() {
            return Err(failed(io::ErrorKind::AlreadyExists.into()));
        }
        let folder = path.parent().unwrap_or(path);
        let mut draft =
            tempfile::NamedTempFile::with_prefix_in(".feedkeeper-", folder).map_err(failed)?;
        for backed_up in &archive.backed_up_tables {
            progress.set_message(format!("archiving {}", backed_up.table.name));
            let (table, columns, mut after) =
                (&backed_up.table.name, history::columns(backed_up), None);
            loop {
                let (range, rows) =
                    history::superseded(connection, backed_up, &archive.cut, after).await?;
                let lines = rows.iter().map(|row| Line {
                    table,
                    row: columns.iter().zip(&row.0).collect::<IndexMap<_, _>>(),
                });
                if !rows.is_empty() {
                    append(&mut draft, is_gzip(path), lines).map_err(failed)?;
                }
                archive.rows += rows.len() as u64;
                progress.inc(rows.len() as u64);
                after = range.last;
                if after.is_none() {
                    break;
                }
            }
        }
        if archive.rows > 0 {
            draft.as_file().sync_all().map_err(failed)?;
            draft.persist_noclobber(path).map_err(|refusal| failed(refusal.error))?;
            File::open(folder).and_then(|folder| folder.sync_all()).map_err(failed)?;
        }
        Ok(Self { written_at: Timestamp::now(), ..archive })
    }

    /// Deletes from history what the file holds.
    pub async fn prune(&self, app: &App, progress: &ProgressBar) -> Result<(), BackupError> {
        let connection = &mut app.database.connect().await?;
        let failed = |source| archive_error(&self.path, source);
        let file = File::open(&self.path).map_err(failed)?;
        let content: Box<dyn Read> =
            if is_gzip(&self.path) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let read =
            |line: io::Result<String>| Ok(serde_json::from_str::<Line<String, Key>>(&line?)?);
        let mut lines = BufReader::new(content).lines().map(read);
        progress.set_message("pruning");
        loop {
            let lines: io::Result<Vec<_>> = lines.by_ref().take(IDS_PER_SELECT).collect();
            let lines = lines.map_err(failed)?;
            if lines.is_empty() {
                return Ok(());
            }
            for backed_up in &self.backed_up_tables {
                let own = lines.iter().filter(|line| line.table == backed_up.table.name);
                let versions: Vec<_> = own.map(|line| line.row.history_id).collect();
                if !versions.is_empty() {
                    let step = async |connection: &mut Connection| {
                        history::delete(
                            connection,
                            backed_up,
                            &versions,
                            self.written_at,
                            &self.cut,
                        )
                        .await
                    };
                    run_step(connection, async |it| it.transaction(step).await).await?;
                }
            }
            progress.inc(lines.len() as u64);
        }
    }
}

fn is_gzip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "gz")
}

/// A gzip file may have many members, so each call writes a whole one.
fn append(
    file: &mut impl Write,
    gzip: bool,
    lines: impl Iterator<Item = impl Serialize>,
) -> io::Result<()> {
    let mut text = Vec::new();
    for line in lines {
        serde_json::to_writer(&mut text, &line)?;
        text.push(b'\n');
    }
    if !gzip {
        return file.write_all(&text);
    }
    let mut member = GzEncoder::new(file, flate2::Compression::default());
    member.write_all(&text)?;
    member.finish().map(drop)
}

fn archive_error(path: &Path, source: io::Error) -> BackupError {
    BackupError::Archive { path: path.to_owned(), source }
}
