//! The best price on each selection of a market over time.
//!
//! Betting opens days ahead and play takes two hours, so each gets half of the width.

use std::collections::HashMap;

use jiff::Timestamp;
use maud::{Markup, html};

use super::bets::{self, price};
use crate::admin::Console;
use crate::admin::pages::format::sentence;
use crate::matches::model::{OfferPrices, SelectionOffers};
use crate::matches::requests::{PriceOptions, Prices};
use crate::matches::{Freshness, List, Match, MatchError};

/// As many as the styles have colours for.
const MAX_LINES: usize = 4;
/// Each page has some 16,000 prices.
const MAX_PAGES: usize = 8;
/// In SVG units.
const WIDTH: f64 = 600.0;
const HEIGHT: f64 = 100.0;

/// The best price from each time on. `None` while there is none.
type Line = Vec<(Timestamp, Option<f64>)>;

pub async fn figure(console: &Console, game: &Match, bets: &[&SelectionOffers]) -> Markup {
    let bets = &bets[..bets.len().min(MAX_LINES)];
    match lines(console, game, bets).await {
        Ok((lines, is_whole)) => html! {
            (draw(console, game, bets, &lines).unwrap_or_default())
            @if !is_whole { p.aside { "This market has so many prices that the chart leaves out some bookmakers." } }
        },
        Err(error) => html! { p.aside { "There is no chart. " (sentence(&error.to_string())) } },
    }
}

/// Also says whether they have all prices.
async fn lines(
    console: &Console,
    game: &Match,
    bets: &[&SelectionOffers],
) -> Result<(Vec<Line>, bool), MatchError> {
    let outcome = List(bets.iter().map(|bet| bet.outcome).collect());
    let (mut pages, mut options) =
        (Vec::new(), PriceOptions { outcome, ..PriceOptions::default() });
    while pages.is_empty() || options.after.is_some() && pages.len() < MAX_PAGES {
        let request = Prices { id: game.id, options: options.clone() };
        let page = console.matches.get(request, None, Freshness::Recent).await?;
        options.after = page.content()?.next.clone().and_then(|next| next.try_into().ok());
        pages.push(page);
    }
    let line = |bet: &&SelectionOffers| {
        let offers = pages.iter().flat_map(|page| &page.content).flat_map(|page| &page.offers);
        // Only the offers that the tables could mark as the best.
        let barred = bet.offers.iter().filter(|it| !it.is_eligible);
        let barred = Vec::from_iter(barred.map(|it| it.id));
        let offers =
            offers.filter(|it| it.outcome == bet.outcome && it.is_back && !barred.contains(&it.id));
        best_over_time(offers, game.start.filter(|_| game.has_begun))
    };
    Ok((bets.iter().map(line).collect(), options.after.is_none()))
}

/// From `began` on, only in-play offers count.
fn best_over_time<'a>(
    offers: impl Iterator<Item = &'a OfferPrices>,
    began: Option<Timestamp>,
) -> Line {
    let mut changes = Vec::new();
    for offer in offers {
        let end = began.filter(|_| !offer.is_live);
        let prices =
            offer.prices.iter().filter_map(|it| Some((it.at?, it.odds.filter(|_| it.active))));
        let prices = prices.filter(|(at, _)| end.is_none_or(|end| *at < end));
        changes.extend(
            prices.chain(end.map(|end| (end, None))).map(|(at, odds)| (at, offer.id, odds)),
        );
    }
    changes.sort_by_key(|(at, ..)| *at);
    let (mut open, mut line) = (HashMap::new(), Line::new());
    for moment in changes.chunk_by(|one, next| one.0 == next.0) {
        open.extend(moment.iter().map(|(_, offer, odds)| (*offer, *odds)));
        let best = open.values().flatten().copied().reduce(f64::max);
        if line.last().and_then(|last| last.1) != best {
            line.push((moment[0].0, best));
        }
    }
    line
}

/// `None` without a price.
fn draw(
    console: &Console,
    game: &Match,
    bets: &[&SelectionOffers],
    lines: &[Line],
) -> Option<Markup> {
    let points = || lines.iter().flatten();
    let (first, last) = (points().map(|it| it.0).min()?, points().map(|it| it.0).max()?);
    let prices = || points().filter_map(|it| it.1);
    let (low, high) = (prices().reduce(f64::min)?, prices().reduce(f64::max)?);
    let start = game.start.unwrap_or(last);
    let share = |time: Timestamp, from: Timestamp, to: Timestamp| {
        time.duration_since(from).as_secs_f64() / to.duration_since(from).as_secs_f64().max(1.0)
    };
    let (has_before, has_after) = (first < start, last > start);
    let middle = match (has_before, has_after) {
        (true, true) => 0.5,
        (true, false) => 1.0,
        (false, _) => 0.0,
    };
    let x = |time| match time < start {
        true => WIDTH * middle * share(time, first, start),
        // The last price keeps some room to be seen.
        false => WIDTH * (middle + (1.0 - middle) * 0.97 * share(time, start, last)),
    };
    // By ratio, since 1.1 to 1.2 matters as much as 11 to 12.
    let y = |odds: f64| HEIGHT * (0.95 - 0.9 * (odds / low).ln() / (high / low).ln().max(0.01));
    let end = if has_after || game.has_begun {
        WIDTH
    } else {
        x(Timestamp::now().clamp(last, start.max(last)))
    };
    let path = |line: &Line| {
        let ends = line.iter().skip(1).map(|(at, _)| x(*at)).chain([end]);
        let (mut path, mut is_joined) = (String::new(), false);
        for ((at, odds), to) in line.iter().zip(ends) {
            path += &match odds.map(y) {
                Some(y) if is_joined => format!("V{y:.1}H{to:.1}"),
                Some(y) => format!("M{:.1} {y:.1}H{to:.1}", x(*at)),
                None => String::new(),
            };
            is_joined = odds.is_some();
        }
        path
    };
    let zone = &console.app.config.feed.time_zone;
    let time = |at| zone.to_datetime(at).strftime("%m-%d %H:%M").to_string();
    let range = format!("{} to {}", price(low), price(high));
    Some(html! {
        figure.chart.moves {
            figcaption {
                span { "Best price, " (range) }
                ul.legend { @for (at, bet) in bets.iter().enumerate() {
                    li.{ "line" (at) } { (bets::selection(game, &bet.selection)) }
                } }
            }
            svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img"
                aria-label={ "The best prices over time, from " (range) } {
                @if game.start.is_some() { path.start d={ "M" ((WIDTH * middle).clamp(1.0, WIDTH - 1.0)) " 0V" (HEIGHT) } {} }
                @for (at, line) in lines.iter().enumerate() { path.{ "line" (at) } d=(path(line)) {} }
            }
            p.axis {
                @if has_before { span { (time(first)) } }
                strong { @if game.start.is_some() { "Start " } (time(start)) }
                @if has_after { span { (time(last)) } }
            }
        }
    })
}
