//! A page of matches.

use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::Market;
use crate::config::Config;
use crate::db::DbError;
use crate::db::dialect::list;
use crate::matches::model::MatchPage;
use crate::matches::pager::Pager;
use crate::matches::reader::Priority;
use crate::matches::sql::{self, Snapshot};
use crate::matches::{Filter, MatchError, Request};

/// Matches are read in groups, so that little is read in vain when the page is full.
const MATCHES_PER_READ: usize = 100;
const SIDES_PER_READ: u64 = 1000;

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
            filter if filter.is_small() => Priority::Day,
            _ => Priority::Other,
        }
    }

    async fn read(&self, snapshot: &mut Snapshot<'_>) -> Result<MatchPage, MatchError> {
        let last = match self.filter.after {
            None => None,
            Some(id) => Some(sql::find(snapshot.connection, id).await?.ok_or_else(|| {
                let problem =
                    "`after` is not the id of a match. Pass the `next` of the page before";
                MatchError::Usage(problem.into())
            })?),
        };
        let size = self.filter.page_size();
        let found = sql::page(snapshot, &self.filter, last.as_ref(), size + 1).await?;
        let ids = Vec::from_iter(found.iter().take(size).map(|listed| listed.id));
        let (mut page, mut rest) = (Pager::new(), &ids[..]);
        while !rest.is_empty() && !page.is_full(snapshot) {
            let group;
            (group, rest) = rest.split_at(group_size(snapshot, rest).await?);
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

/// How many of the first matches to read together. It is at least one.
async fn group_size(snapshot: &mut Snapshot<'_>, ids: &[i64]) -> Result<usize, DbError> {
    let ids = &ids[..ids.len().min(MATCHES_PER_READ)];
    let sql = format!(
        "SELECT eventFK, COUNT(*) FROM event_participants WHERE eventFK IN ({}) GROUP BY eventFK",
        list(ids)
    );
    let counts: Vec<(i64, u64)> = snapshot.connection.all(&sql).await?;
    let (counts, mut sides) = (std::collections::HashMap::<_, _>::from_iter(counts), 0);
    let last = ids.iter().position(|id| {
        sides += counts.get(id).unwrap_or(&0);
        sides >= SIDES_PER_READ
    });
    Ok(last.map_or(ids.len(), |last| last + 1))
}
