//! Compares the feed tables of two databases, row by row, without writing to either.
//!
//! Only the provider's columns and accepted tables count. Cells are compared by meaning: NULL
//! equals the zero date or default that a kit's column holds instead.

pub mod sql;
mod table;
mod values;

use std::collections::BTreeMap;

use indicatif::ProgressBar;
use serde::Serialize;

use crate::catalog::{Catalog, Table};
use crate::db::live_schema::{self, LiveTable};
use crate::db::{Connection, Database, DbError};

pub use table::{Difference, TableReport};

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error("{database}: {source}")]
    Database { database: String, source: DbError },
    #[error("{0} has no feed tables. Check that it is the database you mean")]
    NoTables(String),
    #[error("{0:?} is no feed table. See docs/reference/columns.md for their names")]
    UnknownTable(String),
}

#[derive(Debug, Default)]
pub struct Options {
    /// If empty, all.
    pub tables: Vec<String>,
    /// This database was loaded from only a part of the feed, so what it lacks does not count.
    pub partial: bool,
    /// The other database deletes old rows, so the rows that it lacks do not count.
    pub purged: bool,
    /// Bounds on `ut`, as it is stored.
    pub since: Option<String>,
    pub until: Option<String>,
    /// How many differences of each table to name.
    pub examples: usize,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub here: String,
    pub there: String,
    pub equal: bool,
    /// Those that have rows to compare.
    pub tables: Vec<TableReport>,
}

struct Side {
    name: String,
    connection: Connection,
    live: BTreeMap<String, LiveTable>,
    allowed: Vec<Table>,
}

pub async fn run(
    [here, there]: [&Database; 2],
    options: &Options,
    progress: &ProgressBar,
) -> Result<Report, CompareError> {
    let (mut here, mut there) = tokio::try_join!(Side::open(here), Side::open(there))?;
    let all =
        here.allowed.iter().chain(&there.allowed).map(|table| (table.name.clone(), table.clone()));
    let all = Catalog::new(all.collect::<BTreeMap<_, _>>().into_values().collect());
    if let Some(unknown) = options.tables.iter().find(|name| all.find(name).is_none()) {
        return Err(CompareError::UnknownTable(unknown.clone()));
    }
    let is_chosen = |table: &&Table| options.tables.is_empty() || table.is_among(&options.tables);
    let chosen: Vec<_> = all.tables().iter().filter(is_chosen).collect();
    progress.set_length(chosen.len() as u64);
    let mut tables = Vec::new();
    for table in chosen {
        progress.set_message(table.name.clone());
        let report = table::compare(table, [&mut here, &mut there], options).await?;
        tables.extend((report.rows > 0).then_some(report));
        progress.inc(1);
    }
    let equal = tables.iter().all(|table| table.differences() == 0);
    Ok(Report { here: here.name, there: there.name, equal, tables })
}

impl Side {
    async fn open(database: &Database) -> Result<Self, CompareError> {
        let name = database.to_string();
        // Connecting would create it.
        if database.sqlite_file().is_some_and(|file| !file.exists()) {
            return Err(CompareError::NoTables(name));
        }
        let opening = async {
            let mut connection = database.connect().await?;
            sql::forbid_writes(&mut connection).await?;
            let live = live_schema::tables(&mut connection).await?;
            let allowed = live_schema::allowed_tables(&mut connection, &live).await?;
            Ok(Self { name: name.clone(), connection, live, allowed })
        };
        let side: Self =
            opening.await.map_err(|source| CompareError::Database { database: name, source })?;
        if side.allowed.iter().all(|table| side.table(table).is_none()) {
            return Err(CompareError::NoTables(side.name));
        }
        Ok(side)
    }

    fn table(&self, table: &Table) -> Option<&LiveTable> {
        self.live.get(&table.name).filter(|live| live.as_feed_table(table.clone()).is_some())
    }
}
