//! A page of matches.

use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::Market;
use crate::config::Config;
use crate::matches::model::MatchPage;
use crate::matches::pager::Pager;
use crate::matches::reader::Priority;
use crate::matches::sql::{self, Listed, Snapshot};
use crate::matches::{Filter, MatchError, Request};

#[derive(Debug, Clone, Default)]
pub struct Matches {
    pub filter: Filter,
    pub options: ListOptions,
    pub market: Market,
}

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ListOptions {
    /// Only so many sides of a race, by rank.
    pub sides: Option<usize>,
    /// With `type` and `scope`, adds the best prices of that market.
    #[param(inline)]
    pub include: Option<ListInclude>,
}

#[derive(Debug, Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ListInclude {
    Odds,
}

impl Request for Matches {
    type Reply = MatchPage;

    fn checked(self, config: &Config) -> Result<Self, MatchError> {
        let has_odds = self.options.include.is_some();
        self.market.check(has_odds)?;
        if has_odds && (self.market.kind.is_empty() || self.market.scope.is_empty()) {
            let problem = "a list has the odds of one market. Add type and scope, such as \
                           type=1x2&scope=ord";
            return Err(MatchError::Usage(problem.into()));
        }
        Ok(Self { filter: self.filter.checked(&config.feed.time_zone)?, ..self })
    }

    fn priority(&self) -> Priority {
        match &self.filter {
            filter if filter.search.is_some() => Priority::Search,
            filter if filter.is_small() && self.options.include.is_none() => Priority::Day,
            _ => Priority::Other,
        }
    }

    async fn read(&self, snapshot: &mut Snapshot<'_>) -> Result<MatchPage, MatchError> {
        let last = self.last_match(snapshot).await?;
        let size = self.filter.page_size();
        let found = sql::page(snapshot, &self.filter, last.as_ref(), size + 1).await?;
        let ids = Vec::from_iter(found.iter().take(size).map(|listed| listed.id));
        let (mut page, mut rest) = (Pager::new(), &ids[..]);
        while !rest.is_empty() && !page.is_full(snapshot) {
            let group;
            (group, rest) = rest
                .split_at(sql::group_size(snapshot, rest, self.options.include.is_some()).await?);
            let mut games = sql::summaries(snapshot, group).await?;
            if self.options.include.is_some() {
                sql::odds::add_best(snapshot, &mut games, &self.market).await?;
            }
            for mut game in games {
                if page.has_room() {
                    self.options.sides.inspect(|count| game.keep_leaders(*count));
                    page.push(game);
                }
            }
        }
        let last = page.items.last().map(|game| game.id);
        Ok(MatchPage { next: last.filter(|_| found.len() > page.items.len()), matches: page.items })
    }
}

impl Matches {
    /// The page goes on from that match's start, so a start that has moved could skip the rest.
    async fn last_match(&self, snapshot: &mut Snapshot<'_>) -> Result<Option<Listed>, MatchError> {
        let Some(id) = self.filter.after else { return Ok(None) };
        let problem = "`after` is not a match of this list, or its start has moved. Pass the `next` \
                       of the page before, or begin again";
        let last = sql::find(snapshot, &self.filter, id).await?;
        last.map(Some).ok_or_else(|| MatchError::Usage(problem.into()))
    }
}
