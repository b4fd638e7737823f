//! The pages about matches: the scoreboard, the search, and one match.

mod changes;
pub mod detail;
mod line;
mod odds;
pub mod scoreboard;
pub mod search;

use maud::{Markup, html};

use super::format::link;
use crate::config::Config;
use crate::util::text::{printable, shortened};

/// A value may be a whole paragraph.
const MAX_CHARACTERS: usize = 120;

/// Feed text, or `fallback` where there is a gap.
fn text_or(text: &Option<String>, fallback: &str) -> String {
    shown(text.as_deref().unwrap_or(fallback))
}

fn shown(text: &str) -> String {
    printable(&shortened(text, MAX_CHARACTERS))
}

/// Links `label` to a row's history, if its table has one.
fn history_link(config: &Config, table: &str, id: i64, label: &str) -> Markup {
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
