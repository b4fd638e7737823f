//! The steps of a write: read the stored versions, fold the records over them, write what changed.

use std::collections::{BTreeMap, HashMap};

use super::fold::{Fold, Stored};
use super::{
    Backup, LockWait, Outcome, Rule, Version, WriteOptions, WriteRules, Written, frozen, read_rows,
};
use crate::catalog::{Catalog, Table, TableId, UT};
use crate::changes::Change;
use crate::db::{Connection, DbError};
use crate::feed::Record;

const UNDO: &str = "ROLLBACK TO SAVEPOINT attempt; RELEASE SAVEPOINT attempt";

/// Writes within the connection's open transaction.
pub struct Writer<'a, B> {
    pub connection: &'a mut Connection,
    /// The catalog that the records were read with.
    pub catalog: &'a Catalog,
    pub rules: &'a mut WriteRules,
    pub options: WriteOptions,
    pub backup: &'a B,
    /// Gains each table before it is written, so after an error the last is the one that failed.
    pub tables: &'a mut Vec<TableId>,
}

impl<B: Backup> Writer<'_, B> {
    /// `records` are in arrival order, and so are the changes, which the caller must log.
    pub async fn write<'r>(
        &mut self,
        records: &[&'r Record],
    ) -> Result<(Written, Vec<Change<'r>>), DbError> {
        let mut by_table = BTreeMap::<_, Vec<_>>::new();
        for (index, record) in records.iter().enumerate() {
            by_table.entry(record.table).or_default().push((index, *record));
        }
        let (mut written, mut changes) = (Written::default(), Vec::new());
        self.backup.mark_as_feed(self.connection, true).await?;
        for (table, mut records) in by_table {
            records.sort_by_key(|(_, record)| record.id);
            self.tables.push(table);
            written += self.write_table(table, &records, &mut changes).await?;
        }
        self.backup.mark_as_feed(self.connection, false).await?;
        changes.sort_by_cached_key(|change| change.index);
        Ok((written, changes))
    }

    /// Like [`Self::write`], but a refusal undoes only this call and leaves the transaction open.
    pub async fn try_write<'r>(
        &mut self,
        records: &[&'r Record],
    ) -> Result<(Written, Vec<Change<'r>>), DbError> {
        self.write_in_savepoint(records, "RELEASE SAVEPOINT attempt").await
    }

    /// Writes a record and undoes it. Gives the server's message if it was refused.
    pub async fn refusal_of(&mut self, record: &Record) -> Result<Option<String>, DbError> {
        match self.write_in_savepoint(&[record], UNDO).await {
            Ok(_) => Ok(None),
            Err(DbError::Refused(message)) => Ok(Some(message)),
            Err(error) => Err(error),
        }
    }

    async fn write_in_savepoint<'r>(
        &mut self,
        records: &[&'r Record],
        on_success: &str,
    ) -> Result<(Written, Vec<Change<'r>>), DbError> {
        self.connection.execute("SAVEPOINT attempt").await?;
        let outcome = self.write(records).await;
        let end = match &outcome {
            Ok(_) => on_success,
            Err(DbError::Refused(_)) => UNDO,
            Err(_) => return outcome,
        };
        match (self.connection.execute(end).await, outcome) {
            (Ok(_), outcome) => outcome,
            // The refusal ended the transaction, as a trigger's RAISE(ROLLBACK) does.
            (Err(DbError::Server { .. }), Err(DbError::Refused(message))) => {
                Err(DbError::Unusable(message))
            }
            (Err(error), _) => Err(error),
        }
    }

    /// `records` are sorted by id, and each has its index among all records.
    async fn write_table<'r>(
        &mut self,
        table: TableId,
        records: &[(usize, &'r Record)],
        changes: &mut Vec<Change<'r>>,
    ) -> Result<Written, DbError> {
        let (table, logged_width) = (self.catalog.table(table), self.rules.logged.width(table));
        let rows: Vec<_> = records.chunk_by(|(_, one), (_, next)| one.id == next.id).collect();
        let ids: Vec<_> = rows.iter().map(|versions| versions[0].1.id).collect();
        let width = logged_width.unwrap_or(UT + 1);
        let (mut stored, mut changed) = self.read_versions(table, width, &ids).await?;
        let rule = self.rules.rule(self.options.overwrites);
        self.read_tied_rows(table, records, &rule, &mut stored).await?;

        let Self { connection, rules, options, backup, .. } = self;
        let mut fold = Fold::new(table, &rule);
        fold.writes.reserve_exact(ids.len());
        fold.won.reserve_exact(ids.len());
        for (id, versions) in ids.iter().zip(rows) {
            let row = stored.get(id);
            if row.is_some() || !options.existing_only {
                fold.add_row(row, versions);
            }
            if logged_width.is_some() {
                let cells = row.map_or_else(|| vec![None; width], |row| row.cells(width));
                let is_applied = |(at, _): &&(usize, _)| fold.applied.binary_search(at).is_ok();
                rules.logged.add_changes(table, cells, versions.iter().filter(is_applied), changes);
            }
            fold.applied.clear();
        }

        if !fold.writes.is_empty() {
            rules.ensure_definition(connection, table).await?;
        }
        let pacing = rules.pacing.entry(table.name.clone()).or_default();
        let entries = rules.arrivals.upserts(connection.engine(), table, &fold.won);
        pacing.execute(connection, table, &fold.writes, entries, options.lock_wait).await?;
        if options.is_from_inbox {
            frozen::count(connection, &table.name, &fold.refusals).await?;
        }
        backup.record_late(connection, table, &fold.outdated, options.is_from_inbox).await?;
        changed.extend(fold.writes.iter().map(|write| write.id));
        changed.sort_unstable();
        changed.dedup();
        rules.note_for_statistics(connection, table, &changed).await
    }

    /// Reads and locks the stored versions. A row that only the backup has, as after a TRUNCATE,
    /// is restored first, or an old record would replace it there. Also gives the restored ids.
    async fn read_versions(
        &mut self,
        table: &Table,
        width: usize,
        ids: &[i64],
    ) -> Result<(HashMap<i64, Stored>, Vec<i64>), DbError> {
        let Self { connection, options, backup, .. } = self;
        let mut rows =
            read_rows(connection, table, width, ids, options.lock_wait != LockWait::Usual).await?;
        let mut restored = Vec::new();
        if !options.existing_only {
            let missing: Vec<_> = ids.iter().copied().filter(|id| !rows.contains_key(id)).collect();
            restored = backup.restore_lost(connection, table, &missing).await?;
            rows.extend(read_rows(connection, table, width, &restored, false).await?);
        }
        Ok((rows.into_iter().map(|(id, row)| (id, Stored::new(row))).collect(), restored))
    }

    /// Reads the entries of the rows where `n` and the row's own `ut` do not decide. Then reads all
    /// values of those that lose a tie, so that an identical record writes nothing.
    async fn read_tied_rows(
        &mut self,
        table: &Table,
        records: &[(usize, &Record)],
        rule: &Rule,
        stored: &mut HashMap<i64, Stored>,
    ) -> Result<(), DbError> {
        let arrivals = &self.rules.arrivals;
        let outcome =
            |record: &Record, row: &Stored| rule.compare(record, row.version(), row.carried);
        let undecided = ids_where(records, stored, |record, row| {
            let sent = Version::of(record);
            sent.n <= row.version().n
                && (self.options.overwrites
                    || arrivals.sent_versions.covers(&table.name, sent)
                    || !matches!(outcome(record, row), Outcome::Older | Outcome::Newer))
        });
        if undecided.is_empty() {
            return Ok(());
        }
        arrivals.add_to(self.connection, table, &undecided, stored).await?;
        let won =
            ids_where(records, stored, |it, row| matches!(outcome(it, row), Outcome::WinsTie(_)));
        for (id, row) in read_rows(self.connection, table, table.columns.len(), &won, false).await?
        {
            stored.entry(id).and_modify(|stored| stored.row = row);
        }
        Ok(())
    }
}

/// The ids of the stored rows for which `test` holds with any of their records.
fn ids_where(
    records: &[(usize, &Record)],
    stored: &HashMap<i64, Stored>,
    test: impl Fn(&Record, &Stored) -> bool,
) -> Vec<i64> {
    let records = records.iter().map(|(_, record)| record);
    let chosen = records.filter(|it| stored.get(&it.id).is_some_and(|row| test(it, row)));
    let mut ids: Vec<_> = chosen.map(|record| record.id).collect();
    ids.dedup();
    ids
}
