//! A match's statistics, and its stage's standings.

use indexmap::IndexSet;
use maud::{Markup, html};

use super::{logo, shown, text_or};
use crate::admin::Console;
use crate::admin::pages::format::sentence;
use crate::matches::model::{Standing, StandingRow};
use crate::matches::requests::Standings;
use crate::matches::{Freshness, Match};

/// A league table's columns, in their usual order. It leaves out the provider's many others.
const LEAGUE: [(&str, &str); 7] = [
    ("played", "P"),
    ("wins", "W"),
    ("draws", "D"),
    ("defeits", "L"),
    ("goalsfor", "GF"),
    ("goalsagainst", "GA"),
    ("points", "Pts"),
];
/// Any other statistic goes by its code.
const STATISTICS: [(&str, &str); 4] = [
    ("possession", "Possession"),
    ("shoton", "Shots on target"),
    ("shotoff", "Shots off target"),
    ("corner", "Corners"),
];

pub fn statistics(game: &Match) -> Markup {
    let all = Vec::from_iter(game.stats.iter().flatten().filter(|it| !it.rows.is_empty()));
    html! {
        @if !all.is_empty() { section #statistics.card {
            h2 { "Statistics" }
            @for standing in &all {
                @if all.len() > 1 { h3 { (text_or(&standing.name, "Statistics")) } }
                @let row = |side: &crate::matches::Side| standing.rows.iter().find(|it| it.participant == side.participant);
                @match game.duel().map(|sides| sides.map(row)) {
                    Some([Some(home), Some(away)]) if standing.rows.len() == 2 => (side_by_side(standing, [home, away])),
                    _ => (table(standing, game)),
                }
            }
        } }
    }
}

pub async fn standings(console: &Console, game: &Match) -> Markup {
    let Some(stage) = &game.stage else { return html! {} };
    let request = Standings { stage: stage.id, after: None };
    let reading = console.matches.get(request, None, Freshness::Current).await;
    let all = reading.as_ref().map_err(Clone::clone).and_then(|it| it.content());
    let all =
        all.map(|page| Vec::from_iter(page.standings.iter().filter(|it| !it.rows.is_empty())));
    html! {
        @match all.as_deref() {
            Err(error) => p #standings.card.empty { (sentence(&error.to_string())) },
            Ok([]) => {},
            Ok([first, others @ ..]) => section #standings.card {
                h2 { (text_or(&first.name, "Table")) }
                (table(first, game))
                @for other in others { details { summary { (text_or(&other.name, "Table")) } (table(other, game)) } }
            },
        }
    }
}

fn side_by_side(standing: &Standing, rows: [&StandingRow; 2]) -> Markup {
    html! {
        div.scrolls { table.figures {
            thead { tr { td {} @for row in rows { th scope="col" { (text_or(&row.name, "Unknown")) } } } }
            tbody { @for (code, name) in columns(standing, &STATISTICS, true) { tr {
                th scope="row" { (shown(name)) }
                @for row in rows { td { (value(row, code)) } }
            } } }
        } }
    }
}

fn table(standing: &Standing, game: &Match) -> Markup {
    let is_league = standing.rows.iter().any(|row| row.values.contains_key("played"));
    let columns = columns(standing, &LEAGUE, !is_league);
    let plays = |row: &StandingRow| {
        game.duel().iter().flatten().any(|it| it.participant == row.participant)
    };
    html! {
        div.scrolls { table.figures.ranked {
            thead { tr {
                th scope="col" { "#" } th scope="col" { "Name" }
                @for (_, name) in &columns { th scope="col" { (shown(name)) } }
            } }
            tbody { @for row in &standing.rows { tr.own[plays(row)] {
                td { @if let Some(rank) = row.rank { (rank) } }
                th scope="row" { (logo(row.logo)) (text_or(&row.name, "Unknown")) }
                @for (code, _) in &columns { td { (value(row, code)) } }
            } } }
        } }
    }
}

/// The codes that have values, each with its heading. The `known` ones come first.
fn columns<'a>(
    standing: &'a Standing,
    known: &[(&'a str, &'a str)],
    with_others: bool,
) -> Vec<(&'a str, &'a str)> {
    let codes = standing.rows.iter().flat_map(|row| row.values.keys()).map(String::as_str);
    let mut codes = IndexSet::<_>::from_iter(codes);
    let mut columns =
        Vec::from_iter(known.iter().copied().filter(|(code, _)| codes.shift_remove(code)));
    columns.extend(codes.into_iter().filter(|_| with_others).map(|code| (code, code)));
    columns
}

fn value(row: &StandingRow, code: &str) -> String {
    shown(row.values.get(code).map_or("", |it| &it.value))
}
