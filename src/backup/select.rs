//! Resolves the table names that a command was given.

use super::BackupError;
use super::sql::{self, BackedUpTable, BackupLayout};
use crate::db::losses::{self, Loss};
use crate::db::{Connection, DbError};

/// The tables that the operator named, or all of them.
pub(super) fn select_tables<'a>(
    layout: &'a BackupLayout,
    tables: &[String],
) -> Result<Vec<&'a BackedUpTable>, BackupError> {
    if let Some(unknown) = tables.iter().find(|table| layout.catalog.find(table).is_none()) {
        return Err(BackupError::UnknownTable(unknown.clone()));
    }
    let backed_up_tables = layout.backed_up_tables.iter();
    Ok(backed_up_tables.filter(|it| tables.is_empty() || it.table.is_among(tables)).collect())
}

/// Like [`select_tables`], split into the names of tables that only the backup has, and the rest.
pub(super) fn lost_and_existing<'a>(
    layout: &'a BackupLayout,
    tables: &[String],
) -> Result<(Vec<String>, Vec<&'a BackedUpTable>), BackupError> {
    let mut lost = sql::restore::lost_tables(layout);
    lost.retain(|table| tables.is_empty() || tables.contains(table));
    let existing: Vec<_> = tables.iter().filter(|it| !lost.contains(it)).cloned().collect();
    let mut backed_up_tables = select_tables(layout, &existing)?;
    backed_up_tables.retain(|it| tables.is_empty() || it.table.is_among(tables));
    Ok((lost, backed_up_tables))
}

/// Like [`select_tables`], for tables with history. Fails if a named table has none.
pub(super) fn with_history<'a>(
    layout: &'a BackupLayout,
    tables: &[String],
) -> Result<Vec<&'a BackedUpTable>, BackupError> {
    let mut backed_up_tables = select_tables(layout, tables)?;
    backed_up_tables.retain(|backed_up| backed_up.has_history());
    let is_without =
        |table: &&String| !layout.backed_up(table).is_some_and(BackedUpTable::has_history);
    match tables.iter().find(is_without) {
        Some(table) => Err(BackupError::NoHistory(table.clone())),
        None if backed_up_tables.is_empty() => Err(BackupError::Empty),
        None => Ok(backed_up_tables),
    }
}

/// Like [`with_history`], without history that is no longer kept up, which lacks the later changes.
pub(super) fn with_kept_history<'a>(
    layout: &'a BackupLayout,
    tables: &[String],
) -> Result<Vec<&'a BackedUpTable>, BackupError> {
    if !layout.is_on() {
        return Err(BackupError::Off);
    }
    let (kept, ended): (Vec<_>, Vec<_>) =
        with_history(layout, tables)?.into_iter().partition(|it| it.keeps_history);
    match ended.first().filter(|_| !tables.is_empty()) {
        Some(backed_up) => Err(BackupError::NoHistory(backed_up.table.name.clone())),
        None => Ok(kept),
    }
}

/// The recorded losses of the tables that the operator named, or of all.
pub(super) async fn losses_in(
    connection: &mut Connection,
    layout: &BackupLayout,
    tables: &[String],
) -> Result<Vec<Loss>, DbError> {
    let mut losses = losses::all(connection).await?;
    losses.retain(|loss| {
        let is_named = layout.catalog.named(&loss.table).is_some_and(|it| it.is_among(tables));
        tables.is_empty() || is_named || tables.contains(&loss.table)
    });
    Ok(losses)
}
