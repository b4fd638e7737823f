//! The best usable offer on each selection of a match.

use std::collections::BTreeMap;

use super::rows::{FeedRow, Rows};
use crate::db::{Connection, DbError};
use crate::matches::meaning;
use crate::matches::model::{Match, Odds, Selection};

/// In the order of the outcomes' ids.
pub async fn best(connection: &mut Connection, game: &Match) -> Result<Vec<Odds>, DbError> {
    let outcomes = Rows::read_owned(connection, "outcome", "event", [game.id].into()).await?;
    let active = "active = 'yes' AND outcomeFK";
    let offers = Rows::read(connection, "bettingoffer", active, outcomes.ids()).await?;
    let providers = offers.references("odds_providerFK");
    let providers = Rows::read_with_deleted(connection, "odds_provider", "id", providers).await?;
    let types = outcomes.parents(connection, "outcome_type").await?;
    let scopes = outcomes.parents(connection, "outcome_scope").await?;
    let subtypes = outcomes.parents(connection, "outcome_subtype").await?;

    let mut all: Vec<Odds> = Vec::new();
    for (id, (best, offer)) in best_by_outcome(&offers, &providers) {
        let Some(outcome) = outcomes.0.get(&id) else { continue };
        // Beside a newer feed's reference, the kit's old column holds only its default.
        let mut unresolved = BTreeMap::new();
        let mut code = |names: &Rows, column: &str| {
            let reference = format!("outcome_{column}FK");
            let Some(id) = outcome.reference(&reference) else { return outcome.text(column) };
            let name = names.name_for(outcome, &reference);
            unresolved.extend(name.is_none().then_some((reference, id)));
            name
        };
        let selection = Selection {
            kind: code(&types, "type"),
            scope: code(&scopes, "scope"),
            subtype: code(&subtypes, "subtype"),
            iparam: outcome.integer("iparam"),
            iparam2: outcome.integer("iparam2"),
            dparam: outcome.decimal("dparam"),
            dparam2: outcome.decimal("dparam2"),
            sparam: outcome.text("sparam"),
            unresolved,
        };
        let backed = meaning::backed_participant(&selection);
        let side = game.sides.iter().find(|side| backed.is_some() && side.participant == backed);
        let odds = Odds {
            outcome: id,
            selection,
            side: side.and_then(|side| side.number),
            best,
            previous: offer.decimal("odds_old").filter(|odds| *odds > 0.0),
            offer: offer.id(),
            is_live: offer.is("is_live", "yes"),
            provider: offer.reference("odds_providerFK"),
            provider_name: providers.name_for(offer, "odds_providerFK"),
        };
        match all.iter_mut().find(|other| is_same(&other.selection, &odds.selection)) {
            Some(other) if odds.best > other.best => *other = odds,
            Some(_) => {}
            None => all.push(odds),
        }
    }
    Ok(all)
}

/// Of equal prices, the offer with the lowest id wins.
fn best_by_outcome<'a>(offers: &'a Rows, providers: &Rows) -> BTreeMap<i64, (f64, &'a FeedRow)> {
    let is_withdrawn =
        |provider: &FeedRow| provider.is("del", "yes") || provider.is("active", "no");
    let mut best = BTreeMap::new();
    for offer in offers.iter() {
        let Some((outcome, odds)) = offer.integer("outcomeFK").zip(offer.decimal("odds")) else {
            continue;
        };
        let is_usable = !offer.is("is_back", "no")
            && !providers.parent_of(offer, "odds_providerFK").is_some_and(is_withdrawn);
        if is_usable && odds > best.get(&outcome).map_or(0.0, |(highest, _)| *highest) {
            best.insert(outcome, (odds, offer));
        }
    }
    best
}

/// Two outcomes can be one selection. While a name is missing, that cannot be told.
fn is_same(one: &Selection, other: &Selection) -> bool {
    one == other && [&one.kind, &one.scope, &one.subtype].iter().all(|name| name.is_some())
}
