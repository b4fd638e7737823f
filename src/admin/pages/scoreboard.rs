//! A few scores, read back from the feed's tables.

use jiff::civil::Date;
use maud::{Markup, html};

use super::format::{ago, link, sentence};
use crate::admin::database_state;
use crate::config::Config;
use crate::matches::{Match, Scores};
use crate::status::Status;
use crate::util::text::printable;

pub fn card(scores: &Scores, status: &Status, config: &Config) -> Markup {
    let today = config.feed.time_zone.to_datetime(status.at).date();
    let has_history =
        config.backup.as_ref().is_some_and(|it| it.history.iter().any(|table| table == "event"));
    html! {
        section #scoreboard.card {
            header {
                h2 { "Scoreboard" }
                span.aside {
                    @if database_state(status).is_loading_backlog() && scores.matches.is_ok() {
                        "read " (ago(scores.at)) "; the backlog goes first"
                    } @else {
                        "as the database has it"
                    }
                }
            }
            @match &scores.matches {
                Err(error) => p.empty { (sentence(&error.to_string())) },
                Ok(matches) if matches.is_empty() => p.empty {
                    "No matches yet. They appear with the feed's first events, or after "
                    code { "feedkeeper import" } " of the provider's initial dump."
                },
                Ok(matches) => ul.matches {
                    @for game in matches {
                        li.live[game.is_live()] { (row(game, today, has_history)) }
                    }
                },
            }
        }
    }
}

fn row(game: &Match, today: Date, has_history: bool) -> Markup {
    let start = game.start.map_or(String::new(), |start| {
        start.strftime(if start.date() == today { "%H:%M" } else { "%Y-%m-%d" }).to_string()
    });
    let state = if game.status.is_empty() { &game.status_type } else { &game.status };
    let label = printable(if game.status_type == "notstarted" { &start } else { state });
    let about = printable(format!("Event {}, {start} {}", game.id, game.stage).trim_end());
    html! {
        @if has_history {
            @let history = link("history", &[("table", "event"), ("id", &game.id.to_string())]);
            a.state href=(history) title=(about) {
                (label)
            }
        } @else {
            span.state title=(about) { (label) }
        }
        @if let [home, away] = &game.sides[..] {
            span.home { (printable(&home.name)) }
            @match (&home.score, &away.score) {
                (Some(home), Some(away)) => strong.score {
                    (printable(home)) "–" (printable(away))
                },
                _ => span.score.aside { "v" },
            }
            span { (printable(&away.name)) }
        } @else {
            span.event { (printable(&game.name)) }
        }
    }
}
