//! Finds the record and the column behind a refusal that only the server noticed.

use std::sync::Arc;

use super::{LoadError, Loader, Staged};
use crate::catalog::{Catalog, DEL, Table};
use crate::db::{self, DbError};
use crate::feed::{BadRecord, Fault, Record};

/// Writes `records` in order, halving whatever part is refused until one record remains.
pub(super) async fn write_all_but_refused(
    loader: &mut Loader,
    records: &[&Record],
    staged: &mut Staged,
) -> Result<(), LoadError> {
    let catalog = Arc::clone(&loader.reading.catalog);
    let mut parts = vec![records];
    while let Some(part) = parts.pop() {
        let attempt =
            db::try_write(&mut loader.connection, &catalog, part, &mut loader.rules, true);
        match (attempt.await, part) {
            (Ok(written), _) => staged.written += written,
            (Err(DbError::Refused(message)), [record]) => {
                let fault = describe(loader, &catalog, record, &message).await?;
                staged
                    .skipped
                    .add(&BadRecord { ordinal: record.ordinal, fault }, loader.on_bad_record)?;
            }
            (Err(DbError::Refused(_)), [_, _, ..]) => {
                let (first, second) = part.split_at(part.len() / 2);
                parts.extend([second, first]);
            }
            (Err(error), _) => return Err(error.into()),
        }
    }
    Ok(())
}

async fn describe(
    loader: &mut Loader,
    catalog: &Catalog,
    record: &Record,
    message: &str,
) -> Result<Fault, DbError> {
    let table = catalog.table(record.table);
    let column = match column_named_in(message, table) {
        Some(column) => Some(column),
        None => column_by_trial(loader, catalog, record).await?,
    };
    let advice = format!(
        "The database said: {message}. If the value is right, change the table to take it \
         (`feedkeeper schema widen` does for the usual causes); if not, correct the file. \
         Then load it again, with `feedkeeper errors retry` if it is in Error/."
    );
    Ok(Fault {
        line: Some(record.line),
        table: Some(table.name.clone()),
        id: Some(record.id.to_string()),
        column: column.map(|at| table.columns[at].name.clone()),
        value: column.and_then(|at| record.values[at].as_ref()).map(ToString::to_string),
        ..Fault::new(cause_of(message), advice)
    })
}

/// Files are grouped by their cause, and the server's own words differ from file to file.
fn cause_of(message: &str) -> String {
    const KINDS: [(&str, &str); 6] = [
        ("Incorrect string value", "a character that its column cannot hold"),
        ("Out of range value", "a number that is too large for its column"),
        ("Data too long", "text that is too long for its column"),
        ("Data truncated", "a value that its column does not allow"),
        ("Duplicate entry", "a duplicate in a unique key"),
        ("UNIQUE constraint", "a duplicate in a unique key"),
    ];
    let kind = KINDS.iter().find(|(opening, _)| message.starts_with(opening));
    let because = kind.map(|(_, kind)| format!(" for {kind}")).unwrap_or_default();
    format!("the database refuses this record{because}")
}

/// Reads `... for column 'name' at row 1`, or MariaDB's ``for column `db`.`table`.`name` at``.
fn column_named_in(message: &str, table: &Table) -> Option<usize> {
    let (_, named) = message.rsplit_once("for column ")?;
    let name = named.split(" at row").next()?.rsplit('.').next()?;
    table.position(name.trim_matches(['\'', '`']))
}

/// Unique keys, CHECKs and triggers name no column: finds one without which the record is taken.
async fn column_by_trial(
    loader: &mut Loader,
    catalog: &Catalog,
    record: &Record,
) -> Result<Option<usize>, DbError> {
    for column in (DEL..record.values.len()).filter(|at| record.values[*at].is_some()) {
        let mut without = Record { values: record.values.clone(), ..*record };
        without.values[column] = None;
        match db::try_write(&mut loader.connection, catalog, &[&without], &mut loader.rules, false)
            .await
        {
            Ok(_) => return Ok(Some(column)),
            Err(DbError::Refused(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}
