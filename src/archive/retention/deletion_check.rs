//! Decides whether a file may be deleted, by reading it.
//!
//! The drift list cannot decide that: it names only the first file of each kind, and it is bounded.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::app::App;
use crate::catalog::{Catalog, DEL};
use crate::db::{Connection, DbError, live_schema};
use crate::feed::{DriftKind, FileMetadata, Options, Reader};
use crate::ingest::drift;
use crate::spool::{Archive, ArchivedFile, Pace, member_label};
use crate::util::text::printable;

/// For each file in the log. `schema drift` has the rest.
const DRIFT_NAMED: usize = 5;
/// The most reasons that are held for one pack. Any one of them keeps it.
const MAX_REASONS: usize = 200;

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
    pub fn reason_to_keep(&self, file: &ArchivedFile, app: &App) -> Option<KeptFile> {
        match File::open(&file.path) {
            Ok(content) => self.read_file(file, content, app),
            Err(error) => Some(KeptFile::unreadable(file.label(), error)),
        }
    }

    /// How many files a pack has, and the reasons to keep it. Of the files with drift, only those
    /// are reasons that show a new kind: one new attribute in the feed puts drift into every file.
    pub fn read_pack(&self, path: &Path, app: &App, pace: Pace) -> (u64, Vec<KeptFile>) {
        let (mut kept, mut seen) = (Vec::new(), HashSet::new());
        let read = Archive::read(path, pace, |file, content| {
            if kept.len() < MAX_REASONS
                && let Some(reason) = self.read_file(file, content, app)
            {
                let (kinds, drift) = (seen.len(), reason.metadata.drift.iter());
                seen.extend(drift.map(|it| (it.kind.as_str(), it.table.clone(), it.name.clone())));
                if reason.error.is_some() || seen.len() > kinds {
                    kept.push(reason);
                }
            }
        });
        match read {
            Ok(pack) => {
                let other = pack.others.first().map(|member| member_label(path, member));
                kept.extend(other.map(|it| KeptFile::unreadable(it, "it is not a feed file")));
                (pack.files.len() as u64, kept)
            }
            // What was read before the damage showed may be garbled.
            Err(error) => (0, vec![KeptFile::unreadable(path.display().to_string(), error)]),
        }
    }

    fn read_file(&self, file: &ArchivedFile, content: impl Read, app: &App) -> Option<KeptFile> {
        let options = Options { time_zone: app.config.feed.time_zone.clone(), max_size: None };
        let mut reader = Reader::unboxed(content, Arc::clone(&self.catalog), &options);
        if let Some(error) = reader.by_ref().find_map(Result::err) {
            return Some(KeptFile::unreadable(file.label(), error));
        }
        let metadata = Some(reader.take_metadata()).filter(|it| !it.drift.is_empty())?;
        Some(KeptFile { label: file.label(), name: file.name.clone(), metadata, error: None })
    }

    /// Adds the files' drift to the list. A file that the kit loaded, or that was loaded before a
    /// restore, holds drift that this database has never seen.
    pub async fn list_drift(
        &self,
        connection: &mut Connection,
        kept: &[KeptFile],
    ) -> Result<(), DbError> {
        let files: Vec<_> = kept.iter().map(|it| (it.name.as_str(), &it.metadata)).collect();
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
    label: String,
    /// For the drift list.
    name: String,
    metadata: FileMetadata,
    error: Option<String>,
}

impl KeptFile {
    fn unreadable(label: String, error: impl ToString) -> Self {
        let (name, metadata) = Default::default();
        Self { label, name, metadata, error: Some(error.to_string()) }
    }

    pub fn log(&self) {
        let file = printable(&self.label);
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
