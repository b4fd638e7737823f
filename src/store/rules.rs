//! What a writer remembers about the tables between transactions.

use std::collections::HashMap;

use jiff::tz::TimeZone;

use super::arrivals::Arrivals;
use super::statements::Pacing;
use super::{Rule, Written, changed_ids};
use crate::catalog::{Catalog, Table};
use crate::changes::{self, LoggedTables};
use crate::config::Config;
use crate::db::dialect::name;
use crate::db::{Connection, DbError, Engine, live_schema, nodes};

#[derive(Debug, Default)]
pub struct WriteRules {
    /// Tables whose changed ids are listed for the statistics script.
    tracked: Vec<String>,
    /// Whether a change to any other table starts the script too.
    all_tables_count: bool,
    pub logged: LoggedTables,
    pub(super) pacing: HashMap<String, Pacing>,
    /// By table, the definition that was last found to agree with the catalog.
    definitions: HashMap<String, String>,
    pub(super) arrivals: Arrivals,
    /// The feed's. `None` is UTC.
    zone: Option<TimeZone>,
}

impl WriteRules {
    /// Prepares for writing the tables of `catalog`. Call it outside a transaction.
    pub async fn learn(
        &mut self,
        connection: &mut Connection,
        config: &Config,
        catalog: &Catalog,
    ) -> Result<(), DbError> {
        self.arrivals = Arrivals::reconcile(connection, catalog, &config.feed.time_zone).await?;
        self.zone = Some(config.feed.time_zone.clone());
        self.definitions.clear();
        self.learn_tracked(connection, config).await?;
        // Last, so that after a failure it still fits the catalog that stays in use.
        self.logged = LoggedTables::read(connection, catalog).await?;
        Ok(())
    }

    pub(super) fn rule(&self, overwrites: bool) -> Rule {
        let zone = self.zone.clone().unwrap_or(TimeZone::UTC);
        Rule::new(&zone, self.arrivals.assumed.unwrap_or_default(), overwrites)
    }

    /// Tracks what this process's settings name and what any daemon's do, since a script would
    /// never hear of a row that another writer left off its list.
    pub async fn learn_tracked(
        &mut self,
        connection: &mut Connection,
        config: &Config,
    ) -> Result<(), DbError> {
        let own = config.statistics.as_ref().map(|statistics| &statistics.track);
        self.tracked = nodes::tracked_tables(connection).await?;
        self.tracked.extend(own.into_iter().flatten().cloned());
        self.all_tables_count = own.unwrap_or(&self.tracked).is_empty();
        Ok(())
    }

    /// Tells the statistics script and the change log's readers of rows that the open transaction
    /// has changed without a [`super::Writer`].
    pub async fn note_changed(
        &self,
        connection: &mut Connection,
        table: &Table,
        ids: &[i64],
    ) -> Result<Written, DbError> {
        if !ids.is_empty() {
            changes::reset(connection, table).await?;
        }
        self.note_for_statistics(connection, table, ids).await
    }

    pub(super) async fn note_for_statistics(
        &self,
        connection: &mut Connection,
        table: &Table,
        ids: &[i64],
    ) -> Result<Written, DbError> {
        let is_tracked = table.is_among(&self.tracked);
        if is_tracked {
            changed_ids::list_rows(connection, &table.name, ids).await?;
        }
        let statistics_are_due = !ids.is_empty() && (is_tracked || self.all_tables_count);
        let rows = ids.len() as u64;
        Ok(Written { rows, by_table: [(table.name.clone(), rows)].into(), statistics_are_due })
    }

    /// Fails if a column's type has changed since the catalog was read, because a server rounds
    /// and cuts some values without an error. Call it after a locking read, which blocks any ALTER.
    pub(super) async fn ensure_definition(
        &mut self,
        connection: &mut Connection,
        table: &Table,
    ) -> Result<(), DbError> {
        if connection.engine() == Engine::Sqlite {
            return Ok(());
        }
        // Far cheaper than information_schema. Its last line holds the next AUTO_INCREMENT value.
        let sql = format!("SHOW CREATE TABLE {}", name(&table.name));
        // A view's row has more columns.
        let shown: String = connection.query(&sql).await?.pop().unwrap_or_default().get(1)?;
        let definition = shown.rsplit_once("\n)").map_or("", |(columns, _)| columns);
        if self.definitions.get(&table.name).is_none_or(|known| known != definition) {
            if !live_schema::has_types_of(connection, table).await? {
                return Err(DbError::SchemaChanged);
            }
            self.definitions.insert(table.name.clone(), definition.to_owned());
        }
        Ok(())
    }
}
