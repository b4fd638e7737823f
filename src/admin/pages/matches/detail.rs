//! One match: its document, and the changes behind it. The page refreshes itself.

use actix_web::ResponseError;
use actix_web::web::Data;
use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;

use super::{changes, history_link, line, odds, shown, text_or};
use crate::admin::Console;
use crate::admin::pages::Reply;
use crate::admin::pages::format::{ago, sentence};
use crate::admin::pages::layout::{Tab, page, with_status};
use crate::admin::query::Query;
use crate::admin::refusal::Refusal;
use crate::config::Config;
use crate::matches::requests::{Changes, Document, Include};
use crate::matches::{Freshness, Incident, Match, Side};

#[derive(Deserialize)]
pub struct Params {
    id: i64,
}

pub async fn show(console: Data<Console>, params: Query<Params>) -> Reply {
    let (config, id) = (&*console.app.config, params.id);
    let (reading, recent) = tokio::join!(
        console.matches.get(Document::with(id, [Include::Odds]), None, Freshness::Current),
        console.matches.get(Changes(id), None, Freshness::Current),
    );
    let game = reading.as_ref().map_err(Clone::clone);
    let game = match game.and_then(|it| it.content()) {
        Ok(game) => game,
        // Still this page, so that it shows the match as soon as it can.
        Err(error) => {
            let refusal = Refusal::from(error);
            let content = html! {
                section.card.empty { h1 { "Match " (id) } p { (sentence(&refusal.to_string())) } }
            };
            return Ok(with_status(refusal.status_code(), Some(Tab::Match), "Match", content));
        }
    };
    let content = html! {
        (heading(game, config))
        div.halves {
            (incidents(game, config))
            (odds::card(game, config))
        }
        (changes::card(&recent, config))
        div.halves {
            (sides(game, config))
            (properties(game, config))
        }
    };
    Ok(page(Tab::Match, &line::name(game), content))
}

fn heading(game: &Match, config: &Config) -> Markup {
    let levels = [&game.sport, &game.competition, &game.season, &game.stage];
    let mut names = Vec::from_iter(levels.iter().filter_map(|it| it.as_ref()?.name.as_deref()));
    names.dedup();
    let local = |time: Timestamp| time.to_zoned_datetime(config.feed.time_zone.clone());
    html! {
        section.card.contest.live[game.is_live()] {
            p.aside { (Vec::from_iter(names.into_iter().map(shown)).join(" · ")) }
            h1 aria-live="polite" { (line::contest(game)) }
            p {
                span.state { (line::state(game)) }
                @if let Some(began) = game.period_start.filter(|at| *at <= Timestamp::now()) {
                    ", began " (ago(began))
                }
            }
            p.aside {
                @if let Some(start) = game.start { (local(start).strftime("%Y-%m-%d %H:%M %Z")) " · " }
                (history_link(config, "event", game.id, &format!("Event {}", game.id))) " · "
                a href={ "api/matches/" (game.id) "?include=odds" } { "JSON" }
            }
        }
    }
}

fn incidents(game: &Match, config: &Config) -> Markup {
    let incidents = game.incidents.as_deref().unwrap_or_default();
    let side = |it: &Incident| game.sides.iter().find(|side| side.number == it.side);
    html! {
        section #incidents.card {
            header { h2 { "Incidents" } span.aside { "latest first" } }
            @if incidents.is_empty() { p.empty { "None so far." } }
            ul.entries {
                @for incident in incidents.iter().rev() {
                    li.goal[incident.counts_as_goal] {
                        span.when { (elapsed(incident)) }
                        span {
                            (history_link(config, "incident", incident.id, &kind(incident)))
                            " " (text_or(&incident.name, "")) " "
                            span.aside { (side(incident).map(line::side_name).unwrap_or_default()) }
                        }
                    }
                }
            }
        }
    }
}

/// Has no unit, because that depends on the sport.
fn elapsed(incident: &Incident) -> String {
    let added = incident.elapsed_plus.filter(|added| *added > 0).map(|added| format!("+{added}"));
    incident.elapsed.map(|time| format!("{time}{}", added.unwrap_or_default())).unwrap_or_default()
}

/// Without its type's name, the code `goal` alone could pass a cancelled goal off as a goal.
fn kind(incident: &Incident) -> String {
    let number = incident.kind.map_or("unknown".into(), |kind| kind.to_string());
    let fallback = match incident.code.as_deref() {
        _ if incident.counts_as_goal => "Goal".into(),
        Some("goal") => format!("Not counted as a goal (type {number})"),
        code => format!("{} (type {number})", code.unwrap_or("Incident")),
    };
    text_or(&incident.type_name, &fallback)
}

fn sides(game: &Match, config: &Config) -> Markup {
    html! {
        section #sides.card {
            header { h2 { "Results and line-ups" } span.aside { "as the provider sent them" } }
            @if game.sides.is_empty() { p.empty { "No participant has arrived." } }
            div.sides { @for it in &game.sides { (side(it, config)) } }
        }
    }
}

fn side(side: &Side, config: &Config) -> Markup {
    html! {
        div {
            h3 { (history_link(config, "event_participants", side.id, &line::side_name(side))) }
            ul.pairs {
                @for (code, result) in &side.results {
                    li {
                        span.aside { (shown(code)) } " "
                        span { (history_link(config, "result", result.id, &shown(&result.value))) }
                    }
                }
                @for entry in side.lineup.iter().flatten() {
                    li {
                        span {
                            @if let Some(shirt) = entry.shirt_number.filter(|it| *it > 0) { (shirt) " " }
                            (history_link(config, "lineup", entry.id, &text_or(&entry.name, "Unknown")))
                        }
                        " " span.aside { (text_or(&entry.type_name, "")) }
                    }
                }
            }
        }
    }
}

fn properties(game: &Match, config: &Config) -> Markup {
    html! {
        section #properties.card {
            h2 { "Properties" }
            @if game.properties.is_empty() { p.empty { "None so far." } }
            ul.pairs {
                @for (name, property) in &game.properties {
                    li {
                        span.aside { (shown(name)) } " "
                        span { (history_link(config, "property", property.id, &shown(&property.value))) }
                    }
                }
            }
        }
    }
}
