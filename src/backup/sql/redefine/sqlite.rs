//! Replaces the stand-in within one transaction, since SQLite cannot alter a column.

use crate::backup::sql::BackedUpTable;
use crate::backup::sql::definitions::Definition;
use crate::backup::sql::table::find;
use crate::catalog::{Catalog, Value};
use crate::db::dialect::{list, name};
use crate::db::{Connection, DbError, Engine, ddl};

pub(super) async fn rebuild(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    saved: &Definition,
) -> Result<(), DbError> {
    // Otherwise DROP TABLE would delete the rows that refer to this table.
    connection.execute("PRAGMA foreign_keys = OFF").await?;
    let replace = async |it: &mut Connection| replace(it, backed_up, saved).await;
    let replaced =
        connection.retry_on_conflict(async |it| it.with_writer_lock(replace).await).await;
    replaced.and(connection.execute("PRAGMA foreign_keys = ON").await.map(drop))
}

async fn replace(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    saved: &Definition,
) -> Result<(), DbError> {
    let (table, feed, engine) = (&backed_up.table.name, backed_up.feed_name(), Engine::Sqlite);
    let built_in = Catalog::built_in();
    let indexes = built_in.named(table).into_iter().flat_map(|it| &it.indexes);
    let attached = format!(
        "SELECT sql FROM sqlite_schema WHERE tbl_name = {} AND type <> 'table' AND sql IS NOT NULL \
         AND name NOT IN ({})",
        engine.text(table),
        list(indexes.map(|index| engine.text(&ddl::sqlite_index_name(table, index))))
    );
    let attached = connection.all::<String>(&attached).await?;

    let mut statements = vec![
        format!("CREATE TEMP TABLE feedkeeper_since AS SELECT * FROM {feed}"),
        format!("DROP TABLE {feed}"),
    ];
    statements.extend(saved.statements.first().cloned());
    let (mut columns, mut values, mut converted) = (Vec::new(), Vec::new(), Vec::new());
    for column in &backed_up.columns {
        let quoted = name(&column.name);
        let old = find(&saved.columns, &column.name);
        if old.is_none() {
            statements.push(format!("ALTER TABLE {feed} ADD COLUMN {quoted} {}", column.sql_type));
        }
        let blank = old.map(|old| old.to_column().fallback).unwrap_or_default();
        values.push(format!("COALESCE({quoted}, {})", engine.literal(&blank)));
        converted.push(format!(
            "(+f.{quoted} <> +s.{quoted} AND CAST(f.{quoted} AS TEXT) <> CAST(s.{quoted} AS TEXT))"
        ));
        columns.push(quoted);
    }
    for old in saved.columns.iter().filter(|old| !old.is_generated()) {
        let column = old.to_column();
        if column.required && find(&backed_up.columns, &old.name).is_none() {
            columns.push(name(&old.name));
            values.push(engine.literal(&column.fallback));
        }
    }
    let (columns, values) = (list(columns), list(values));
    statements
        .push(format!("INSERT INTO {feed} ({columns}) SELECT {values} FROM feedkeeper_since"));
    statements.extend(attached);
    connection.execute_ddl(&statements.join(";")).await?;

    // A column's affinity can turn '007' into 7.
    let sql = format!(
        "SELECT s.id FROM feedkeeper_since s LEFT JOIN {feed} f ON f.id = s.id \
         WHERE f.id IS NULL OR {} LIMIT 1; DROP TABLE feedkeeper_since",
        converted.join(" OR ")
    );
    connection.first(&sql).await?.map_or(Ok(()), |id: Value| {
        Err(DbError::Refused(format!("they would change the row with id {id}")))
    })
}
