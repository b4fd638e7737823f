//! A match's last entries in the change log, for the console.

use crate::matches::sql::{self, RecentChanges, Snapshot};
use crate::matches::{MatchError, Request};

#[derive(Debug, Clone)]
pub struct Changes(pub i64);

impl Request for Changes {
    type Reply = RecentChanges;

    async fn read(&self, snapshot: &mut Snapshot<'_>) -> Result<RecentChanges, MatchError> {
        Ok(sql::recent_changes(snapshot.connection, self.0).await?)
    }
}
