//! Gives a dropped table its saved definition back, during a restore.
//!
//! The daemon has usually put the built-in table in its place, and loaded rows into that. Those
//! rows stay, and so do the columns that only the stand-in has. Each step can be repeated.

mod mysql;
mod sqlite;

use serde::Serialize;

use super::definitions::{self, Definition};
use super::table::find;
use super::{BackedUpTable, Differences, IdRange};
use crate::db::dialect::name;
use crate::db::{Connection, DbError, Engine};

/// Where a table could not be made exactly as it was.
#[derive(Debug, Default, Serialize)]
pub struct Deviations {
    /// As `table.column`: the old type could not hold a value that was loaded since.
    pub columns_kept_wider: Vec<String>,
    /// The server's message for each part of a definition that it refused.
    pub definitions_refused: Vec<Refusal>,
}

#[derive(Debug, Serialize)]
pub struct Refusal {
    pub table: String,
    pub part: String,
    pub error: String,
}

impl Deviations {
    /// Notes a refusal, so that the rows are restored all the same. Other errors are passed on.
    fn note(
        &mut self,
        table: &str,
        part: &str,
        outcome: Result<(), DbError>,
    ) -> Result<(), DbError> {
        match outcome {
            Err(error @ (DbError::Refused(_) | DbError::Server { .. })) if !error.is_outage() => {
                let (table, part) = (table.to_owned(), part.to_owned());
                self.definitions_refused.push(Refusal {
                    table,
                    part,
                    error: error.server_message(),
                });
                Ok(())
            }
            outcome => outcome,
        }
    }
}

/// Creates a table that is missing. Constraints that may need other tables' rows come later.
pub async fn create(
    connection: &mut Connection,
    table: &str,
    saved: &Definition,
) -> Result<(), DbError> {
    let sql = match connection.engine() {
        Engine::MySql => mysql::create(table, saved),
        Engine::Sqlite => saved.statements.first().cloned().unwrap_or_default(),
    };
    // If the server refuses, the built-in table stands in, and `columns` reports the cause.
    Deviations::default().note(table, "", connection.execute_ddl(&sql).await)
}

/// Restores the columns, their order and the table's options.
pub async fn columns(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    saved: &Definition,
    deviations: &mut Deviations,
) -> Result<(), DbError> {
    let (table, present) = (&backed_up.table.name, statements_of(connection, backed_up).await?);
    let outcome = match connection.engine() {
        _ if present.first() == saved.statements.first() => Ok(()),
        Engine::MySql => mysql::alter(connection, backed_up, saved, &present, deviations).await,
        Engine::Sqlite => sqlite::rebuild(connection, backed_up, saved).await,
    };
    deviations.note(table, "its columns", outcome)
}

/// Adds the missing plain indexes or, once the rows are back, the keys and constraints that could
/// refuse a row.
pub async fn keys(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    saved: &Definition,
    are_rows_back: bool,
    deviations: &mut Deviations,
) -> Result<(), DbError> {
    let (engine, present) = (connection.engine(), statements_of(connection, backed_up).await?);
    let [present, wanted] = [&present, &saved.statements].map(|statements| match engine {
        Engine::MySql => mysql::Parts::of(statements).keys,
        Engine::Sqlite => statements.iter().skip(1).map(String::as_str).collect(),
    });
    for key in wanted.into_iter().filter(|key| !present.contains(key)) {
        let is_plain = ["KEY ", "CREATE INDEX "].iter().any(|start| key.starts_with(start));
        if is_plain != are_rows_back {
            let add = format!("ALTER TABLE {} ADD {key}", backed_up.feed_name());
            let outcome = connection.execute_ddl(engine.either(&add, key)).await;
            deviations.note(&backed_up.table.name, key, outcome)?;
        }
    }
    Ok(())
}

async fn statements_of(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
) -> Result<Vec<String>, DbError> {
    let mut shown = definitions::show(connection, &[&backed_up.table.name]).await?;
    Ok(shown.remove(&backed_up.table.name).unwrap_or_default())
}

/// Gives the backup's rows within `range` what [`columns`] gave the rows that were loaded since:
/// defaults in place of NULL, and a FLOAT's precision. Otherwise the restore would undo that.
pub async fn align_backup(
    connection: &mut Connection,
    backed_up: &BackedUpTable,
    range: IdRange,
) -> Result<Differences, DbError> {
    let (feed, backup, covered) =
        (backed_up.feed_name(), backed_up.backup_name(), range.condition());
    let mut sql = String::new();
    for column in &backed_up.columns {
        let (quoted, is_float) = (name(&column.name), column.base_type() == "float");
        if find(backed_up.backup_columns(), &column.name).is_none() {
            continue;
        }
        let in_feed = format!("(SELECT f.{quoted} FROM {feed} f WHERE f.id = b.id)");
        let mut is_stale = format!("{quoted} IS NULL");
        if is_float {
            is_stale += &format!(" OR ABS({quoted} - {in_feed}) <= ABS({quoted}) * 1e-6");
        }
        if is_float || column.default.is_some() || !column.nullable {
            sql += &format!(
                "UPDATE {backup} AS b SET {quoted} = {in_feed} WHERE {covered} AND ({is_stale}) \
                 AND {in_feed} IS NOT NULL;"
            );
        }
        if !column.nullable {
            let blank = backed_up.engine.literal(&column.to_column().fallback);
            sql += &format!(
                "UPDATE {backup} SET {quoted} = {blank} WHERE {covered} AND {quoted} IS NULL;"
            );
        }
    }
    if !sql.is_empty() {
        connection.with_writer_lock(async |it| it.execute(&sql).await).await?;
    }
    Ok(Differences::default())
}
