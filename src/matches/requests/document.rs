//! One match.

use std::str::FromStr;

use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::Market;
use crate::config::Config;
use crate::matches::params::variant;
use crate::matches::reader::Priority;
use crate::matches::sql::{self, Snapshot};
use crate::matches::{List, Match, MatchError, Request};

#[derive(Debug, Clone)]
pub struct Document {
    pub id: i64,
    pub options: DocumentOptions,
    pub market: Market,
}

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct DocumentOptions {
    /// `odds` adds the best prices. `details` adds the venue, the officials and the statistics.
    /// `withdrawn` adds the incidents that the provider has deleted.
    #[param(value_type = Vec<Include>, inline)]
    pub include: List<Include>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Include {
    Odds,
    Details,
    Withdrawn,
}

impl FromStr for Include {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        variant(name)
    }
}

impl Document {
    pub fn with(id: i64, include: impl IntoIterator<Item = Include>) -> Self {
        let options = DocumentOptions { include: List(Vec::from_iter(include)) };
        Self { id, options, market: Market::default() }
    }

    fn includes(&self, part: Include) -> bool {
        self.options.include.contains(&part)
    }
}

impl Request for Document {
    type Reply = Match;

    fn checked(self, _: &Config) -> Result<Self, MatchError> {
        self.market.check(self.includes(Include::Odds)).map(|()| self)
    }

    fn priority(&self) -> Priority {
        Priority::Document
    }

    async fn read(&self, snapshot: &mut Snapshot<'_>) -> Result<Match, MatchError> {
        let mut game = sql::summary(snapshot, self.id).await?;
        sql::add_play(snapshot, &mut game, self.includes(Include::Withdrawn)).await?;
        if self.includes(Include::Odds) {
            sql::odds::add_best(snapshot, std::slice::from_mut(&mut game), &self.market).await?;
        }
        if self.includes(Include::Details) {
            sql::add_details(snapshot, &mut game).await?;
        }
        Ok(game)
    }
}
