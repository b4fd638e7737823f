//! A match's markets with their best prices. One is open, with every bookmaker's.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use maud::{Markup, html};

use super::bets::{self, price};
use super::detail::Params;
use super::{history_link, price_chart, text_or};
use crate::admin::Console;
use crate::admin::pages::format::sentence;
use crate::config::Config;
use crate::matches::model::{OddsPage, Offer, SelectionOffers};
use crate::matches::requests::{At, Market, OddsOptions, Offers};
use crate::matches::{Betting, Freshness, Match, MatchError, Reading, can_be_had};

/// A correct score or a race has many more.
const SELECTIONS_IN_BRIEF: usize = 4;

/// One selection's offers.
struct Column<'a> {
    bet: &'a SelectionOffers,
    now: &'a [Offer],
    /// What `pre_match` is.
    kind: Prices,
    pre_match: Vec<&'a Offer>,
    in_play: Vec<&'a Offer>,
}

/// What a set of prices is.
#[derive(Clone, Copy, PartialEq)]
enum Prices {
    Current,
    /// As they were at the start, by their history.
    Closing,
    /// As they were left when betting ended.
    Last,
}

type Pages = Vec<Arc<Reading<OddsPage>>>;

pub async fn card(console: &Console, game: &Match, params: Params) -> Markup {
    let content = markets(console, game, params).await;
    html! {
        section #odds.card {
            (content.unwrap_or_else(|error| html! { h2 { "Odds" } p.empty { (sentence(&error.to_string())) } }))
        }
    }
}

async fn markets(console: &Console, game: &Match, params: Params) -> Result<Markup, MatchError> {
    let betting = Betting::on(game);
    let (has_started, is_over) = (betting != Betting::PreMatch, betting == Betting::Over);
    let now = read(console, game.id, None).await?;
    let at_start = match has_started && game.start.is_some() {
        true => read(console, game.id, Some(At::Start)).await,
        false => Ok(Vec::new()),
    };
    let at_start = at_start
        .or_else(|error| matches!(error, MatchError::NoHistory).then(Vec::new).ok_or(error))?;
    let closing = HashMap::<_, _>::from_iter(selections(&at_start).map(|it| (it.outcome, it)));
    let in_play = if is_over { Prices::Last } else { Prices::Current };

    // An offer that was withdrawn after the start is only among the closing prices.
    let mut all = BTreeMap::from_iter(closing.iter().map(|(id, it)| (*id, (*it, &[][..]))));
    all.extend(selections(&now).map(|it| (it.outcome, (it, &it.offers[..]))));
    let mut markets = BTreeMap::<_, Vec<_>>::new();
    for (bet, offers) in all.into_values() {
        markets.entry(bets::market_key(game, &bet.selection)).or_default().push((bet, offers));
    }
    let markets = Vec::from_iter(markets.into_values().map(|mut bets| {
        bets.sort_by_cached_key(|(bet, _)| bets::selection_key(game, &bet.selection));
        let closed =
            |bet: &SelectionOffers| closing.get(&bet.outcome).map_or(&[][..], |it| &it.offers);
        // Bookmakers may close a market just before the start, and history may begin after it.
        let has_closing =
            bets.iter().flat_map(|(bet, _)| closed(bet)).any(|it| it.usable && !it.is_live);
        let kind = match has_closing {
            true => Prices::Closing,
            false if has_started => Prices::Last,
            false => Prices::Current,
        };
        Vec::from_iter(bets.into_iter().map(|(bet, offers)| {
            Column {
                bet,
                kind,
                now: offers,
                pre_match: (if has_closing { closed(bet) } else { offers })
                    .iter()
                    .filter(|it| !it.is_live)
                    .collect(),
                in_play: offers.iter().filter(|offer| offer.is_live).collect(),
            }
        }))
    }));
    let is_chosen =
        |columns: &Vec<Column>| columns.iter().any(|it| Some(it.bet.outcome) == params.market);
    let open = markets.iter().position(is_chosen).unwrap_or(0);
    let Some(chosen) = markets.get(open) else {
        return Ok(html! { h2 { "Odds" } p.aside { "No odds have arrived for this match." } });
    };
    let chart =
        price_chart::figure(console, game, &Vec::from_iter(chosen.iter().map(|it| it.bet))).await;

    let best_of = |column: &Column| match is_over {
        true => best(&column.pre_match, column.kind),
        false => {
            let open = column.now.iter().filter(|offer| can_be_had(offer, game));
            open.filter_map(|offer| offer.odds).reduce(f64::max)
        }
    };
    let config = &console.app.config;
    Ok(html! {
        header {
            h2 { "Odds" }
            span.aside { @if is_over { "the best closing prices" } @else { "the best prices now" } }
        }
        ul.markets { @for (at, columns) in markets.iter().enumerate() {
            @let first = columns[0].bet;
            @let anchor = format!("market-{}", first.outcome);
            li #(anchor) {
                a href=(Params { market: Some(first.outcome), ..params }.link(&anchor)) aria-current=[(at == open).then_some("true")] {
                    strong { (bets::market(game, &first.selection)) } " "
                    span.prices {
                        @for column in columns.iter().take(SELECTIONS_IN_BRIEF) {
                            span { span.aside { (bets::selection(game, &column.bet.selection)) } " " (best_of(column).map_or("–".into(), price)) } " "
                        }
                        @if columns.len() > SELECTIONS_IN_BRIEF { span.aside { "and " (columns.len() - SELECTIONS_IN_BRIEF) " more" } }
                    }
                }
                @if at == open {
                    div.halves {
                        (table(game, columns, ("Pre-match", columns[0].kind), |it| &it.pre_match, config))
                        (table(game, columns, ("In play", in_play), |it| &it.in_play, config))
                    }
                    (chart)
                }
            }
        } }
    })
}

async fn read(console: &Console, id: i64, at: Option<At>) -> Result<Pages, MatchError> {
    let (mut pages, mut after) = (Vec::new(), None);
    while pages.is_empty() || after.is_some() {
        let request = Offers {
            id,
            options: OddsOptions { live: None, at, after },
            market: Market::default(),
        };
        let page = console.matches.get(request, None, Freshness::Current).await?;
        after = page.content()?.next;
        pages.push(page);
    }
    Ok(pages)
}

fn selections(pages: &Pages) -> impl Iterator<Item = &SelectionOffers> {
    pages.iter().flat_map(|page| &page.content).flat_map(|page| &page.selections)
}

/// Once betting has ended, an offer is closed whatever it was before.
fn counts(offer: &Offer, prices: Prices) -> bool {
    offer.usable || prices == Prices::Last && offer.is_eligible
}

fn best(offers: &[&Offer], prices: Prices) -> Option<f64> {
    offers
        .iter()
        .filter(|offer| counts(offer, prices))
        .filter_map(|offer| offer.odds)
        .reduce(f64::max)
}

fn table<'a>(
    game: &Match,
    columns: &[Column<'a>],
    (title, prices): (&str, Prices),
    offers: impl for<'c> Fn(&'c Column<'a>) -> &'c Vec<&'a Offer>,
    config: &Config,
) -> Markup {
    let mut rows = BTreeMap::<_, Vec<Option<&Offer>>>::new();
    for (at, column) in columns.iter().enumerate() {
        for offer in offers(column) {
            let row = rows.entry((bookmaker(offer), offer.provider));
            let cell = &mut row.or_insert_with(|| vec![None; columns.len()])[at];
            let merit = |it: &Offer| (counts(it, prices), it.odds);
            *cell = cell.filter(|shown| merit(shown) >= merit(offer)).or(Some(*offer));
        }
    }
    let best = Vec::from_iter(columns.iter().map(|column| best(offers(column), prices)));
    let note = match prices {
        Prices::Current => "",
        Prices::Closing => ", closing prices",
        Prices::Last => ", last prices",
    };
    html! {
        @if !rows.is_empty() { div.scrolls { table.figures {
            caption { (title) (note) }
            thead { tr { td {} @for it in columns { th scope="col" { (bets::selection(game, &it.bet.selection)) } } } }
            tbody { @for ((name, _), cells) in &rows { tr {
                th scope="row" { (name) }
                @for (offer, best) in cells.iter().zip(&best) { td {
                    @if let Some((offer, odds)) = offer.and_then(|it| Some((it, it.odds?))) {
                        @let shown = history_link(config, "bettingoffer", offer.id, price(odds));
                        @if counts(offer, prices) && Some(odds) == *best {
                            mark { (shown) span.unseen { " (best)" } }
                        } @else if offer.active || prices == Prices::Last {
                            (shown)
                        } @else {
                            s { (shown) span.unseen { " (closed)" } }
                        }
                        (movement(odds, offer.previous))
                    }
                } }
            } } }
        } } }
    }
}

fn bookmaker(offer: &Offer) -> String {
    let number = offer.provider.map_or("Unknown".into(), |id| format!("Provider {id}"));
    let role = match (offer.is_back, offer.exchange) {
        (false, _) => " (lay)",
        (true, true) => " (exchange)",
        (true, false) => "",
    };
    text_or(&offer.provider_name, &number) + role
}

fn movement(odds: f64, previous: Option<f64>) -> Markup {
    let previous = previous.filter(|previous| *previous != odds);
    html! {
        span.move title=[previous.map(|it| format!("from {}", price(it)))] {
            @if let Some(previous) = previous { (if odds > previous { "▲" } else { "▼" }) }
        }
    }
}
