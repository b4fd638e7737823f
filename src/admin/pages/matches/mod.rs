//! The pages about matches: the scoreboard, the search, and one match.

mod bets;
pub mod detail;
mod line;
mod odds;
mod play;
mod price_chart;
mod result;
pub mod scoreboard;
pub mod search;
mod tables;
mod timeline;

use maud::{Markup, Render, html};

pub use self::bets::bet_name;
use super::format::link;
use crate::config::Config;
use crate::matches::{Match, words};
use crate::status::{Freshness, Kind, Status};
use crate::util::text::{printable, shortened};

/// A value may be a whole paragraph.
const MAX_CHARACTERS: usize = 120;

pub fn title(game: &Match) -> String {
    shown(&words::name(game))
}

/// Feed text, or `fallback` where there is a gap.
fn text_or(text: &Option<String>, fallback: &str) -> String {
    shown(text.as_deref().unwrap_or(fallback))
}

fn shown(text: &str) -> String {
    printable(&shortened(text, MAX_CHARACTERS))
}

fn logo(image: Option<i64>) -> Markup {
    html! { @if let Some(id) = image { img.logo src={ "api/images/" (id) } alt="" loading="lazy"; } }
}

/// Says why scores may be behind. The styles and the script take the Live button's green from it.
fn delay(status: &Status) -> Markup {
    let feed = Freshness::of(status);
    let has = |kind| status.alerts.iter().any(|alert| alert.kind == kind);
    let cause = if feed.paused {
        "Loading is paused"
    } else if feed.stalled {
        "Loading is stalled"
    } else if has(Kind::FeedSilent) {
        "The feed is silent"
    } else if !feed.fresh && feed.backlog_files > feed.set_aside_files {
        "Pushes are waiting to be loaded"
    } else {
        return html! {};
    };
    html! { p #delay.notice.warning { (cause) ", so scores and odds may be out of date." } }
}

/// Links `label` to a row's history, if its table has one.
fn history_link(config: &Config, table: &str, id: i64, label: impl Render) -> Markup {
    let has_history = config.backup.iter().flat_map(|it| &it.history).any(|name| name == table);
    html! {
        @if has_history {
            @let address = link("history", &[("table", table), ("id", &id.to_string())]);
            a href=(address) title={ "History of " (table) " " (id) } { (label) }
        } @else {
            (label)
        }
    }
}
