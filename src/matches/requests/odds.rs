//! Every bookmaker's offers on a match.

use jiff::SignedDuration;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use utoipa::{IntoParams, ToSchema};

use super::Market;
use crate::matches::model::{OddsPage, SelectionOffers};
use crate::matches::pager::Pager;
use crate::matches::sql::odds::{self, Past, SELECTIONS_PER_READ};
use crate::matches::sql::{self, Snapshot};
use crate::matches::{Instant, Match, MatchError, Request};

#[derive(Debug, Clone)]
pub struct Offers {
    pub id: i64,
    pub options: OddsOptions,
    pub market: Market,
}

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OddsOptions {
    /// Only in-play offers, or only pre-match ones.
    #[param(inline)]
    pub live: Option<Live>,
    /// The offers as they were at this time, or `start` for the last moment before the match's
    /// start. It needs the history of `bettingoffer`.
    #[param(value_type = Option<String>)]
    pub at: Option<At>,
    /// The `next` of the page before.
    pub after: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Live {
    Yes,
    No,
}

#[derive(Debug, Clone, Copy)]
pub enum At {
    Start,
    Time(Instant),
}

impl<'de> Deserialize<'de> for At {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match String::deserialize(from)?.as_str() {
            "start" => Ok(Self::Start),
            time => time.parse().map(Self::Time).map_err(D::Error::custom),
        }
    }
}

impl Request for Offers {
    type Reply = OddsPage;

    async fn read(&self, snapshot: &mut Snapshot<'_>) -> Result<OddsPage, MatchError> {
        let game = sql::summary(snapshot, self.id).await?;
        let past = self.past(snapshot, &game).await?;
        let at = past.as_ref().map(|past| past.at);
        let mut all = sql::selections::of(snapshot, &[game], at).await?;
        all.retain(|it| self.market.has(&it.selection) && Some(it.id) > self.options.after);

        let (mut page, mut read) = (Pager::new(), 0);
        for some in all.chunks(SELECTIONS_PER_READ) {
            if page.is_full(snapshot) {
                break;
            }
            let offers = odds::offers(snapshot, some, &self.market, past.as_ref()).await?;
            for (outcomes, mut offers) in some.iter().zip(offers) {
                if !page.has_room() {
                    break;
                }
                read += 1;
                offers.retain(|it| {
                    self.options.live.is_none_or(|live| it.is_live == (live == Live::Yes))
                });
                if !offers.is_empty() {
                    let selection = outcomes.selection.clone();
                    page.push(SelectionOffers { outcome: outcomes.id, selection, offers });
                }
            }
        }
        let pruned = past.and_then(|past| past.history.pruned_before(snapshot.zone()));
        Ok(OddsPage {
            selections: page.items,
            next: all[..read].last().map(|it| it.id).filter(|_| read < all.len()),
            pruned_before: pruned.filter(|cut| at < Some(*cut)),
        })
    }
}

impl Offers {
    async fn past(
        &self,
        snapshot: &mut Snapshot<'_>,
        game: &Match,
    ) -> Result<Option<Past>, MatchError> {
        let at = match self.options.at {
            None => return Ok(None),
            Some(At::Time(time)) => Some(time.0),
            Some(At::Start) => {
                game.start.and_then(|it| it.checked_sub(SignedDuration::from_secs(1)).ok())
            }
        };
        let problem = "the match has no start. Give `at` a time";
        let at = at.ok_or_else(|| MatchError::Usage(problem.into()))?;
        Ok(Some(Past { at, history: odds::history(snapshot).await? }))
    }
}
