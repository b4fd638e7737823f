//! `feedkeeper_change_settings`: what each daemon asks of the log, and what is in force.
//!
//! Every writer obeys what is in force, whatever its own settings say. That is the union of what
//! the daemons ask for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::sql;
use crate::catalog::Catalog;
use crate::config::Changes;
use crate::db::{Connection, DbError, writer_lock};

/// The `node` of the row that is in force.
const IN_FORCE: &str = "";

#[derive(Debug, Clone, PartialEq)]
pub struct Setting {
    /// Empty means all.
    pub tables: BTreeSet<String>,
    pub keep: Duration,
}

impl Setting {
    fn of(changes: &Changes) -> Self {
        let tables = changes.tables.iter().map(|name| table_name(name)).collect();
        let keep = i64::try_from(changes.keep.as_millis()).unwrap_or(i64::MAX);
        Self { tables, keep: Duration::from_millis(keep.unsigned_abs()) }
    }

    pub(super) fn covers(&self, table: &str) -> bool {
        self.tables.is_empty() || self.tables.contains(table)
    }

    fn union(self, other: Self) -> Self {
        let has_all = self.tables.is_empty() || other.tables.is_empty();
        let tables = if has_all { BTreeSet::new() } else { &self.tables | &other.tables };
        Self { tables, keep: self.keep.max(other.keep) }
    }
}

/// A table's name in entries, given that or the name of its element, in any letter case.
pub(super) fn table_name(name: &str) -> String {
    Catalog::built_in().named(name).map_or_else(|| name.to_lowercase(), |it| it.name.clone())
}

/// `None` while the log is off.
pub async fn in_force(connection: &mut Connection) -> Result<Option<Setting>, DbError> {
    Ok(read(connection).await?.remove(IN_FORCE))
}

/// Records what `node` asks for. If that changes which tables are logged, readers get a reset.
pub async fn declare(
    connection: &mut Connection,
    node: &str,
    changes: Option<&Changes>,
) -> Result<(), DbError> {
    let own = changes.map(Setting::of);
    if read(connection).await?.remove(node) == own {
        return Ok(());
    }
    let change = async |connection: &mut Connection| {
        write(connection, node, own.as_ref()).await?;
        let mut all = read(connection).await?;
        let before = all.remove(IN_FORCE);
        let after = all.into_values().reduce(Setting::union);
        write(connection, IN_FORCE, after.as_ref()).await?;
        if before.map(|it| it.tables) != after.map(|it| it.tables) {
            sql::insert_reset(connection).await?;
            writer_lock::note_schema_change(connection).await?;
        }
        Ok(())
    };
    connection.with_writer_lock(change).await
}

/// How long entries are kept, once `node` has declared `changes`.
pub(super) async fn keep(
    connection: &mut Connection,
    node: &str,
    changes: Option<&Changes>,
) -> Result<Duration, DbError> {
    let mut others = read(connection).await?;
    others.retain(|other, _| ![IN_FORCE, node].contains(&other.as_str()));
    let longest = others.into_values().chain(changes.map(Setting::of)).map(|it| it.keep).max();
    Ok(longest.unwrap_or(Changes::default().keep))
}

async fn read(connection: &mut Connection) -> Result<BTreeMap<String, Setting>, DbError> {
    let sql = "SELECT node, table_names, keep_ms FROM feedkeeper_change_settings";
    let rows = connection.all::<(String, String, u64)>(sql).await?;
    let settings = rows.into_iter().map(|(node, tables, keep_ms)| {
        let tables = tables.lines().map(str::to_owned).collect();
        (node, Setting { tables, keep: Duration::from_millis(keep_ms) })
    });
    Ok(settings.collect())
}

async fn write(
    connection: &mut Connection,
    node: &str,
    setting: Option<&Setting>,
) -> Result<(), DbError> {
    let node = connection.text(node);
    let mut sql = format!("DELETE FROM feedkeeper_change_settings WHERE node = {node}");
    if let Some(Setting { tables, keep }) = setting {
        sql += &format!(
            "; INSERT INTO feedkeeper_change_settings (node, table_names, keep_ms) \
             VALUES ({node},{},{})",
            connection.text(&Vec::from_iter(tables.iter().cloned()).join("\n")),
            keep.as_millis()
        );
    }
    connection.execute(&sql).await.map(drop)
}
