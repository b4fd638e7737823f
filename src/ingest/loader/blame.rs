//! Finds out, by trying, whether a refusal is a record's fault, and which record and column it is.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{LoadError, Loader, Pieces, Source, Transaction};
use crate::catalog::{Catalog, DEL, ID, N, Table, Value};
use crate::changes::Change;
use crate::db::DbError;
use crate::feed::{BadRecord, Fault, Record};
use crate::store::{self, LockWait};

/// The feed waits while a failing record is searched for.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(3);

impl Transaction<'_> {
    /// Writes `records` in order, halving whatever part is refused until one record remains.
    pub(super) async fn write_all_but_refused<'r>(
        &mut self,
        records: &[&'r Record],
    ) -> Result<Vec<Change<'r>>, LoadError> {
        let (mut parts, mut all_changes, started) = (vec![records], Vec::new(), Instant::now());
        while let Some(part) = parts.pop() {
            match (self.writer().try_write(part).await, part) {
                (Ok((written, changes)), _) => {
                    self.staged.written += written;
                    all_changes.extend(changes);
                }
                (Err(DbError::Refused(message)), [record]) => {
                    let fault = self.fault_of(record, message).await?;
                    let bad = BadRecord { ordinal: record.ordinal, fault };
                    self.staged.skipped.add(&bad, self.loader.on_bad_record())?;
                    if started.elapsed() > SEARCH_TIMEOUT {
                        self.staged.skipped.check(self.loader.on_bad_record())?;
                    }
                }
                (Err(DbError::Refused(_)), [_, _, ..]) => {
                    let (first, second) = part.split_at(part.len() / 2);
                    parts.extend([second, first]);
                }
                (Err(error), _) => return Err(error.into()),
            }
        }
        Ok(all_changes)
    }

    /// A refusal is the record's fault only if the table takes the same write with other values.
    /// If it takes none, as with a broken trigger, this fails with the server's message.
    async fn fault_of(&mut self, record: &Record, message: String) -> Result<Fault, DbError> {
        let catalog = Arc::clone(&self.loader.context.catalog);
        let table = catalog.table(record.table);
        let blank = self.blank_like(table, record).await?;
        let named = column_named_in(&message, table);
        let column = match self.writer().refusal_of(&blank).await? {
            None if named.is_some() => named,
            None => self.refused_column(record, &message).await?,
            // The blanks can break another rule, such as a CHECK on a NOT NULL column.
            Some(other) if other != message => {
                let found = self.refused_column(record, &message).await?;
                Some(found.ok_or_else(|| DbError::Unusable(message.clone()))?)
            }
            Some(_) => return Err(DbError::Unusable(message)),
        };
        let advice = format!(
            "The database said: {message}. If the value is right, change the table to take it \
             (`feedkeeper schema widen --apply` does for the usual causes); if not, correct the file. \
             Then load it again, with `feedkeeper errors retry` if it is in Error/."
        );
        Ok(Fault {
            line: Some(record.line),
            table: Some(table.name.clone()),
            id: Some(record.id.to_string()),
            column: column.map(|at| table.columns[at].name.clone()),
            value: column.and_then(|at| record.values[at].as_ref()).map(ToString::to_string),
            ..Fault::new(cause_of(&message), advice)
        })
    }

    /// A record with none of the values of `record`, that leads to the same kind of write: the
    /// next version of its row if that is stored, and otherwise a new row.
    async fn blank_like(&mut self, table: &Table, record: &Record) -> Result<Record, DbError> {
        let (id, n) = match store::stored_n(&mut self.loader.connection, table, record.id).await? {
            Some(n) => (record.id, n.saturating_add(1)),
            None => (0, 0),
        };
        let mut values = vec![None; record.values.len()];
        (values[ID], values[N]) = (Some(Value::Integer(id)), Some(Value::Integer(n)));
        Ok(Record { id, values, utc_offset: None, ..*record })
    }

    /// Unique keys, CHECKs and triggers name no column, so this finds one without which the record
    /// is taken. It fails if a trigger refuses other values of that column just the same.
    async fn refused_column(
        &mut self,
        record: &Record,
        message: &str,
    ) -> Result<Option<usize>, DbError> {
        // A CHECK, a foreign key or a column's type may rightly refuse an invented value too.
        let may_be_trigger = !message.to_lowercase().contains("constraint")
            && column_named_in(message, self.loader.context.catalog.table(record.table)).is_none();
        let with = |column: usize, value| {
            let mut changed = Record { values: record.values.clone(), ..*record };
            changed.values[column] = value;
            changed
        };
        for (column, value) in record.values.iter().enumerate().skip(DEL) {
            let Some(value) = value else { continue };
            if self.writer().refusal_of(&with(column, None)).await?.is_some() {
                continue;
            }
            if let Some(other) = other_than(value).filter(|_| may_be_trigger)
                && let Some(again) = self.writer().refusal_of(&with(column, Some(other))).await?
                && again == message
            {
                return Err(DbError::Unusable(again));
            }
            return Ok(Some(column));
        }
        Ok(None)
    }
}

impl Loader {
    /// Such as `line 4, venue 17`: the first record of a file that cannot be written, whatever the
    /// error. `None` if it is not found quickly.
    pub async fn failing_record(&mut self, source: &Source) -> Result<Option<String>, LoadError> {
        let (started, catalog) = (Instant::now(), Arc::clone(&self.context.catalog));
        let (mut pieces, _) = Pieces::open(source, &self.context)?;
        while let Some(piece) = pieces.next().await? {
            let records: Vec<_> = piece.records.iter().collect();
            // The lengths of the longest start that is taken, and of the shortest that is not.
            let (mut taken, mut failing) = (0, records.len() + 1);
            while failing - taken > 1 {
                if started.elapsed() > SEARCH_TIMEOUT {
                    return Ok(None);
                }
                let length =
                    if failing > records.len() { failing - 1 } else { taken.midpoint(failing) };
                match self.takes(&catalog, &records[..length]).await? {
                    true => taken = length,
                    false => failing = length,
                }
            }
            if let Some(Record { line, table, id, .. }) = records.get(taken) {
                return Ok(Some(format!("line {line}, {} {id}", catalog.table(*table).name)));
            }
        }
        Ok(None)
    }

    /// In a transaction of its own, since some errors end theirs.
    async fn takes(
        &mut self,
        catalog: &Arc<Catalog>,
        records: &[&Record],
    ) -> Result<bool, LoadError> {
        let mut transaction = self.begin(catalog, LockWait::Skip).await?;
        let written = transaction.writer().write(records).await;
        transaction.roll_back(Ok(())).await?;
        match written {
            Err(error) if error.ends_connection() => Err(error.into()),
            written => Ok(written.is_ok()),
        }
    }
}

/// An ordinary value of the same type.
fn other_than(value: &Value) -> Option<Value> {
    let other = match value {
        Value::Null => return None,
        Value::Integer(_) => Value::Integer(2),
        Value::Decimal(_) => Value::Decimal(2.0),
        Value::Text(_) => Value::Text("other".into()),
    };
    (other != *value).then_some(other)
}

/// Files are grouped by their cause, and the server's own words differ from file to file.
fn cause_of(message: &str) -> String {
    const KINDS: [(&str, &str); 6] = [
        ("Incorrect string value", "a character that its column cannot hold"),
        ("Out of range value", "a number that is outside its column's range"),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::DeclaredType;

    #[test]
    fn both_servers_ways_of_naming_a_column_are_read() {
        let table = Table::new("venue", [DeclaredType::Text.column("name")]);
        let messages = [
            "Data too long for column 'name' at row 1",
            "Incorrect string value: 'for column x' for column `feed`.`venue`.`name` at row 7",
            "Data too long for column 'note' at row 1",
        ];
        let name = table.position("name");
        assert_eq!(messages.map(|it| column_named_in(it, &table)), [name, name, None]);
    }
}
