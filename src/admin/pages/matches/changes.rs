//! The change log's last entries for a match, each with its file.

use std::sync::Arc;

use maud::{Markup, html};

use super::{history_link, shown};
use crate::admin::pages::format::{ago, sentence};
use crate::changes::Entry;
use crate::config::Config;
use crate::matches::{MatchError, Reading, RecentChanges};
use crate::util::text::printable;

/// Attributes that say nothing to a reader who knows the match.
const LEFT_OUT: [&str; 8] =
    ["eventFK", "object", "objectFK", "couponKey", "currency", "is_single", "sortorder", "volume"];

pub fn card(recent: &Result<Arc<Reading<RecentChanges>>, MatchError>, config: &Config) -> Markup {
    let recent = recent.as_ref().map(|it| it.content.as_ref().ok().filter(|_| it.cursor.is_some()));
    html! {
        section #changes.card {
            header { h2 { "Changes" } span.aside { "latest first, each with the file that brought it" } }
            @match recent {
                Err(error) => p.empty { (sentence(&error.to_string())) },
                Ok(None) => p.empty {
                    (sentence("the change log is off. Add `[changes]` to the settings to see which \
                               file changed what"))
                },
                Ok(Some(recent)) => div.halves {
                    (entries("The match", &recent.play, config))
                    (entries("Its odds", &recent.odds, config))
                },
            }
        }
    }
}

fn entries(title: &str, entries: &[Entry], config: &Config) -> Markup {
    html! {
        div {
            h3 { (title) }
            @if entries.is_empty() { p.aside { "The change log has none." } }
            ul.entries { @for it in entries.iter().rev() { li { (entry(it, config)) } } }
        }
    }
}

fn entry(entry: &Entry, config: &Config) -> Markup {
    let row = printable(&format!("{} {}", entry.table, entry.id));
    let values = entry.values.iter().filter(|(column, _)| !LEFT_OUT.contains(&&**column));
    html! {
        span.when { (ago(entry.at)) }
        div {
            p {
                (history_link(config, &entry.table, entry.id, &row))
                @if entry.del { " " strong { "deleted" } }
                @for (column, value) in values {
                    @if let Some(value) = value {
                        " " span.aside { (printable(column)) "=" } (shown(value))
                    }
                }
            }
            @if let Some(file) = &entry.file { p.aside { code { (printable(file)) } } }
        }
    }
}
