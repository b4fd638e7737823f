//! Decides whether a file may be deleted, by reading it.
//!
//! The drift list cannot decide that: it names only the first file of each kind, and it is bounded.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use crate::app::App;
use crate::catalog::{Catalog, DEL};
use crate::db::{Connection, DbError, live_schema};
use crate::feed::{DriftKind, Options, Reader};
use crate::ingest::drift;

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

    /// Whether the file can be read to its end, and everything in it has a table and a column. A
    /// bad record does not count: either it went to `Error/` on arrival, or `schema accept` left
    /// its drift listed.
    pub fn allows_deleting(&self, path: &Path, app: &App) -> bool {
        let Ok(file) = File::open(path) else { return false };
        let options = Options { time_zone: app.config.feed.time_zone.clone(), max_size: None };
        let mut reader = Reader::new(file, Arc::clone(&self.catalog), &options);
        while let Some(item) = reader.next() {
            if item.is_err() || !reader.metadata().drift.is_empty() {
                return false;
            }
        }
        reader.metadata().drift.is_empty()
    }
}
