//! The overview: the verdict and its alerts first, and the detail below.

use std::collections::HashSet;

use actix_web::web::Data;
use maud::{Markup, html};

use super::format::{ago, sentence};
use super::layout::{Tab, Tone, page};
use super::matches::scoreboard;
use super::{Reply, charts, components, gaps, nodes, refusals, tiles};
use crate::admin::Console;
use crate::admin::api::ChartQuery;
use crate::admin::causes::Groups;
use crate::admin::query::Query;
use crate::config::Alerts;
use crate::status::{self, Alert, Kind, Severity, State, Status};
use crate::util::text::printable;
use crate::util::wording::{age, counted, roughly};

/// Just after a start, the reasons of more files than this are still being read.
const MAX_FILES_GROUPED: u64 = 5000;

pub async fn show(console: Data<Console>, query: Query<ChartQuery>) -> Reply {
    let app = &console.app;
    let status = status::snapshot(&console.monitor).await;
    let (points, scores, causes) = tokio::join!(
        status::series(&console.monitor, query.span.into()),
        console.scores(&status),
        causes_if_few(&console, &status),
    );
    let (tone, headline) = verdict(&status, &app.config.alerts);
    let content = html! {
        section.verdict.(tone.class()) {
            div {
                h1 aria-live="polite" { (headline) }
                p { (summary(&status)) }
            }
            (pause_button(&status))
        }
        (alerts(&status.alerts))
        (tiles::row(&status, causes.as_ref()))
        (gaps::card(&status))
        (refusals::card(&status))
        div.columns {
            (charts::card(&points, query.span))
            (scoreboard::card(&scores, &status, &app.config))
        }
        (nodes::card(&status))
        (components::card(&status))
    };
    Ok(page(Tab::Overview, headline, content))
}

async fn causes_if_few(console: &Console, status: &Status) -> Option<Groups> {
    if status.errors.files > MAX_FILES_GROUPED { None } else { Some(console.causes.groups().await) }
}

fn verdict<'a>(status: &'a Status, settings: &Alerts) -> (Tone, &'a str) {
    let has_gaps =
        !status.feed.gaps.is_empty() && !settings.ignore.contains(&Kind::SubscriptionGap);
    let most_severe = status.alerts.first().map_or("", |alert| &alert.title);
    match status.state {
        State::Stopped => (Tone::Quiet, "Starting"),
        State::Failing => (Tone::Bad, most_severe),
        State::Paused => (Tone::Warning, "Paused"),
        State::Warning => (Tone::Warning, most_severe),
        State::Ok if status.feed.last_push_at.is_none() => {
            (Tone::Quiet, "Waiting for the first push")
        }
        State::Ok if has_gaps => (Tone::Quiet, "Data may be missing"),
        State::Ok => (Tone::Good, "All is well"),
    }
}

fn summary(status: &Status) -> Markup {
    let has = |kind| status.alerts.iter().any(|alert| alert.kind == kind);
    html! {
        @if has(Kind::CannotAccept) {
            "Pushes cannot be stored."
        } @else if has(Kind::PushesRefused) {
            "No push is being accepted."
        } @else if status.paused == Some(true) && !status.database.set_up {
            "Still paused, and accepting pushes."
        } @else if status.paused == Some(true) {
            "Pushes are accepted and queued, and are loaded when you resume."
        } @else if status.database.error.is_some() || has(Kind::CannotLoad) {
            "Pushes are accepted and kept safe, but not loaded."
        } @else {
            "Accepting and loading pushes."
        }
        @if let Some(daemon) = &status.daemon {
            " Up for " (roughly(age(daemon.started_at, status.at))) "."
        }
        @if status.alerts.len() > 1 { " " (counted(status.alerts.len(), "alert")) "." }
    }
}

fn pause_button(status: &Status) -> Markup {
    html! {
        @match status.paused {
            Some(true) if !status.database.set_up => form {
                button disabled title="Resuming needs the database" { "Resume" }
            },
            Some(true) => form method="post" action="resume" {
                button.primary data-busy="Resuming…" { "Resume" }
            },
            Some(false) => form method="post" action="pause" {
                button data-busy="Finishing writes…" { "Pause loading" }
            },
            None => form { button disabled title="Pausing needs the database" { "Pause loading" } },
        }
    }
}

fn alerts(alerts: &[Alert]) -> Markup {
    let mut said = HashSet::new();
    html! { ul #alerts.alerts aria-label="Alerts" { @for it in alerts { (alert(it, &mut said)) } } }
}

/// Leaves out the sentences that were `said`: two failing reports have the same advice.
fn alert<'a>(alert: &'a Alert, said: &mut HashSet<&'a str>) -> Markup {
    let mut new = |message: &'a str| {
        let new = Vec::from_iter(message.split(". ").filter(|sentence| said.insert(sentence)));
        html! { @if !new.is_empty() { (sentence(&new.join(". "))) } }
    };
    let tone = match alert.severity {
        Severity::Critical => Tone::Bad,
        Severity::Warning => Tone::Warning,
        Severity::Advisory => Tone::Quiet,
    };
    html! {
        li.(tone.class()) {
            p.heading {
                span.pill { (alert.severity.as_str()) }
                strong { (printable(&alert.title)) }
                span.aside { "began " (ago(alert.since)) }
            }
            p {
                (new(&alert.cause)) " "
                @if alert.kind == Kind::NewErrors {
                    a href="errors" { "See the causes, then retry or discard" } "."
                } @else {
                    span.aside { (new(&alert.next_step)) }
                }
            }
        }
    }
}
