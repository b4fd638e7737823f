//! What has happened in a match, for the console.

use crate::matches::sql::{self, Snapshot, Step};
use crate::matches::{MatchError, Request};

#[derive(Debug, Clone)]
pub struct Timeline(pub i64);

impl Request for Timeline {
    type Reply = Vec<Step>;

    async fn read(&self, snapshot: &mut Snapshot<'_>) -> Result<Vec<Step>, MatchError> {
        let game = sql::summary(snapshot, self.0).await?;
        Ok(sql::timeline(snapshot, game).await?)
    }
}
