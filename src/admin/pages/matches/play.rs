//! A match's incidents and line-ups.

use maud::{Markup, html};

use super::{history_link, shown, text_or};
use crate::config::Config;
use crate::matches::{Class, Incident, Match, Side, words};

pub fn incidents(game: &Match, config: &Config) -> Markup {
    let incidents = game.incidents.as_deref().unwrap_or_default();
    html! {
        @if !incidents.is_empty() { section #incidents.card {
            h2 { "Incidents" }
            ul.entries { @for it in incidents {
                @let is_void = it.withdrawn || it.class() == Class::Cancelled;
                li #{ "incident-" (it.id) } .goal[it.counts_as_goal] .void[is_void] {
                    span.when { (words::clock(game, it).unwrap_or_default()) }
                    span.what { (history_link(config, "incident", it.id, incident(game, it))) }
                    @if it.withdrawn { span.pill.bad { "Withdrawn" } }
                }
            } }
        } }
    }
}

fn incident(game: &Match, it: &Incident) -> Markup {
    html! {
        span {
            (shown(&words::incident_type(it))) " " (text_or(&it.name, ""))
            @if let Some(side) = game.side(it.side) { " " span.aside { (shown(&words::side(game, side))) } }
        }
    }
}

pub fn lineups(game: &Match, config: &Config) -> Markup {
    let has_lineup = |side: &&Side| side.lineup.as_ref().is_some_and(|it| !it.is_empty());
    let sides = Vec::from_iter(game.sides.iter().filter(has_lineup));
    let is_confirmed = game.properties.get("LineupConfirmed").is_some_and(|it| it.value == "yes");
    html! {
        @if !sides.is_empty() { section #lineups.card {
            header { h2 { "Line-ups" } @if !is_confirmed { span.aside { "not confirmed" } } }
            div.sides { @for side in sides { div {
                h3 { (shown(&words::side(game, side))) }
                ul.pairs { @for entry in side.lineup.iter().flatten() {
                    li #{ "lineup-" (entry.id) } {
                        span {
                            @if let Some(shirt) = entry.shirt_number.filter(|it| *it > 0) { (shirt) " " }
                            (history_link(config, "lineup", entry.id, text_or(&entry.name, "Unknown")))
                        }
                        " " span.aside { (text_or(&entry.type_name, "")) }
                    }
                } }
            } } }
        } }
    }
}
