//! Each feed table's definition, saved in the backup schema so that a dropped table can come back
//! as it was. The backup's own tables have no defaults, constraints or indexes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::BackupLayout;
use super::table::in_backup;
use crate::catalog::Table;
use crate::db::dialect::{MYSQL_TABLE_OPTIONS, name};
use crate::db::live_schema::LiveColumn;
use crate::db::losses::{self, Loss, Lost};
use crate::db::{Code, Connection, DbError};

const TABLE: &str = "feedkeeper_definitions";

/// Stored as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// CREATE TABLE, as the server prints it. On SQLite each CREATE INDEX follows.
    pub statements: Vec<String>,
    pub columns: Vec<LiveColumn>,
}

/// The saved definitions, by table.
pub async fn read(
    connection: &mut Connection,
    layout: &BackupLayout,
) -> Result<BTreeMap<String, Definition>, DbError> {
    if !layout.backup.contains_key(TABLE) {
        return Ok(BTreeMap::new());
    }
    let from = in_backup(connection.engine(), &layout.settings.schema, TABLE);
    let rows = connection
        .all::<(String, String)>(&format!("SELECT table_name, definition FROM {from}"))
        .await?;
    // One that was damaged by hand counts as missing, and is saved again.
    let parsed = rows
        .into_iter()
        .filter_map(|(table, json)| Some((table, serde_json::from_str(&json).ok()?)));
    Ok(parsed.collect())
}

/// The statements that create each of `tables` as it is now.
pub(super) async fn show(
    connection: &mut Connection,
    tables: &[&str],
) -> Result<BTreeMap<String, Vec<String>>, DbError> {
    let engine = connection.engine();
    let sql = engine.either(
        tables.iter().map(|table| format!("SHOW CREATE TABLE {};", name(table))).collect(),
        "SELECT tbl_name, sql FROM sqlite_schema WHERE type IN ('table', 'index') \
         AND sql IS NOT NULL ORDER BY type DESC, name"
            .to_owned(),
    );
    let mut shown = BTreeMap::<_, Vec<_>>::new();
    // For a view, the server adds further columns.
    for row in connection.query(&sql).await? {
        let (table, create): (String, String) = (row.get(0)?, row.get(1)?);
        if tables.contains(&table.as_str()) {
            shown.entry(table).or_default().push(engine.either(without_counter(&create), create));
        }
    }
    Ok(shown)
}

/// Removes the next AUTO_INCREMENT value, which changes with every insert.
fn without_counter(create: &str) -> String {
    let (body, options) = create.split_at(create.find("\n)").unwrap_or(create.len()));
    match options.split_once(" AUTO_INCREMENT=") {
        Some((before, after)) => {
            format!("{body}{before}{}", after.trim_start_matches(|it: char| it.is_ascii_digit()))
        }
        None => create.to_owned(),
    }
}

/// Whether the table has a saved definition, and is not defined that way.
pub(super) async fn differs(
    connection: &mut Connection,
    layout: &BackupLayout,
    Table { name: table, .. }: &Table,
) -> Result<bool, DbError> {
    let Some(saved) = read(connection, layout).await?.remove(table) else { return Ok(false) };
    Ok(show(connection, &[table]).await?.get(table) != Some(&saved.statements))
}

/// Saves the definitions that have changed. What cannot be done now is left to the next call.
pub async fn save(connection: &mut Connection, layout: &BackupLayout) -> Result<(), DbError> {
    match save_changed(connection, layout).await {
        // A privilege is missing, or a table was just dropped.
        Err(error)
            if error.is_conflict() || error.is_denial() || error.has_code(&[Code::NoSuchTable]) =>
        {
            tracing::debug!("cannot save the tables' definitions: {}", error.server_message());
            Ok(())
        }
        outcome => outcome,
    }
}

async fn save_changed(connection: &mut Connection, layout: &BackupLayout) -> Result<(), DbError> {
    // A table without our triggers may be the stand-in for a dropped one.
    let tables = layout.backed_up_tables.iter().filter(|it| it.newest_trigger() > 0);
    let tables: Vec<_> = tables.map(|backed_up| backed_up.table.name.as_str()).collect();
    if !layout.is_on() || tables.is_empty() {
        return Ok(());
    }
    let (saved, shown) = (read(connection, layout).await?, show(connection, &tables).await?);
    // Read last, because a drop is recorded before the stand-in gets its triggers.
    let losses = losses::all(connection).await?;
    let engine = connection.engine();
    let into = in_backup(engine, &layout.settings.schema, TABLE);
    let mut upserts = Vec::new();
    for (table, statements) in shown {
        let definition = Definition { statements, columns: layout.feed[&table].columns.clone() };
        if saved.get(&table) != Some(&definition)
            && !Loss::new(&table, Lost::Table).is_among(&losses)
        {
            upserts.push(format!(
                "INSERT INTO {into} (table_name, definition) VALUES ({}, {}){}",
                engine.text(&table),
                engine.text(&serde_json::json!(definition).to_string()),
                engine.or_update("table_name", ["definition"].into_iter())
            ));
        }
    }
    if upserts.is_empty() {
        return Ok(());
    }
    if !layout.backup.contains_key(TABLE) {
        let create = format!(
            "CREATE TABLE IF NOT EXISTS {into} (table_name VARCHAR(64) NOT NULL PRIMARY KEY, \
             definition MEDIUMTEXT NOT NULL){}",
            engine.either(MYSQL_TABLE_OPTIONS, "")
        );
        connection.execute_ddl(&create).await?;
    }
    // One by one, since together they may not fit into a packet.
    let write = async |connection: &mut Connection| {
        for upsert in &upserts {
            connection.execute(upsert).await?;
        }
        Ok(())
    };
    connection.transaction(write).await
}
