//! `feedkeeper_frozen_rows`: rows whose `n` is so high that they refuse the provider's changes.

use std::collections::BTreeMap;

use super::{Version, shorten_lock_waits};
use crate::catalog::{Catalog, Value};
use crate::db::dialect::{list, name};
use crate::db::{Connection, DbError};

/// One or two can be the provider's clocks disagreeing.
const REFUSALS_TO_REPORT: i64 = 3;
/// Keeps the list small if a whole table's counters start again.
const MAX_ROWS: u64 = 500;

/// A record that lost by its `n`, though its `ut` is later than the row's.
pub(super) struct Refusal<'a> {
    pub id: i64,
    pub stored_n: i64,
    pub ut: &'a str,
}

pub struct FrozenRow {
    pub table: String,
    pub id: i64,
    pub n: i64,
}

impl<'a> Refusal<'a> {
    pub fn of(id: i64, sent: Version<'a>, stored: Version) -> Option<Self> {
        let is_later = !stored.is_upper_bound && sent.ut > stored.ut;
        Some(Self { id, stored_n: stored.n?, ut: sent.ut.filter(|_| is_later)? })
    }
}

/// Within the transaction that refused them. A record that comes twice counts once.
pub(super) async fn count(
    connection: &mut Connection,
    table: &str,
    refusals: &[Refusal<'_>],
) -> Result<(), DbError> {
    if refusals.is_empty() {
        return Ok(());
    }
    let mut listed: u64 = connection.one("SELECT COUNT(*) FROM feedkeeper_frozen_rows").await?;
    if listed >= MAX_ROWS {
        // Harmless entries must not keep a frozen row off the list.
        let sql =
            format!("DELETE FROM feedkeeper_frozen_rows WHERE refusals < {REFUSALS_TO_REPORT}");
        listed = listed.saturating_sub(connection.execute(&sql).await?);
    }
    let (engine, table) = (connection.engine(), connection.text(table));
    let statements = refusals.iter().take(MAX_ROWS as usize).map(|Refusal { id, stored_n, ut }| {
        let ut = engine.text(ut);
        let update = format!(
            "UPDATE feedkeeper_frozen_rows SET refused_ut = {ut}, refusals = refusals + 1 \
             WHERE table_name = {table} AND record_id = {id} AND refused_ut < {ut};"
        );
        if listed >= MAX_ROWS {
            return update;
        }
        format!(
            "{update} {} INTO feedkeeper_frozen_rows (table_name, record_id, n, refusals, \
             refused_ut) VALUES ({table},{id},{stored_n},1,{ut});",
            engine.insert_ignore()
        )
    });
    connection.execute(&statements.collect::<String>()).await.map(drop)
}

/// Forgets the rows whose `n` has changed or that are gone, and gives those worth reporting.
pub async fn review(
    connection: &mut Connection,
    catalog: &Catalog,
) -> Result<Vec<FrozenRow>, DbError> {
    let sql = "SELECT table_name, record_id, n, refusals FROM feedkeeper_frozen_rows ORDER BY 1, 2";
    let listed = connection.all(sql).await?;
    if listed.is_empty() {
        return Ok(Vec::new());
    }
    // The feed waits for this, so it must not wait for a site's LOCK TABLES.
    shorten_lock_waits(connection, true).await?;
    let frozen = compare_with_rows(connection, catalog, &listed).await;
    shorten_lock_waits(connection, false).await?;
    frozen
}

async fn compare_with_rows(
    connection: &mut Connection,
    catalog: &Catalog,
    listed: &[(String, i64, i64, i64)],
) -> Result<Vec<FrozenRow>, DbError> {
    let mut frozen = Vec::new();
    for entries in listed.chunk_by(|one, next| one.0 == next.0) {
        let (table, mut stored) = (&entries[0].0, BTreeMap::new());
        if catalog.find(table).is_some() {
            let ids = list(entries.iter().map(|(_, id, ..)| id));
            let sql = format!("SELECT id, n FROM {} WHERE id IN ({ids})", name(table));
            stored.extend(connection.all::<(i64, Value)>(&sql).await?);
        }
        let (same, changed): (Vec<_>, Vec<_>) =
            entries.iter().partition(|(_, id, n, _)| stored.get(id) == Some(&Value::Integer(*n)));
        if !changed.is_empty() {
            let sql = format!(
                "DELETE FROM feedkeeper_frozen_rows WHERE table_name = {} AND record_id IN ({})",
                connection.text(table),
                list(changed.iter().map(|(_, id, ..)| id))
            );
            connection.transact(&sql).await?;
        }
        let reported = same.into_iter().filter(|(.., refusals)| *refusals >= REFUSALS_TO_REPORT);
        frozen.extend(reported.map(|&(_, id, n, _)| FrozenRow { table: table.clone(), id, n }));
    }
    Ok(frozen)
}
