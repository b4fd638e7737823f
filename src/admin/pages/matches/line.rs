//! Matches as the lines of a list.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::{logo, shown, title};
use crate::matches::{Match, words};

pub fn list(matches: &[Match], zone: &TimeZone) -> Markup {
    html! {
        ul.fixtures {
            @for game in matches {
                li #{ "match-" (game.id) } .live[game.is_live()] {
                    a href={ "match?id=" (game.id) } { (line(game, zone)) }
                }
            }
        }
    }
}

fn line(game: &Match, zone: &TimeZone) -> Markup {
    let start = game.start.map(|start| zone.to_datetime(start));
    let is_today = start.is_some_and(|it| it.date() == zone.to_datetime(Timestamp::now()).date());
    let is_fixture = words::is_fixture(game);
    let competition = game.competition.as_ref().or(game.stage.as_ref());
    let names = [game.sport.as_ref(), competition].into_iter().filter_map(|it| it?.name.as_deref());
    html! {
        span.state {
            @if !is_fixture || start.is_none() { span { (shown(&words::status(game))) } " " }
            @if let Some(start) = start {
                @if !is_today { span { (start.date()) } " " }
                @if is_fixture { span { (start.strftime("%H:%M")) } }
            }
        }
        (contest(game))
        " " span.event.context { (Vec::from_iter(names.map(shown)).join(" · ")) }
    }
}

/// Home, score and away, or else the event's name and its leaders.
pub fn contest(game: &Match) -> Markup {
    let Some(sides @ [home, away]) = game.duel() else {
        let leaders = Vec::from_iter(words::leaders(game).iter().map(|it| shown(it)));
        return html! {
            span.event { (title(game)) } " "
            span.event.detail { (leaders.join(" · ")) }
        };
    };
    let has_won = sides.map(|side| game.winner.is_some() && side.number == game.winner);
    let details = [words::periods(sides)].into_iter().chain(words::shootout(game));
    let details = Vec::from_iter(details.filter(|it| !it.is_empty()));
    html! {
        span.team.home.winner[has_won[0]] { span { (shown(&words::side(game, home))) } (logo(home.logo)) } " "
        span.score {
            @match home.score.zip(away.score) {
                Some((home, away)) => strong { (home) "–" (away) },
                None => "v",
            }
        }
        " " span.team.winner[has_won[1]] { (logo(away.logo)) span { (shown(&words::side(game, away))) } }
        " " span.event.detail { (details.join(" · ")) }
        @if home.name.is_none() || away.name.is_none() {
            " " span.event.detail { (title(game)) }
        }
    }
}
