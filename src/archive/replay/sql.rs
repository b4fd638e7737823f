//! Tells which rows replayed records would change, without writing or locking anything.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::tz::TimeZone;

use crate::catalog::{Catalog, N, Table, UT};
use crate::db::dialect::{list, name};
use crate::db::{Connection, DbError, Row, live_schema};
use crate::feed::Record;
use crate::store::{IDS_PER_SELECT, Version};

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

    /// The id of each record that has no row, or is newer than its row.
    pub async fn effects(
        &self,
        connection: &mut Connection,
        table: &Table,
        records: &[&Record],
        zone: &TimeZone,
    ) -> Result<Vec<(i64, Effect)>, DbError> {
        let columns = list(table.columns[..=UT].iter().map(|column| name(&column.name)));
        let (from, mut effects) = (name(&table.name), Vec::new());
        for records in records.chunks(IDS_PER_SELECT) {
            let mut stored = HashMap::<i64, Row>::new();
            if self.existing.contains(&table.name) {
                let ids = list(records.iter().map(|record| record.id));
                let sql = format!("SELECT {columns} FROM {from} WHERE id IN ({ids})");
                let rows = connection.query(&sql).await?;
                stored.extend(rows.into_iter().map(|row| (row.integer(0), row)));
            }
            effects.extend(records.iter().filter_map(|record| {
                let Some(row) = stored.get(&record.id) else {
                    return Some((record.id, Effect::Add));
                };
                let version = Version::new(Some(row.value(N)), Some(row.value(UT)));
                Version::of(record)
                    .compare(version, zone)
                    .is_gt()
                    .then_some((record.id, Effect::Update))
            }));
        }
        Ok(effects)
    }
}
