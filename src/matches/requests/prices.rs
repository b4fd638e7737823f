//! How the prices of a selection have moved.

use jiff::Timestamp;
use serde::Deserialize;
use utoipa::IntoParams;

use super::Market;
use crate::matches::model::{OfferPrices, Price, PricePage};
use crate::matches::sql::{self, FeedRow, Snapshot, odds};
use crate::matches::{List, MatchError, Request};

/// About a mebibyte.
const PRICES_PER_PAGE: usize = 16_000;

#[derive(Debug, Clone)]
pub struct Prices {
    pub id: i64,
    pub options: PriceOptions,
}

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PriceOptions {
    /// The selections, by the ids in the match's odds.
    #[param(value_type = Vec<i64>)]
    pub outcome: List<i64>,
    /// Only these bookmakers' offers.
    #[serde(default)]
    #[param(value_type = Option<Vec<i64>>)]
    pub providers: List<i64>,
    /// The `next` of the page before.
    #[param(value_type = Option<String>)]
    pub after: Option<Position>,
}

/// The last price of a page.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Position {
    offer: i64,
    version: i64,
}

impl TryFrom<String> for Position {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let position = text.rsplit_once('-').and_then(|(offer, version)| {
            Some(Self { offer: offer.parse().ok()?, version: version.parse().ok()? })
        });
        position.ok_or("it is not the `next` of a page")
    }
}

impl Request for Prices {
    type Reply = PricePage;

    async fn read(&self, snapshot: &mut Snapshot<'_>) -> Result<PricePage, MatchError> {
        let PriceOptions { outcome: wanted, providers, after } = &self.options;
        let game = sql::summary(snapshot, self.id).await?;
        let (history, zone) = (odds::history(snapshot).await?, snapshot.zone());
        let mut selections = sql::selections::of(snapshot, &[game], Some(Timestamp::MIN)).await?;
        selections.retain(|it| it.ids.iter().any(|id| wanted.contains(id)));
        if let Some(&outcome) =
            wanted.iter().find(|id| !selections.iter().any(|it| it.ids.contains(id)))
        {
            return Err(MatchError::NoOutcome { game: self.id, outcome });
        }
        let market = Market { providers: providers.clone(), ..Market::default() };
        let offers = selections.iter().zip(odds::all_offers(snapshot, &selections, &market).await?);
        let offers = offers.flat_map(|(it, offers)| offers.into_iter().map(|offer| (it.id, offer)));
        let mut offers = Vec::from_iter(offers);
        offers.retain(|(_, offer)| after.is_none_or(|after| offer.id >= after.offer));
        offers.sort_by_key(|(_, offer)| offer.id);

        let pruned_before = history.pruned_before(zone);
        let mut page = PricePage { offers: Vec::new(), next: None, pruned_before };
        let (mut room, mut last) = (PRICES_PER_PAGE, None);
        for (outcome, offer) in offers {
            let versions = FeedRow::all(history.versions(snapshot.connection, offer.id).await?);
            // A deletion from the table repeats the last price.
            let mut versions = Vec::from_iter(versions.filter(|it| !it.is("history_op", "delete")));
            if let Some(after) = after.filter(|after| after.offer == offer.id) {
                let sent =
                    versions.iter().position(|it| it.integer("history_id") == Some(after.version));
                versions.drain(..sent.map_or(0, |last| last + 1));
            }
            let has_more = versions.len() > room;
            versions.truncate(room);
            room -= versions.len();
            if let Some(version) = versions.last() {
                last = version.text("history_id").map(|version| format!("{}-{version}", offer.id));
                let price = |it: &FeedRow| Price {
                    at: it.time("ut", zone),
                    odds: odds::price(it, "odds"),
                    active: it.is("active", "yes") && !it.is_deleted(),
                };
                page.offers.push(OfferPrices {
                    id: offer.id,
                    outcome,
                    provider: offer.provider,
                    provider_name: offer.provider_name,
                    is_live: offer.is_live,
                    is_back: offer.is_back,
                    prices: versions.iter().map(price).collect(),
                });
            }
            if has_more {
                page.next = last;
                break;
            }
        }
        Ok(page)
    }
}
