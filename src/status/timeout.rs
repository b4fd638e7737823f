//! The short timeout of monitoring's queries.

use std::time::Duration;

use crate::db::DbError;

/// Long enough for a few small reads, and short enough for a person who is waiting.
const QUERY_TIMEOUT: Duration = Duration::from_secs(2);

/// Gives up long before `database.timeout` would. The connection is then broken.
pub async fn with_timeout<T>(work: impl Future<Output = Result<T, DbError>>) -> Result<T, DbError> {
    tokio::time::timeout(QUERY_TIMEOUT, work)
        .await
        .map_err(|_| DbError::silent_for(QUERY_TIMEOUT))?
}
