//! A stage's tables.

use serde::Deserialize;
use utoipa::IntoParams;

use crate::matches::model::StandingPage;
use crate::matches::pager::Pager;
use crate::matches::sql::{Snapshot, standings};
use crate::matches::{MatchError, Request};

#[derive(Debug, Clone, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Standings {
    /// The id of a match's `stage`.
    pub stage: i64,
    /// The `next` of the page before.
    pub after: Option<i64>,
}

impl Request for Standings {
    type Reply = StandingPage;

    async fn read(&self, snapshot: &mut Snapshot<'_>) -> Result<StandingPage, MatchError> {
        let all = standings::of(snapshot, "tournament_stage", self.stage).await?;
        let mut page = Pager::new();
        let mut rest = all.iter().filter(|row| Some(row.id()) > self.after).peekable();
        while let Some(row) = rest.next_if(|_| !page.is_full(snapshot)) {
            page.push(standings::read(snapshot, row).await?);
        }
        let next = rest.next().and(page.items.last()).map(|last| last.id);
        Ok(StandingPage { standings: page.items, next })
    }
}
