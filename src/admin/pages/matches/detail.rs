//! One match, built on the data API's replies. The page refreshes itself.

use actix_web::ResponseError;
use actix_web::web::Data;
use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;

use super::{delay, history_link, line, odds, play, result, shown, tables, timeline, title};
use crate::admin::Console;
use crate::admin::pages::Reply;
use crate::admin::pages::format::{ago, link, sentence};
use crate::admin::pages::layout::{Tab, page, with_status};
use crate::admin::query::Query;
use crate::admin::refusal::Refusal;
use crate::config::Config;
use crate::matches::requests::{Document, Include};
use crate::matches::{Freshness, Match, words};
use crate::status;

#[derive(Clone, Copy, Deserialize)]
pub struct Params {
    pub id: i64,
    /// The market that is open, by one of its outcomes.
    pub market: Option<i64>,
    /// The timeline shows what came before this place in the change log.
    pub before: Option<i64>,
}

impl Params {
    /// The address of this page, at one of its cards.
    pub fn link(self, card: &str) -> String {
        let all = [("id", Some(self.id)), ("market", self.market), ("before", self.before)];
        let set =
            Vec::from_iter(all.iter().filter_map(|(name, it)| Some((*name, (*it)?.to_string()))));
        let query = Vec::from_iter(set.iter().map(|(name, value)| (*name, value.as_str())));
        format!("{}#{card}", link("match", &query))
    }
}

pub async fn show(console: Data<Console>, Query(params): Query<Params>) -> Reply {
    let config = &*console.app.config;
    let document = Document::with(params.id, [Include::Details, Include::Withdrawn]);
    let (reading, status) = tokio::join!(
        console.matches.get(document, None, Freshness::Current),
        status::snapshot(&console.monitor),
    );
    let game = match reading.as_ref().map_err(Clone::clone).and_then(|it| it.content()) {
        Ok(game) => game,
        // Still this page, so that it shows the match as soon as it can.
        Err(error) => {
            let refusal = Refusal::from(error);
            let content = html! {
                (delay(&status))
                section.card.empty { h1 { "Match " (params.id) } p { (sentence(&refusal.to_string())) } }
            };
            return Ok(with_status(
                refusal.status_code(),
                Some(Tab::LiveMatches),
                "Match",
                content,
            ));
        }
    };
    let (standings, odds, timeline) = tokio::join!(
        tables::standings(&console, game),
        odds::card(&console, game, params),
        timeline::card(&console, params),
    );
    let content = html! {
        (delay(&status))
        (heading(game, config))
        div #cards.halves {
            div.stack { (result::card(game, config)) (play::incidents(game, config)) }
            div.stack { (play::lineups(game, config)) (tables::statistics(game)) (standings) }
        }
        (odds)
        (timeline)
    };
    Ok(page(Tab::LiveMatches, &title(game), content))
}

fn heading(game: &Match, config: &Config) -> Markup {
    let levels = [&game.sport, &game.country, &game.competition, &game.season, &game.stage];
    let names = levels.iter().filter_map(|it| it.as_ref()?.name.as_deref());
    let names = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(names).into_iter().map(shown));
    let local = |time: Timestamp| time.to_zoned_datetime(config.feed.time_zone.clone());
    let start = game.start.map(|start| local(start).strftime("%Y-%m-%d %H:%M %Z").to_string());
    let venue = game.venue.iter().flatten().filter_map(|venue| venue.name.as_deref().map(shown));
    let referee = game.officials.iter().flatten().filter(|it| it.role == "referee");
    let referee = referee.filter_map(|it| Some(format!("Referee: {}", shown(it.name.as_ref()?))));
    html! {
        section #contest.card.contest.live[game.is_live()] {
            p.aside { (names.join(" · ")) }
            h1 aria-live="polite" { (line::contest(game)) }
            p {
                span.state { (shown(&words::status(game))) }
                @if let Some(began) = game.period_start.filter(|at| *at <= Timestamp::now()) {
                    ", began " (ago(began))
                }
                @if let Some(side) = game.side(game.winner) { ". " (shown(&words::side(game, side))) " won." }
            }
            p.aside { (Vec::from_iter(start.into_iter().chain(venue).chain(referee)).join(" · ")) }
            nav.jumps aria-label="This match" {
                @if game.sides.iter().flat_map(|side| &side.lineup).any(|it| !it.is_empty()) { a href="#lineups" { "Line-ups" } }
                a href="#odds" { "Odds" }
                a href="#timeline" { "Timeline" }
                span.aside { (history_link(config, "event", game.id, format!("Event {}", game.id))) }
                a href={ "api/matches/" (game.id) "?include=odds,details" } { "JSON" }
            }
        }
    }
}
