//! Moves old versions out of history, into a file of JSON lines.
//!
//! The file is complete and synced before the first row is deleted, and the rows to delete are
//! read back from it. So history loses only what the archive provably has.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use indexmap::IndexMap;
use indicatif::ProgressBar;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::history::moment;
use super::{BackupError, patiently, with_history};
use crate::app::App;
use crate::db::Connection;
use crate::db::backup::history::{self, Moment};
use crate::db::backup::{Mirror, Survey};

/// From 1,000 on, MariaDB turns an IN list into a slower subquery.
const ROWS_PER_DELETE: usize = 999;

/// An archive that is on disk, and whose rows are still in history too.
pub struct Archive {
    pub rows: u64,
    path: PathBuf,
    cut: Moment,
    mirrors: Vec<Mirror>,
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
    /// Writes the versions that had been replaced by the time `before`. If none had, leaves no file.
    pub async fn write(
        app: &App,
        tables: &[String],
        before: Timestamp,
        path: &Path,
        progress: &ProgressBar,
    ) -> Result<Self, BackupError> {
        let connection = &mut app.database.connect().await?;
        let survey = Survey::read(connection, &app.config).await?;
        let mirrors = with_history(&survey, tables)?.into_iter().cloned().collect();
        let path = std::path::absolute(path).map_err(|source| failure(path, source))?;
        let mut archive = Self { rows: 0, path, cut: moment(app, before), mirrors };
        let (path, failed) = (&archive.path, |source| failure(&archive.path, source));
        if path.exists() {
            return Err(failed(io::ErrorKind::AlreadyExists.into()));
        }
        let folder = path.parent().unwrap_or(path);
        let mut draft =
            tempfile::NamedTempFile::with_prefix_in(".feedkeeper-", folder).map_err(failed)?;
        for mirror in &archive.mirrors {
            progress.set_message(format!("archiving {}", mirror.table.name));
            let (table, columns, mut after) = (&mirror.table.name, history::columns(mirror), None);
            loop {
                let (span, rows) =
                    history::superseded(connection, mirror, &archive.cut, after).await?;
                let lines = rows.iter().map(|row| Line {
                    table,
                    row: columns.iter().zip(&row.0).collect::<IndexMap<_, _>>(),
                });
                if !rows.is_empty() {
                    append(&mut draft, is_packed(path), lines).map_err(failed)?;
                }
                archive.rows += rows.len() as u64;
                progress.inc(rows.len() as u64);
                after = span.last;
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
        Ok(archive)
    }

    /// Deletes from history what the file holds.
    pub async fn prune(&self, app: &App, progress: &ProgressBar) -> Result<(), BackupError> {
        let connection = &mut app.database.connect().await?;
        let failed = |source| failure(&self.path, source);
        let file = File::open(&self.path).map_err(failed)?;
        let content: Box<dyn Read> = if is_packed(&self.path) {
            Box::new(MultiGzDecoder::new(file))
        } else {
            Box::new(file)
        };
        let read =
            |line: io::Result<String>| Ok(serde_json::from_str::<Line<String, Key>>(&line?)?);
        let mut lines = BufReader::new(content).lines().map(read);
        progress.set_message("pruning");
        loop {
            let lines: io::Result<Vec<_>> = lines.by_ref().take(ROWS_PER_DELETE).collect();
            let lines = lines.map_err(failed)?;
            if lines.is_empty() {
                return Ok(());
            }
            for mirror in &self.mirrors {
                let own = lines.iter().filter(|line| line.table == mirror.table.name);
                let versions: Vec<_> = own.map(|line| line.row.history_id).collect();
                if !versions.is_empty() {
                    let step = async |it: &mut Connection| {
                        history::prune(it, mirror, &versions, &self.cut).await
                    };
                    patiently(connection, step).await?;
                }
            }
            progress.inc(lines.len() as u64);
        }
    }
}

fn is_packed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "gz")
}

/// A gzip file may have many members, so each call writes a whole one.
fn append(
    file: &mut impl Write,
    packed: bool,
    lines: impl Iterator<Item = impl Serialize>,
) -> io::Result<()> {
    let mut text = Vec::new();
    for line in lines {
        serde_json::to_writer(&mut text, &line)?;
        text.push(b'\n');
    }
    if !packed {
        return file.write_all(&text);
    }
    let mut member = GzEncoder::new(file, flate2::Compression::default());
    member.write_all(&text)?;
    member.finish().map(drop)
}

fn failure(path: &Path, source: io::Error) -> BackupError {
    BackupError::Archive { path: path.to_owned(), source }
}
