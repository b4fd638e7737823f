//! The SQL of `feedkeeper_gaps`. Whatever writes it holds the writer lock.

use std::collections::HashSet;

use super::coverage::Uncovered;
use crate::db::dialect::list;
use crate::db::{Connection, DbError};

/// A subscription whose times never match up has a gap for each push, and the status reads them
/// all. This many is hours of a busy feed that loses every other push.
const MAX_GAPS: usize = 10_000;
/// Keeps a statement far below any server's packet limit.
const ROWS_PER_STATEMENT: usize = 500;

/// Each gap with its subscription, in order of subscription and time.
pub async fn all(connection: &mut Connection) -> Result<Vec<(String, Uncovered)>, DbError> {
    select(connection, "ORDER BY subscription, ends_at").await
}

pub async fn overlapping(
    connection: &mut Connection,
    subscription: &str,
    from: &str,
    to: &str,
) -> Result<Vec<Uncovered>, DbError> {
    let [name, from, to] = [subscription, from, to].map(|text| connection.text(text));
    let filter = format!("WHERE subscription = {name} AND ends_at > {from} AND starts_at < {to}");
    Ok(select(connection, &filter).await?.into_iter().map(|(_, gap)| gap).collect())
}

async fn select(
    connection: &mut Connection,
    clauses: &str,
) -> Result<Vec<(String, Uncovered)>, DbError> {
    let sql = format!(
        "SELECT subscription, starts_at, ends_at, noticed_at FROM feedkeeper_gaps {clauses}"
    );
    let rows: Vec<(_, _, _, String)> = connection.all(&sql).await?;
    let gaps = rows.into_iter().map(|(subscription, from, to, noticed_at)| {
        // Only the alert depends on this time. The gap is listed without it.
        (subscription, Uncovered { from, to, noticed_at: noticed_at.parse().unwrap_or_default() })
    });
    Ok(gaps.collect())
}

/// Writes what differs between the stored gaps `before` and those `after`.
pub async fn replace(
    connection: &mut Connection,
    subscription: &str,
    before: &[Uncovered],
    after: &[Uncovered],
) -> Result<(), DbError> {
    let [before, after] = [before, after].map(|gaps| gaps.iter().collect::<HashSet<_>>());
    let gone: Vec<_> = before.difference(&after).map(|gap| gap.to.as_str()).collect();
    delete(connection, subscription, &gone).await?;
    let (engine, new) = (connection.engine(), after.difference(&before).collect::<Vec<_>>());
    for gaps in new.chunks(ROWS_PER_STATEMENT) {
        let rows = list(gaps.iter().map(|gap| {
            let texts = [subscription, &gap.from, &gap.to, &gap.noticed_at.to_string()];
            format!("({})", list(texts.map(|text| engine.text(text))))
        }));
        let sql = format!(
            "INSERT INTO feedkeeper_gaps (subscription, starts_at, ends_at, noticed_at) VALUES {rows}{}",
            engine.or_update("subscription, ends_at", ["starts_at"].into_iter())
        );
        connection.execute(&sql).await?;
    }
    if after.len() > before.len() { join_oldest(connection, subscription).await } else { Ok(()) }
}

/// Deletes the gaps that end at these times.
pub async fn delete(
    connection: &mut Connection,
    subscription: &str,
    ends: &[&str],
) -> Result<(), DbError> {
    for ends in ends.chunks(ROWS_PER_STATEMENT) {
        let sql = format!(
            "DELETE FROM feedkeeper_gaps WHERE subscription = {} AND ends_at IN ({})",
            connection.text(subscription),
            list(ends.iter().map(|end| connection.text(end)))
        );
        connection.execute(&sql).await?;
    }
    Ok(())
}

/// Above [`MAX_GAPS`], the oldest become one gap that spans them. So no missing time is forgotten.
async fn join_oldest(connection: &mut Connection, subscription: &str) -> Result<(), DbError> {
    let own = format!("subscription = {}", connection.text(subscription));
    let sql = format!(
        "SELECT starts_at, ends_at FROM feedkeeper_gaps WHERE {own} ORDER BY ends_at DESC \
         LIMIT {} OFFSET {}",
        i64::MAX,
        MAX_GAPS - 1
    );
    let oldest: Vec<(String, String)> = connection.all(&sql).await?;
    let [(_, to), .., (from, _)] = &oldest[..] else { return Ok(()) };
    let [from, to] = [from, to].map(|time| connection.text(time));
    let sql = format!(
        "DELETE FROM feedkeeper_gaps WHERE {own} AND ends_at < {to}; \
         UPDATE feedkeeper_gaps SET starts_at = {from} WHERE {own} AND ends_at = {to}"
    );
    connection.execute(&sql).await.map(drop)
}
