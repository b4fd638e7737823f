//! Keeps what the parser noticed besides records, within the transaction that applies the files.

use super::{Connection, DbError, drift};
use crate::feed::Findings;

/// `files` are names with their findings, in arrival order.
pub async fn record(
    connection: &mut Connection,
    files: &[(&str, &Findings)],
) -> Result<(), DbError> {
    drift::record(connection, files).await
}
