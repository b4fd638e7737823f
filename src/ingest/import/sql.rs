//! `feedkeeper_imports`: how far each chunked import has come, by the digest of its file.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use crate::db::{Connection, DbError};
use crate::feed::Arrival;

/// An interrupted import holds the statistics script back this long: time enough to resume it,
/// while one that was abandoned cannot starve the script.
pub const STATISTICS_DELAY: Duration = Duration::from_secs(600);

#[derive(Debug, Serialize)]
pub struct UnfinishedImport {
    pub path: String,
    pub records_done: u64,
    pub updated_at: Option<Timestamp>,
}

pub async fn records_done(connection: &mut Connection, digest: &str) -> Result<u64, DbError> {
    let digest = connection.text(digest);
    let sql = format!("SELECT records_done FROM feedkeeper_imports WHERE digest = {digest}");
    Ok(connection.first(&sql).await?.unwrap_or(0))
}

/// The arrival that an unfinished import began with, in microseconds since 1970.
pub async fn arrival(connection: &mut Connection, digest: &str) -> Result<Option<i64>, DbError> {
    let digest = connection.text(digest);
    let sql = format!("SELECT arrival FROM feedkeeper_imports WHERE digest = {digest}");
    Ok(connection.first(&sql).await?.flatten())
}

/// Records progress. Call it in the transaction that wrote the piece.
pub async fn advance(
    connection: &mut Connection,
    digest: &str,
    path: &str,
    arrival: Arrival,
    records_done: u64,
) -> Result<(), DbError> {
    finish(connection, digest, path).await?;
    let (digest, path, now) =
        (connection.text(digest), connection.text(path), connection.engine().now());
    let sql = format!(
        "INSERT INTO feedkeeper_imports (digest, path, records_done, updated_at, arrival) \
         VALUES ({digest},{path},{records_done},{now},{})",
        arrival.microsecond
    );
    connection.execute(&sql).await.map(drop)
}

/// Call it in the transaction that wrote the last piece. It also deletes by path, because a fixed
/// file has a new digest.
pub async fn finish(connection: &mut Connection, digest: &str, path: &str) -> Result<(), DbError> {
    let (digest, path) = (connection.text(digest), connection.text(path));
    let sql = format!("DELETE FROM feedkeeper_imports WHERE digest = {digest} OR path = {path}");
    connection.execute(&sql).await.map(drop)
}

pub async fn unfinished(connection: &mut Connection) -> Result<Vec<UnfinishedImport>, DbError> {
    let sql = "SELECT path, records_done, updated_at FROM feedkeeper_imports ORDER BY updated_at";
    let import =
        |(path, records_done, updated_at)| UnfinishedImport { path, records_done, updated_at };
    Ok(connection.all(sql).await?.into_iter().map(import).collect())
}
