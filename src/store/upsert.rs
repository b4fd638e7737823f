//! Turns the writes that the version rule allowed into a few large statements.

use std::collections::BTreeMap;

use super::fold::RowWrite;
use crate::catalog::{ID, Table};
use crate::db::Engine;
use crate::db::dialect::{list, name};

/// Writes that one statement can carry, or that are each a statement of their own.
pub(super) struct Run<'a> {
    engine: Engine,
    table: &'a Table,
    writes: std::iter::Peekable<std::vec::IntoIter<&'a RowWrite<'a>>>,
    start: String,
    end: String,
}

/// `writes` is sorted by id, with each row's versions in order.
pub(super) fn runs<'a>(engine: Engine, table: &'a Table, writes: &'a [RowWrite]) -> Vec<Run<'a>> {
    let run = |writes: Vec<_>, start, end| Run {
        engine,
        table,
        writes: writes.into_iter().peekable(),
        start,
        end,
    };
    if table.rules_out_upserts {
        // As they came, since a unique value that one row gives up may be taken by the next.
        let mut writes: Vec<_> = writes.iter().collect();
        writes.sort_by_key(|write| write.index);
        return vec![run(writes, String::new(), String::new())];
    }
    // A statement sets the same columns in all its rows. A row whose next version sets other
    // columns moves on to a later round, so that its versions stay in order.
    let mut groups = BTreeMap::<(usize, Vec<bool>), Vec<&RowWrite>>::new();
    for versions in writes.chunk_by(|one, next| one.id == next.id) {
        let alike = |one: &RowWrite, next: &RowWrite| sent(one).eq(sent(next));
        for (round, versions) in versions.chunk_by(alike).enumerate() {
            groups.entry((round, sent(&versions[0]).collect())).or_default().extend(versions);
        }
    }
    let upserts = groups.into_iter().map(|((_, sent), rows)| {
        let updated = table.columns.iter().zip(&sent).filter(|(_, sent)| **sent);
        // `id` is assigned only if nothing else is, since the clause cannot be empty.
        let updated = updated.skip(usize::from(sent[ID + 1..].contains(&true)));
        let end = engine.or_update("id", updated.map(|(column, _)| column.name.as_str()));
        run(rows, insert_into(table, &sent), end)
    });
    upserts.collect()
}

impl Run<'_> {
    /// The next writes that fit into `size` bytes, and at least one.
    pub fn next_sql(&mut self, size: usize) -> Option<String> {
        self.writes.peek()?;
        let (mut sql, table) = (self.start.clone(), self.table);
        while let Some(write) = self.writes.peek() {
            let (before, is_first) = (sql.len(), sql.len() == self.start.len());
            if !is_first {
                sql.push(if table.rules_out_upserts { ';' } else { ',' });
            }
            if table.rules_out_upserts {
                sql += &insert_or_update(self.engine, table, write);
            } else {
                push_row(self.engine, table, write, &mut sql);
            }
            if !is_first && sql.len() > size {
                sql.truncate(before);
                break;
            }
            self.writes.next();
        }
        Some(sql + &self.end)
    }
}

fn sent<'a>(write: &'a RowWrite) -> impl Iterator<Item = bool> + 'a {
    write.cells.iter().map(Option::is_some)
}

fn insert_into(table: &Table, sent: &[bool]) -> String {
    let columns = table.columns.iter().zip(sent).filter(|(column, sent)| **sent || column.required);
    let columns = list(columns.map(|(column, _)| name(&column.name)));
    format!("INSERT INTO {} ({columns}) VALUES ", name(&table.name))
}

fn push_row(engine: Engine, table: &Table, write: &RowWrite, sql: &mut String) {
    let cells = write.cells.iter().zip(&table.columns);
    let values =
        cells.filter_map(|(cell, column)| cell.or(column.required.then_some(&column.fallback)));
    for (at, value) in values.enumerate() {
        sql.push(if at == 0 { '(' } else { ',' });
        engine.push_literal(sql, value);
    }
    sql.push(')');
}

/// As the kit wrote: by `id` alone, and an update as an UPDATE.
fn insert_or_update(engine: Engine, table: &Table, write: &RowWrite) -> String {
    if !write.exists {
        let mut sql = insert_into(table, &sent(write).collect::<Vec<_>>());
        push_row(engine, table, write, &mut sql);
        return sql;
    }
    let assignments = write.cells.iter().zip(&table.columns).filter_map(|(cell, column)| {
        Some(format!("{}={}", name(&column.name), engine.literal((*cell)?)))
    });
    format!("UPDATE {} SET {} WHERE id = {}", name(&table.name), list(assignments), write.id)
}
