//! `feedkeeper_subscriptions`: the time ranges that each subscription's updates have covered.
//!
//! It is written under the writer lock, so reading a row and writing it back is safe across nodes.

mod coverage;
mod gap_rows;
pub mod gaps;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::db::dialect::list;
use crate::db::{Connection, DbError};
use crate::feed::FileMetadata;
use coverage::Coverage;

pub use gaps::Gap;

/// A customer has a handful. Above this limit, the least recently seen are dropped, though
/// not their gaps.
const MAX_SUBSCRIPTIONS: usize = 100;
/// More than any time zone is ahead. A later time is a mistake, and would hide every real gap.
const MAX_AHEAD: SignedDuration = SignedDuration::from_hours(48);

/// Adds the updates in `files`, which are file names with their metadata, in arrival order.
pub async fn record(
    connection: &mut Connection,
    files: &[(&str, &FileMetadata)],
    is_replay: bool,
) -> Result<(), DbError> {
    if files.iter().all(|(_, metadata)| metadata.updates.is_empty()) {
        return Ok(());
    }
    let now = Timestamp::now();
    let horizon = (now + MAX_AHEAD).strftime("%F %T").to_string();
    let mut stored = subscriptions(connection).await?;
    let mut updates = BTreeMap::<_, Vec<_>>::new();
    for update in files.iter().flat_map(|(_, metadata)| &metadata.updates) {
        let name = update.subscription.as_str();
        if updates.len() < MAX_SUBSCRIPTIONS || updates.contains_key(name) {
            let times = [&update.last_push, &update.current_push]
                .map(|time| time.as_deref().filter(|time| **time < *horizon));
            // Taken for the latest update, an old one without an end would hide the next gap.
            if !is_replay || times[1].is_some() {
                updates.entry(name).or_default().push(times);
            }
        }
    }
    if updates.is_empty() {
        return Ok(());
    }
    let mut touched = BTreeMap::new();
    for (name, updates) in updates {
        let at = stored.iter().position(|(known, _)| known == name);
        let mut coverage = at.map(|at| stored.remove(at).1).unwrap_or_default();
        // Only a late update can fill a gap, so the usual batch reads none.
        let times = || updates.iter().flatten().flatten();
        let earliest = times().min().filter(|time| ***time < *coverage.reached);
        if let Some((earliest, latest)) = earliest.zip(times().max()) {
            coverage.gaps = gap_rows::overlapping(connection, name, earliest, latest).await?;
        }
        let before = coverage.gaps.clone();
        updates.iter().for_each(|[from, to]| coverage.add(*from, *to, now));
        gap_rows::replace(connection, name, &before, &coverage.gaps).await?;
        touched.insert(name, coverage);
    }
    let forgotten = stored.get(MAX_SUBSCRIPTIONS - touched.len()..).unwrap_or_default();
    store(connection, &touched, forgotten).await
}

/// The stored subscriptions without their gaps, most recently seen first.
async fn subscriptions(connection: &mut Connection) -> Result<Vec<(String, Coverage)>, DbError> {
    let sql = "SELECT subscription, reached, is_open_ended FROM feedkeeper_subscriptions \
               ORDER BY seen_at DESC";
    let rows: Vec<(_, _, i64)> = connection.all(sql).await?;
    let subscriptions = rows.into_iter().map(|(name, reached, is_open_ended)| {
        (name, Coverage { reached, is_open_ended: is_open_ended != 0, gaps: Vec::new() })
    });
    Ok(subscriptions.collect())
}

async fn store(
    connection: &mut Connection,
    touched: &BTreeMap<&str, Coverage>,
    forgotten: &[(String, Coverage)],
) -> Result<(), DbError> {
    let engine = connection.engine();
    let rows = list(touched.iter().map(|(name, coverage)| {
        let texts = [*name, &coverage.reached].map(|text| engine.text(text));
        format!("({},{},{},'[]')", list(texts), u8::from(coverage.is_open_ended), engine.now())
    }));
    // The column `gaps` is no longer used, but has no default.
    let mut sql = format!(
        "INSERT INTO feedkeeper_subscriptions (subscription, reached, is_open_ended, seen_at, gaps) \
         VALUES {rows}{}",
        engine.or_update("subscription", ["reached", "is_open_ended", "seen_at"].into_iter())
    );
    if !forgotten.is_empty() {
        let names = list(forgotten.iter().map(|(name, _)| engine.text(name)));
        sql += &format!("; DELETE FROM feedkeeper_subscriptions WHERE subscription IN ({names})");
    }
    connection.execute(&sql).await.map(drop)
}
