//! A row's version as the provider sent it, where the row cannot tell.
//!
//! - ON UPDATE CURRENT_TIMESTAMP, or a trigger, moves `ut` whenever the site updates a row. For
//!   such a table, and one whose triggers are hidden, every write is listed.
//! - An unlisted row of it was last written before the listing began. So a later `ut` in it is
//!   not the provider's.
//! - In other tables a write is listed only for its offset, in an hour that the zone repeats.

use std::collections::HashMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::version::Version;
use crate::catalog::{Catalog, Table, Value};
use crate::db::{Connection, DbError};

/// The tables in which every write is listed.
#[derive(Debug, Default)]
pub struct SentVersions(HashMap<String, Listing>);

#[derive(Debug)]
struct Listing {
    /// Entries of an earlier listing have missed the writes in between.
    generation: i64,
    /// By the server's clock, as ON UPDATE writes it. By the feed's if triggers are only hidden.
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
        zone: &TimeZone,
    ) -> Result<Self, DbError> {
        let (listed, engine) = (Self::listed(connection).await?, connection.engine());
        let needs_listing = |table: &Table| table.server_sets_ut || table.may_hide_triggers;
        let changed = catalog.tables().iter();
        let changed = changed.filter(|it| needs_listing(it) != listed.0.contains_key(&it.name));
        // Most likely no hidden trigger sets `ut`, so every `ut` up to the feed's present counts.
        let feed_now = zone.to_datetime(Timestamp::now()).strftime("'%F %T'").to_string();
        let statements = changed.map(|table| match engine.text(&table.name) {
            name if needs_listing(table) => format!(
                "{} INTO feedkeeper_version_tables (table_name, generation, since) \
                 VALUES ({name}, {}, {})",
                engine.insert_ignore(),
                engine.now(),
                if table.server_sets_ut { "CURRENT_TIMESTAMP" } else { &feed_now }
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

    pub async fn listed(connection: &mut Connection) -> Result<Self, DbError> {
        let sql = "SELECT table_name, generation, since FROM feedkeeper_version_tables";
        let tables = connection.all(sql).await?.into_iter();
        let tables =
            tables.map(|(table, generation, since)| (table, Listing { generation, since }));
        Ok(Self(tables.collect()))
    }

    /// Whether a write of `version` to `table` is listed.
    pub fn covers(&self, table: &str, version: Version) -> bool {
        version.utc_offset.is_some() || self.0.contains_key(table)
    }

    /// What stands in for the `ut` of a row that shows the version `shown`. `entry` is its
    /// generation, `n`, `ut` and offset.
    pub fn sent_ut(
        &self,
        table: &str,
        shown: Version,
        entry: Option<&[Value; 4]>,
    ) -> Option<SentUt> {
        let listing = self.0.get(table);
        let entry = entry.filter(|[generation, n, ut, _]| {
            generation.as_integer() == Some(self.generation(table))
                && n.as_integer() == shown.n
                && (listing.is_some() || ut.as_text() == shown.ut)
        });
        match (entry, listing) {
            (Some([.., ut, offset]), _) => {
                let utc_offset = offset.as_integer().and_then(|it| it.try_into().ok());
                Some(SentUt { ut: ut.clone(), utc_offset, is_upper_bound: false })
            }
            (None, Some(Listing { since, .. })) if shown.ut >= Some(since) => {
                let ut = Value::Text(since.into());
                Some(SentUt { ut, utc_offset: None, is_upper_bound: true })
            }
            (None, _) => None,
        }
    }

    pub fn generation(&self, table: &str) -> i64 {
        self.0.get(table).map_or(0, |listing| listing.generation)
    }
}
