//! The offers on a match's selections: now, at an earlier time, and the best of them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::Snapshot;
use super::rows::{FeedRow, Rows};
use super::selections::{self, Outcomes};
use crate::backup::{HistoryTable, Moment};
use crate::db::DbError;
use crate::matches::model::{Match, Odds, Offer};
use crate::matches::requests::Market;
use crate::matches::{MatchError, meaning};

/// Keeps the rows in memory few: a selection has some dozens of offers.
pub const SELECTIONS_PER_READ: usize = 500;

/// An earlier time, and the history to look it up in.
pub struct Past {
    pub at: Timestamp,
    pub history: HistoryTable,
}

pub async fn history(snapshot: &mut Snapshot<'_>) -> Result<HistoryTable, MatchError> {
    let history = HistoryTable::kept(snapshot.connection, snapshot.config, "bettingoffer").await?;
    history.ok_or(MatchError::NoHistory)
}

/// Gives each match its best odds. Of equal prices, the offer with the lowest id wins.
pub async fn add_best(
    snapshot: &mut Snapshot<'_>,
    games: &mut [Match],
    market: &Market,
) -> Result<(), DbError> {
    let mut all = selections::of(snapshot, games, None).await?;
    all.retain(|it| market.has(&it.selection));
    let mut games = BTreeMap::from_iter(games.iter_mut().map(|game| {
        game.odds = Some(Vec::new());
        (game.id, game)
    }));
    for some in all.chunks(SELECTIONS_PER_READ) {
        let active = "active = 'yes' AND outcomeFK";
        let rows = snapshot.rows("bettingoffer", active, outcome_ids(some)).await?;
        for (outcomes, offers) in some.iter().zip(grouped(snapshot, some, &rows, market).await?) {
            let Some(game) = games.get_mut(&outcomes.game) else { continue };
            let open = offers.into_iter().filter(|offer| meaning::can_be_had(offer, game));
            let best = open.reduce(|best, next| if next.odds > best.odds { next } else { best });
            game.odds.get_or_insert_default().extend(best.map(|offer| Odds {
                outcome: offer.outcome,
                selection: outcomes.selection.clone(),
                best: offer.odds.unwrap_or_default(),
                previous: offer.previous,
                offer: offer.id,
                is_live: offer.is_live,
                exchange: offer.exchange,
                provider: offer.provider,
                provider_name: offer.provider_name,
            }));
        }
    }
    Ok(())
}

/// The offers on each of `selections`, in the order of their ids.
pub async fn offers(
    snapshot: &mut Snapshot<'_>,
    selections: &[Outcomes],
    market: &Market,
    past: Option<&Past>,
) -> Result<Vec<Vec<Offer>>, DbError> {
    let mut rows =
        snapshot.with_deleted("bettingoffer", "outcomeFK", outcome_ids(selections)).await?;
    if let Some(Past { at, history }) = past {
        let zone = snapshot.zone();
        let changed = rows.0.extract_if(.., |_, row| row.time("ut", zone) > Some(*at));
        let changed = Vec::from_iter(changed.map(|(id, _)| id));
        let then = history.as_of(snapshot.connection, &changed, &Moment::of(*at, zone)).await?;
        let then = FeedRow::all(then);
        rows.0.extend(then.filter(|it| !it.is("history_op", "delete")).map(|it| (it.id(), it)));
    }
    grouped(snapshot, selections, &rows.without_deleted(), market).await
}

/// Like [`offers`] now, with those that the provider has withdrawn.
pub async fn all_offers(
    snapshot: &mut Snapshot<'_>,
    selections: &[Outcomes],
    market: &Market,
) -> Result<Vec<Vec<Offer>>, DbError> {
    let rows = snapshot.with_deleted("bettingoffer", "outcomeFK", outcome_ids(selections)).await?;
    grouped(snapshot, selections, &rows, market).await
}

fn outcome_ids(selections: &[Outcomes]) -> BTreeSet<i64> {
    selections.iter().flat_map(|it| &it.ids).copied().collect()
}

async fn grouped(
    snapshot: &mut Snapshot<'_>,
    selections: &[Outcomes],
    rows: &Rows,
    market: &Market,
) -> Result<Vec<Vec<Offer>>, DbError> {
    let providers = rows.references("odds_providerFK");
    let providers = snapshot.with_deleted("odds_provider", "id", providers).await?;
    let providers = snapshot.translate("odds_provider", providers).await?;
    let offer = |row: &FeedRow| {
        // A provider whose row has not arrived counts as active.
        let provider = providers.parent_of(row, "odds_providerFK");
        let is_withdrawn = provider.is_some_and(|it| it.is_deleted() || it.is("active", "no"));
        let (odds, active) = (price(row, "odds"), row.is("active", "yes"));
        let [is_back, is_single] = ["is_back", "is_single"].map(|column| !row.is(column, "no"));
        let is_eligible = is_back && is_single && !is_withdrawn;
        Offer {
            id: row.id(),
            outcome: row.integer("outcomeFK").unwrap_or_default(),
            provider: row.reference("odds_providerFK"),
            provider_name: provider.and_then(FeedRow::name),
            odds,
            previous: price(row, "odds_old"),
            active,
            is_live: row.is("is_live", "yes"),
            is_back,
            is_single,
            exchange: provider.is_some_and(|it| it.is("betex", "yes")),
            usable: odds.is_some() && active && is_eligible,
            is_eligible,
            updated: row.time("ut", snapshot.zone()),
        }
    };
    let mut by_outcome = rows.by("outcomeFK");
    let of_selection = |it: &Outcomes| {
        let rows = it.ids.iter().filter_map(|id| by_outcome.remove(id)).flatten();
        let mut offers = Vec::from_iter(rows.map(offer));
        offers.retain(|offer| market.providers.admits(offer.provider.as_ref()));
        offers.sort_by_key(|offer| offer.id);
        offers
    };
    Ok(selections.iter().map(of_selection).collect())
}

/// The kit stores 0 for no price.
pub fn price(offer: &FeedRow, column: &str) -> Option<f64> {
    offer.decimal(column).filter(|odds| *odds > 0.0)
}
