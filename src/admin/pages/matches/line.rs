//! Matches as the lines of a list.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::text_or;
use crate::matches::{Match, Side};

pub fn list(matches: &[Match], zone: &TimeZone) -> Markup {
    html! {
        ul.fixtures {
            @for game in matches {
                li.live[game.is_live()] { a href={ "match?id=" (game.id) } { (line(game, zone)) } }
            }
        }
    }
}

fn line(game: &Match, zone: &TimeZone) -> Markup {
    let start = game.start.map(|start| zone.to_datetime(start));
    let is_today = start.is_some_and(|it| it.date() == zone.to_datetime(Timestamp::now()).date());
    let is_waiting = game.status.as_deref() == Some("notstarted");
    html! {
        span.state {
            @if !is_waiting { span { (state(game)) } " " }
            @if let Some(start) = start {
                @if !is_today { span { (start.date()) } " " }
                @if is_waiting { span { (start.strftime("%H:%M")) } }
            }
        }
        (contest(game))
    }
}

pub fn state(game: &Match) -> String {
    text_or(&game.status_description, game.status.as_deref().unwrap_or("no status"))
}

pub fn name(game: &Match) -> String {
    text_or(&game.name, &format!("Event {}", game.id))
}

pub fn side_name(side: &Side) -> String {
    text_or(&side.name, "Unknown")
}

/// Home, score and away, or else the event's name.
pub fn contest(game: &Match) -> Markup {
    html! {
        @if let Some([home, away]) = game.duel() {
            span.home { (side_name(home)) } " "
            span.score {
                @match home.score.zip(away.score) {
                    Some((home, away)) => strong { (home) "–" (away) },
                    None => "v",
                }
                @if let Some((home, away)) = home.shootout.zip(away.shootout) {
                    " " small { (home) "–" (away) " pens" }
                }
            }
            " " span { (side_name(away)) }
            @if home.name.is_none() || away.name.is_none() { " " span.event.aside { (name(game)) } }
        } @else {
            span.event { (name(game)) }
        }
    }
}
