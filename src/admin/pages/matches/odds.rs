//! A match's best odds, by market.

use indexmap::IndexMap;
use maud::{Markup, html};

use super::{history_link, line, shown, text_or};
use crate::config::Config;
use crate::matches::{Match, Odds};

const NAMES: [(&str, &str); 12] = [
    ("1x2", "Result"),
    ("1x2_hc", "Result with handicap"),
    ("ah", "Asian handicap"),
    ("bts", "Both teams to score"),
    ("dc", "Double chance"),
    ("ht_ft", "Half time and full time"),
    ("oe", "Odd or even"),
    ("ou", "Over or under"),
    ("ord", "ordinary time"),
    ("1h", "1st half"),
    ("2h", "2nd half"),
    ("win_draw", "win or draw"),
];

pub fn card(game: &Match, config: &Config) -> Markup {
    let mut markets = IndexMap::<_, Vec<_>>::new();
    for odds in game.odds.iter().flatten() {
        markets.entry((&odds.selection.kind, &odds.selection.scope)).or_default().push(odds);
    }
    html! {
        section #odds.card {
            header { h2 { "Best odds" } span.aside { "with each offer's last move" } }
            @if markets.is_empty() { p.empty { "No bookmaker has an open offer." } }
            @for ((kind, scope), selections) in markets {
                div {
                    h3 { (name(kind)) ", " (name(scope)) }
                    ul.pairs { @for odds in selections { li { (offer(game, odds, config)) } } }
                }
            }
        }
    }
}

fn offer(game: &Match, odds: &Odds, config: &Config) -> Markup {
    let provider = odds.provider.map_or(String::new(), |id| format!("provider {id}"));
    html! {
        span { (selection(game, odds)) } " "
        span {
            span.aside { (text_or(&odds.provider_name, &provider)) } " "
            strong { (history_link(config, "bettingoffer", odds.offer, &price(odds.best))) }
            @if let Some(previous) = odds.previous.filter(|previous| *previous != odds.best) {
                " " span.move { (if odds.best > previous { "▲" } else { "▼" }) " from " (price(previous)) }
            }
        }
    }
}

/// Its subtype, then each parameter that is set. A team's id is shown as its name.
fn selection(game: &Match, odds: &Odds) -> String {
    let it = &odds.selection;
    let is_score = it.subtype.as_deref() == Some("score");
    let integers = [it.iparam, it.iparam2].into_iter().flatten().filter(|it| is_score || *it != 0);
    let integers = integers.map(|id| {
        let side = game.sides.iter().find(|side| !is_score && side.participant == Some(id));
        side.map_or_else(|| id.to_string(), line::side_name)
    });
    let lines = [it.dparam, it.dparam2].into_iter().flatten().filter(|line| *line != 0.0);
    let words =
        [name(&it.subtype)].into_iter().chain(integers).chain(lines.map(|it| it.to_string()));
    Vec::from_iter(words.chain(it.sparam.as_deref().map(shown))).join(" ")
}

fn name(code: &Option<String>) -> String {
    let known = NAMES.iter().find(|(known, _)| code.as_deref() == Some(known));
    known.map_or_else(|| text_or(code, "unknown"), |(_, name)| (*name).into())
}

/// Two decimals, or three where the price has more.
fn price(odds: f64) -> String {
    let text = format!("{odds:.3}");
    text.strip_suffix('0').unwrap_or(&text).into()
}
