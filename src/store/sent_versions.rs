//! `feedkeeper_versions`: a row's version as the provider sent it, where the row cannot tell.
//!
//! - ON UPDATE CURRENT_TIMESTAMP, or a trigger, moves `ut` whenever the site updates a row. For
//!   such a table every write is listed.
//! - An unlisted row of it was last written before the listing began. So a later `ut` in it is
//!   not the provider's.
//! - In other tables a write is listed only for its offset, in an hour that the zone repeats.

use std::collections::HashMap;

use super::version::Version;
use super::{IDS_PER_SELECT, ROWS_PER_INSERT};
use crate::catalog::{Catalog, Value};
use crate::db::dialect::list;
use crate::db::{Connection, DbError};

/// The tables in which every write is listed.
#[derive(Debug, Default)]
pub struct SentVersions(HashMap<String, Listing>);

#[derive(Debug)]
struct Listing {
    /// Entries of an earlier listing have missed the writes in between.
    generation: i64,
    /// By the server's clock, as ON UPDATE writes it.
    since: String,
}

/// What stands in for a stored row's `ut`.
pub struct SentUt {
    pub ut: Value,
    pub utc_offset: Option<i32>,
    pub is_upper_bound: bool,
}

impl SentVersions {
    /// Starts or ends the listing of each table, as `catalog` calls for. Call it outside a
    /// transaction.
    pub async fn reconcile(
        connection: &mut Connection,
        catalog: &Catalog,
    ) -> Result<Self, DbError> {
        let (listed, engine) = (Self::listed(connection).await?, connection.engine());
        let changed = catalog.tables().iter();
        let changed = changed.filter(|it| it.server_sets_ut != listed.0.contains_key(&it.name));
        let statements = changed.map(|table| match engine.text(&table.name) {
            name if table.server_sets_ut => format!(
                "{} INTO feedkeeper_version_tables (table_name, generation, since) \
                 VALUES ({name}, {}, CURRENT_TIMESTAMP)",
                engine.insert_ignore(),
                engine.now()
            ),
            name => format!("DELETE FROM feedkeeper_version_tables WHERE table_name = {name}"),
        });
        let sql = statements.collect::<Vec<_>>().join(";");
        if sql.is_empty() {
            return Ok(listed);
        }
        connection.transact(&sql).await?;
        Self::listed(connection).await
    }

    pub(super) async fn listed(connection: &mut Connection) -> Result<Self, DbError> {
        let sql = "SELECT table_name, generation, since FROM feedkeeper_version_tables";
        let tables = connection.query(sql).await?.into_iter().map(|row| {
            let listing = Listing { generation: row.integer(1), since: row.text(2).to_owned() };
            (row.text(0).to_owned(), listing)
        });
        Ok(Self(tables.collect()))
    }

    /// Whether a write of `version` to `table` is listed.
    pub fn covers(&self, table: &str, version: Version) -> bool {
        version.utc_offset.is_some() || self.0.contains_key(table)
    }

    /// Takes ids with the versions that their rows show, and gives those that are known better.
    pub async fn read(
        &self,
        connection: &mut Connection,
        table: &str,
        rows: &[(i64, Version<'_>)],
    ) -> Result<Vec<(i64, SentUt)>, DbError> {
        let (listing, mut known) = (self.0.get(table), Vec::new());
        for rows in rows.chunks(IDS_PER_SELECT) {
            let sql = format!(
                "SELECT record_id, n, ut, utc_offset FROM feedkeeper_versions \
                 WHERE table_name = {} AND generation = {} AND record_id IN ({})",
                connection.text(table),
                self.generation(table),
                list(rows.iter().map(|(id, _)| id))
            );
            let entries = connection.query(&sql).await?;
            let entries: HashMap<_, _> = entries.iter().map(|it| (it.integer(0), it)).collect();
            for (id, shown) in rows {
                let entry = entries.get(id).filter(|entry| {
                    entry.value(1).as_integer() == shown.n
                        && (listing.is_some() || entry.value(2).as_text() == shown.ut)
                });
                let sent = match (entry, listing) {
                    (Some(entry), _) => SentUt {
                        ut: entry.value(2).clone(),
                        utc_offset: entry.value(3).as_integer().and_then(|it| it.try_into().ok()),
                        is_upper_bound: false,
                    },
                    (None, Some(Listing { since, .. })) if shown.ut >= Some(since) => {
                        let ut = Value::Text(since.into());
                        SentUt { ut, utc_offset: None, is_upper_bound: true }
                    }
                    (None, _) => continue,
                };
                known.push((*id, sent));
            }
        }
        Ok(known)
    }

    /// Within the transaction that wrote the rows.
    pub async fn store(
        &self,
        connection: &mut Connection,
        table: &str,
        written: &[(i64, Version<'_>)],
    ) -> Result<(), DbError> {
        let (engine, generation) = (connection.engine(), self.generation(table));
        let (name, columns) = (engine.text(table), ["generation", "n", "ut", "utc_offset"]);
        let covered: Vec<_> = written.iter().filter(|it| self.covers(table, it.1)).collect();
        for rows in covered.chunks(ROWS_PER_INSERT) {
            let rows = list(rows.iter().map(|(id, version)| {
                let [n, offset] = [version.n, version.utc_offset.map(i64::from)]
                    .map(|number| number.map_or(Value::Null, Value::Integer));
                let ut = version.ut.map_or("NULL".into(), |ut| engine.text(ut));
                format!("({name},{id},{generation},{n},{ut},{offset})")
            }));
            let sql = format!(
                "INSERT INTO feedkeeper_versions (table_name, record_id, {}) VALUES {rows}{}",
                list(columns),
                engine.or_update("table_name, record_id", columns.into_iter())
            );
            connection.execute(&sql).await?;
        }
        Ok(())
    }

    fn generation(&self, table: &str) -> i64 {
        self.0.get(table).map_or(0, |listing| listing.generation)
    }
}
