//! Decides whether a file may be deleted, by reading it.
//!
//! The drift list cannot decide that: it names only the first file of each kind, and it is bounded.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::app::App;
use crate::catalog::{Catalog, DEL};
use crate::db::{Connection, DbError, live_schema};
use crate::feed::{DriftKind, FileMetadata, Options, Reader};
use crate::ingest::drift;
use crate::util::text::printable;

/// For each file in the log. `schema drift` has the rest.
const DRIFT_NAMED: usize = 5;

#[derive(Clone, PartialEq)]
pub struct DeletionCheck {
    catalog: Arc<Catalog>,
}

impl DeletionCheck {
    /// Listed drift counts even if its column or table exists, because `schema accept` has yet to
    /// fill that from these files.
    pub async fn read(connection: &mut Connection) -> Result<Self, DbError> {
        let mut tables = live_schema::catalog(connection).await?.tables().to_vec();
        for listed in drift::list(connection).await? {
            let names = [listed.table];
            let Some(at) = tables.iter().position(|table| table.is_among(&names)) else { continue };
            if listed.kind == DriftKind::Record.as_str() {
                tables.remove(at);
            } else if let Some(column) = tables[at].position(&listed.name).filter(|at| *at > DEL) {
                tables[at].columns.remove(column);
            }
        }
        Ok(Self { catalog: Arc::new(Catalog::new(tables)) })
    }

    /// `None` if the file can be read to its end, and everything in it has a table and a column. A
    /// bad record does not count: either it went to `Error/` on arrival, or `schema accept` left
    /// its drift listed.
    pub fn reason_to_keep(&self, path: &Path, app: &App) -> Option<KeptFile> {
        let kept = |metadata, error| Some(KeptFile { path: path.to_owned(), metadata, error });
        let file = match File::open(path) {
            Ok(file) => file,
            Err(error) => return kept(FileMetadata::default(), Some(error.to_string())),
        };
        let options = Options { time_zone: app.config.feed.time_zone.clone(), max_size: None };
        let mut reader = Reader::new(file, Arc::clone(&self.catalog), &options);
        if let Some(error) = reader.by_ref().find_map(Result::err) {
            return kept(FileMetadata::default(), Some(error.to_string()));
        }
        let metadata = reader.metadata();
        if metadata.drift.is_empty() { None } else { kept(metadata.clone(), None) }
    }

    /// Adds the files' drift to the list. A file that the kit loaded, or that was loaded before a
    /// restore, holds drift that this database has never seen.
    pub async fn list_drift(
        &self,
        connection: &mut Connection,
        kept: &[KeptFile],
    ) -> Result<(), DbError> {
        let names: Vec<_> = kept
            .iter()
            .map(|it| it.path.file_name().unwrap_or_default().to_string_lossy())
            .collect();
        let files: Vec<_> =
            names.iter().zip(kept).map(|(name, it)| (&**name, &it.metadata)).collect();
        // A built-in table that is missing, as during a restore, is no drift.
        let built_in = Catalog::built_in();
        let lacks_table = built_in.tables().iter().any(|it| self.catalog.find(&it.name).is_none());
        if kept.is_empty() || lacks_table || !drift::has_unlisted(connection, &files).await? {
            return Ok(());
        }
        let record = async |connection: &mut Connection| {
            // What `schema accept` has taken off the list since the files were read must stay off.
            if Self::read(connection).await? != *self {
                return Err(DbError::SchemaChanged);
            }
            drift::record_unlisted(connection, &files).await
        };
        connection.with_writer_lock(record).await
    }
}

/// A file that must not be deleted, because of its drift or of an error in reading it.
pub struct KeptFile {
    path: PathBuf,
    metadata: FileMetadata,
    error: Option<String>,
}

impl KeptFile {
    pub fn log(&self) {
        let file = printable(&self.path.to_string_lossy());
        if let Some(error) = &self.error {
            let error = printable(error);
            tracing::info!(%file, "retention keeps a file that it cannot read: {error}");
            return;
        }
        let labels = self.metadata.drift.iter().take(DRIFT_NAMED).map(|it| match &*it.name {
            "" => it.table.clone(),
            name => format!("{}.{name}", it.table),
        });
        let drift = printable(&labels.collect::<Vec<_>>().join(", "));
        tracing::info!(%file, %drift, "retention keeps a file that holds drift");
    }
}
