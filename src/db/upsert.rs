//! Spells the writes that the version rule allowed as few, large statements.

use std::collections::BTreeMap;

use super::Engine;
use super::dialect::{list, name};
use super::fold::RowWrite;
use crate::catalog::{ID, Table};

/// `writes` is sorted by id, with each row's versions in order. A statement is closed once it has
/// `target_size` bytes.
pub(super) fn statements(
    engine: Engine,
    table: &Table,
    mut writes: Vec<RowWrite>,
    target_size: usize,
) -> Vec<String> {
    if table.has_secondary_unique_key {
        // One by one as they came, since a value that one row gives up may be taken by the next.
        writes.sort_by_key(|write| write.arrival);
        return writes.iter().map(|write| insert_or_update(engine, table, write)).collect();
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
    let mut statements = Vec::new();
    for ((_, sent), rows) in groups {
        let start = insert_into(table, &sent);
        let updated = table.columns.iter().zip(&sent).filter(|(_, sent)| **sent);
        // `id` is assigned only if nothing else is, since the clause cannot be empty.
        let updated = updated.skip(usize::from(sent[ID + 1..].contains(&true)));
        let end = engine.or_update("id", updated.map(|(column, _)| column.name.as_str()));
        let (mut sql, mut row) = (start.clone(), String::new());
        for write in rows {
            row.clear();
            push_row(engine, table, write, &mut row);
            if sql.len() > start.len() && sql.len() + row.len() > target_size {
                statements.push(std::mem::replace(&mut sql, start.clone()) + &end);
            }
            if sql.len() > start.len() {
                sql.push(',');
            }
            sql.push_str(&row);
        }
        statements.push(sql + &end);
    }
    statements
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

/// Addresses the row by `id` alone, where an upsert would also match another unique key.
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
