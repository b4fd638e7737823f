//! `feedkeeper_subscriptions`: the time ranges that each subscription's updates have covered.
//!
//! It is written under the writer lock, so reading a row and writing it back is safe across nodes.

mod coverage;

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::db::dialect::list;
use crate::db::{Connection, DbError};
use crate::feed::FileMetadata;
use coverage::Coverage;

pub use coverage::Gap;

/// A customer has a handful. Above this limit, the least recently seen are dropped.
const MAX_SUBSCRIPTIONS: usize = 100;
/// More than any time zone is ahead. A later time is a mistake, and would hide every real gap.
const MAX_AHEAD: SignedDuration = SignedDuration::from_hours(48);

/// Adds the updates in `files`, which are file names with their metadata, in arrival order.
pub async fn record(
    connection: &mut Connection,
    files: &[(&str, &FileMetadata)],
) -> Result<(), DbError> {
    if files.iter().all(|(_, metadata)| metadata.updates.is_empty()) {
        return Ok(());
    }
    let now = Timestamp::now();
    let horizon = (now + MAX_AHEAD).strftime("%F %T").to_string();
    let mut stored = subscriptions(connection).await?;
    let mut touched = BTreeMap::new();
    for update in files.iter().flat_map(|(_, metadata)| &metadata.updates) {
        let name = update.subscription.as_str();
        if touched.len() == MAX_SUBSCRIPTIONS && !touched.contains_key(name) {
            continue;
        }
        let coverage = touched.entry(name).or_insert_with(|| {
            let at = stored.iter().position(|(known, _)| known == name);
            at.map(|at| stored.remove(at).1).unwrap_or_default()
        });
        let [from, to] = [&update.last_push, &update.current_push]
            .map(|time| time.as_deref().filter(|time| **time < *horizon));
        coverage.add(from, to, now);
    }
    let forgotten = stored.get(MAX_SUBSCRIPTIONS - touched.len()..).unwrap_or_default();
    store(connection, &touched, forgotten).await
}

/// The time ranges that no update has covered, each with its subscription.
pub async fn gaps(connection: &mut Connection) -> Result<Vec<(String, Gap)>, DbError> {
    let each = subscriptions(connection)
        .await?
        .into_iter()
        .flat_map(|(name, coverage)| coverage.gaps.into_iter().map(move |gap| (name.clone(), gap)));
    Ok(each.collect())
}

/// The stored subscriptions, most recently seen first.
async fn subscriptions(connection: &mut Connection) -> Result<Vec<(String, Coverage)>, DbError> {
    let sql =
        "SELECT subscription, reached, gaps FROM feedkeeper_subscriptions ORDER BY seen_at DESC";
    let rows: Vec<(_, _, String)> = connection.all(sql).await?;
    let subscriptions = rows.into_iter().map(|(name, reached, gaps)| {
        let gaps = serde_json::from_str(&gaps).unwrap_or_else(|error| {
            tracing::warn!(
                "a list of gaps in feedkeeper_subscriptions is damaged ({error}), and starts anew"
            );
            Vec::new()
        });
        (name, Coverage { reached, gaps })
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
        let gaps = serde_json::json!(coverage.gaps).to_string();
        let texts = [*name, &coverage.reached, &gaps].map(|text| engine.text(text));
        format!("({},{})", list(texts), engine.now())
    }));
    let mut sql = format!(
        "INSERT INTO feedkeeper_subscriptions (subscription, reached, gaps, seen_at) VALUES {rows}{}",
        engine.or_update("subscription", ["reached", "gaps", "seen_at"].into_iter())
    );
    if !forgotten.is_empty() {
        let names = list(forgotten.iter().map(|(name, _)| engine.text(name)));
        sql += &format!("; DELETE FROM feedkeeper_subscriptions WHERE subscription IN ({names})");
    }
    connection.execute(&sql).await.map(drop)
}
