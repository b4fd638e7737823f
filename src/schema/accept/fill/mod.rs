//! Fills accepted columns and tables from the files that have been loaded.
//!
//! - Rows of a new table go through the version rule, as in a replay.
//! - A cell gets the value of the newest record that sent its attribute, but only while it is
//!   blank. Any other value was written by the live feed, which is newer, or by the customer.
//! - The live feed can also make a cell blank. For such columns, the files committed meanwhile are
//!   read under the writer lock, just before the cells are written.

mod read;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::archive::Archive;
use super::sql::NewestValues;
use super::{Accept, TablePlan};
use crate::catalog::{COMMON_COLUMNS, Catalog, ID, Kind, Limit, TableId};
use crate::db::live_schema;
use crate::feed::Record;
use crate::ingest::drift::Drift;
use crate::ingest::loader::{LoadError, Loader, ParseContext};
use crate::util::text::printable;

/// So many rows hold the writer lock for a fraction of a second.
const ROWS_PER_TRANSACTION: usize = 1000;
/// Enough to see what kind of trouble there is.
const MAX_NOTES: usize = 20;

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub files: u64,
    pub changed: u64,
    pub damaged_files: u64,
    pub unfit_records: u64,
    /// What was wrong with the first few of those files and records.
    pub notes: Vec<String>,
    /// A signal ended the work early.
    pub interrupted: bool,
    /// By table and column, how many values were read. The common `id` counts the records.
    #[serde(skip)]
    values_read: BTreeMap<(TableId, usize), u64>,
    #[serde(skip)]
    tables_with_unfit: BTreeSet<TableId>,
}

struct Target {
    is_new: bool,
    columns: Vec<usize>,
}

struct Fill<'a> {
    accept: &'a Accept<'a>,
    catalog: Arc<Catalog>,
    context: ParseContext,
    targets: BTreeMap<TableId, Target>,
    archive: Archive,
    newest: NewestValues,
    /// Loads the rows of new tables, until every file that was committed before the new tables existed has been read.
    row_loader: Option<&'a mut Loader>,
    /// Records of new tables, gathered over many small files for one transaction.
    pending: Vec<Record>,
    pending_bytes: usize,
    tally: Tally,
}

pub async fn run(
    accept: &Accept<'_>,
    loader: &mut Loader,
    plans: &[TablePlan],
) -> Result<Tally, LoadError> {
    let catalog = Arc::clone(&loader.context.catalog);
    let live = live_schema::tables(&mut loader.connection).await?;
    let targets = plans.iter().filter_map(|plan| {
        let id = catalog.find(&plan.name)?;
        let columns = plan.columns.iter().filter_map(|it| catalog.table(id).position(&it.name));
        Some((id, Target { is_new: plan.is_new, columns: columns.collect() }))
    });
    let targets = targets.collect();
    let mut fill = Fill {
        context: ParseContext {
            catalog: lenient(&catalog, &targets).into(),
            ..loader.context.clone()
        },
        archive: Archive::open(&accept.app.spool).await?,
        newest: NewestValues::open().await?,
        pending: Vec::new(),
        pending_bytes: 0,
        tally: Tally::default(),
        accept,
        row_loader: Some(&mut *loader),
        catalog,
        targets,
    };
    fill.read_everything().await?;
    if let Some(loader) = fill.row_loader.take() {
        fill.write_cells(loader, &live).await?;
    }
    Ok(fill.tally)
}

/// The catalog with any text allowed in the columns that are not being filled. The kit loaded
/// records with values that we would refuse, and their new attributes are wanted too.
fn lenient(catalog: &Catalog, targets: &BTreeMap<TableId, Target>) -> Catalog {
    let mut tables = catalog.tables().to_vec();
    for (id, target) in targets.iter().filter(|(_, target)| !target.is_new) {
        for (at, column) in tables[*id].columns.iter_mut().enumerate().skip(COMMON_COLUMNS.len()) {
            if !target.columns.contains(&at) {
                (column.kind, column.limit) = (Kind::Text, Limit::None);
            }
        }
    }
    Catalog::new(tables)
}

impl Fill<'_> {
    fn is_interrupted(&mut self) -> bool {
        self.tally.interrupted |= self.accept.stop.is_cancelled();
        self.tally.interrupted
    }
}

impl Tally {
    /// Whether every value that `entry` counted on arrival has been read, and could be stored.
    pub(super) fn accounts_for(&self, entry: &Drift, catalog: &Catalog) -> bool {
        let Some(table) = catalog.find(&entry.table) else { return false };
        let column = catalog.table(table).position(&entry.name).unwrap_or(ID);
        let read = self.values_read.get(&(table, column)).copied().unwrap_or(0);
        read >= entry.count && !self.tables_with_unfit.contains(&table)
    }

    fn note(&mut self, place: &str, problem: &str) {
        if self.notes.len() < MAX_NOTES {
            self.notes.push(printable(&format!("{place}: {problem}")));
        }
    }
}
