//! Tells which rows replayed records would change, without writing or locking anything.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::tz::TimeZone;

use crate::catalog::{Catalog, N, Table, UT};
use crate::db::{Connection, DbError, live_schema};
use crate::feed::Record;
use crate::store::{Version, select_rows};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Effect {
    Add,
    Update,
}

pub struct Preview {
    /// The live catalog, plus the built-in tables that a writer would create first.
    pub catalog: Arc<Catalog>,
    existing: BTreeSet<String>,
}

impl Preview {
    pub async fn start(connection: &mut Connection) -> Result<Self, DbError> {
        let existing = live_schema::table_names(connection).await?;
        let (live, built_in) = (live_schema::catalog(connection).await?, Catalog::built_in());
        let missing = built_in.tables().iter().filter(|table| !existing.contains(&table.name));
        let catalog = Catalog::new(live.tables().iter().chain(missing).cloned().collect());
        Ok(Self { catalog: Arc::new(catalog), existing })
    }

    pub fn exists(&self, table: &Table) -> bool {
        self.existing.contains(&table.name)
    }

    /// The id of each record that has no row, or is newer than its row.
    pub async fn effects(
        &self,
        connection: &mut Connection,
        table: &Table,
        records: &[&Record],
        zone: &TimeZone,
    ) -> Result<Vec<(i64, Effect)>, DbError> {
        let ids = records.iter().map(|record| record.id).filter(|_| self.exists(table));
        let stored = select_rows(connection, table, UT + 1, &Vec::from_iter(ids), "").await?;
        let effects = records.iter().filter_map(|record| {
            let Some(row) = stored.get(&record.id) else { return Some((record.id, Effect::Add)) };
            let version = Version::new(Some(row.value(N)), Some(row.value(UT)));
            Version::of(record)
                .compare(version, zone)
                .is_gt()
                .then_some((record.id, Effect::Update))
        });
        Ok(effects.collect())
    }
}
