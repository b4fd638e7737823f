//! A duel's score by period, or a race's ranking.

use maud::{Markup, html};

use super::{history_link, logo, shown};
use crate::config::Config;
use crate::matches::model::{Format, RowValues};
use crate::matches::{Match, Side, words};

pub fn card(game: &Match, config: &Config) -> Markup {
    html! {
        section #result.card {
            h2 { "Result" }
            @match game.duel() {
                Some(sides) if sides.iter().any(|side| side.score.is_some()) => (by_period(game, sides)),
                None if game.format == Format::Race && !game.sides.is_empty() => (ranking(game)),
                _ => p.aside { "There is no score." },
            }
            details {
                summary { "Results and properties as sent" }
                div.sides {
                    @for side in game.sides.iter().filter(|side| !side.results.is_empty()) {
                        div {
                            h3 { (history_link(config, "event_participants", side.id, shown(&words::side(game, side)))) }
                            (values(&side.results, "result", config))
                        }
                    }
                    div { h3 { "The match" } (values(&game.properties, "property", config)) }
                }
            }
        }
    }
}

fn by_period(game: &Match, sides: [&Side; 2]) -> Markup {
    let codes = sides.iter().flat_map(|side| &side.periods).map(|period| period.code.as_str());
    let codes = indexmap::IndexSet::<_>::from_iter(codes);
    let has_shootout = sides.iter().any(|side| side.shootout.is_some());
    let has_overtime =
        sides.iter().any(|it| it.overtime > Some(0) || has_shootout && it.overtime.is_some());
    let has_sets = codes.iter().any(|code| code.starts_with("set"));
    let points = sides.map(|side| side.results.get("gamescore").filter(|_| game.is_live()));
    let number = |value: Option<i64>| html! { td { @if let Some(value) = value { (value) } } };
    html! {
        div.scrolls { table.figures {
            thead { tr {
                td {}
                @for code in &codes { th scope="col" { (period_name(code)) } }
                @if points.iter().any(Option::is_some) { th scope="col" { "Game" } }
                @if has_overtime { th scope="col" { abbr title="Extra time or overtime" { (words::overtime(sides)) } } }
                @if has_shootout { th scope="col" { abbr title="Shoot-out" { "SO" } } }
                th scope="col" { @if has_sets { "Sets" } @else { "Score" } }
            } }
            tbody { @for (side, point) in sides.iter().zip(points) { tr {
                th scope="row" { (shown(&words::side(game, side))) }
                @for code in &codes {
                    td { @if let Some(period) = side.periods.iter().find(|it| it.code == *code) {
                        (period.score) @if let Some(points) = period.tiebreak { sup { (points) } }
                    } }
                }
                @if points.iter().any(Option::is_some) { td { (shown(point.map_or("", |it| &it.value))) } }
                @if has_overtime { (number(side.overtime)) }
                @if has_shootout { (number(side.shootout)) }
                td { strong { @if let Some(score) = side.score { (score) } } }
            } } }
        } }
    }
}

/// `set2` is 2.
fn period_name(code: &str) -> &str {
    match code {
        "halftime" => "HT",
        "extra_inning" => "Extra",
        _ => code.trim_start_matches(char::is_alphabetic),
    }
}

fn ranking(game: &Match) -> Markup {
    html! {
        div.scrolls { table.figures.ranked {
            thead { tr { th scope="col" { "Rank" } th scope="col" { "Name" } th scope="col" { "Time or gap" } } }
            tbody { @for side in words::ranking(game) { tr #{ "side-" (side.id) } {
                td { @match side.rank { Some(rank) => (rank), None => "–" } }
                th scope="row" { (logo(side.logo)) (shown(&words::side(game, side))) }
                td { (shown(side.results.get("duration").map_or("", |time| &time.value))) }
            } } }
        } }
    }
}

fn values(values: &RowValues, table: &str, config: &Config) -> Markup {
    html! {
        ul.pairs { @for (key, it) in values {
            li #{ (table) "-" (it.id) } {
                span.aside { (shown(key)) } " " span { (history_link(config, table, it.id, shown(&it.value))) }
            }
        } }
    }
}
