//! A few scores, read back from the feed's tables.

use maud::{Markup, html};

use super::{delay, line};
use crate::admin::database_state;
use crate::admin::pages::format::{ago, sentence};
use crate::config::Config;
use crate::matches::Scores;
use crate::status::Status;

pub fn card(scores: &Scores, status: &Status, config: &Config) -> Markup {
    html! {
        section #scoreboard.card {
            header {
                h2 { "Scoreboard" }
                span.aside {
                    @if database_state(status).is_loading_backlog() && scores.matches.is_ok() {
                        "read " (ago(scores.at)) "; the backlog goes first"
                    } @else {
                        a href="matches?live=yes" { "All live matches" }
                    }
                }
            }
            (delay(status))
            @match &scores.matches {
                Err(error) => p.empty { (sentence(&error.to_string())) },
                Ok(matches) if matches.is_empty() => p.empty {
                    "No matches yet. They appear with the feed's first events, or after "
                    code { "feedkeeper import" } " of the provider's initial dump."
                },
                Ok(matches) => (line::list(matches, &config.feed.time_zone)),
            }
        }
    }
}
