//! A circuit breaker for each table. When a table refuses file after file, as without a privilege,
//! the rest of its backlog is set aside untried, so that the other files need not wait.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::catalog::{Catalog, TableId};
use crate::ingest::loader::WholeFile;

/// A trigger that refuses only some values hardly fails this many files in a row.
const FAILURES_TO_TRIP: u32 = 16;

#[derive(Default)]
pub(super) struct Breaker(HashMap<String, Streak>);

struct Streak {
    cause: String,
    files: u32,
    /// A file that comes later gets its own try, and so shows when the table works again.
    last_failure: Timestamp,
}

impl Breaker {
    pub fn failed(&mut self, table: &str, cause: &str) {
        let before = self.0.get(table).filter(|streak| streak.cause == cause);
        let (files, last_failure) = (before.map_or(0, |it| it.files) + 1, Timestamp::now());
        self.0.insert(table.to_owned(), Streak { cause: cause.to_owned(), files, last_failure });
    }

    pub fn succeeded(&mut self, catalog: &Catalog, tables: &[TableId]) {
        self.0.retain(|table, _| catalog.find(table).is_none_or(|at| !tables.contains(&at)));
    }

    /// Why the file would fail, if that is as good as certain.
    pub fn cause_for(&self, catalog: &Catalog, file: &WholeFile) -> Option<&str> {
        let (_, streak) = self.0.iter().find(|(table, streak)| {
            streak.files >= FAILURES_TO_TRIP
                && file.source.arrival.microsecond <= streak.last_failure.as_microsecond()
                && catalog
                    .find(table)
                    .is_some_and(|at| file.records.iter().any(|it| it.table == at))
        })?;
        Some(&streak.cause)
    }
}
