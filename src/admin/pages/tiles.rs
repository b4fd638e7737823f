//! The overview's three tiles: the last push, the backlog and `Error/`.

use std::time::Duration;

use maud::{Markup, html};

use super::format::{ago, capitalised, link, sentence, unless_alerted};
use super::layout::Tone;
use crate::admin::causes::Groups;
use crate::status::Status;
use crate::status::{Kind, Severity};
use crate::util::wording::{age, counted, files};

/// As many as fit without making the row taller.
const MAX_CAUSES: usize = 2;
/// A longer silence may be usual at this hour, and so no alert, but it is not shown in green.
const RECENT_PUSH: Duration = Duration::from_secs(300);

/// `causes` is `None` if there are too many files to read.
pub fn row(status: &Status, causes: Option<&Groups>) -> Markup {
    html! { div.tiles { (feed(status)) (backlog(status)) (errors(status, causes)) } }
}

/// The tone of the most severe alert among `kinds`, so that a tile agrees with the alerts.
pub fn tone_of(status: &Status, kinds: &[Kind], otherwise: Tone) -> Tone {
    let raised = status.alerts.iter().filter(|alert| kinds.contains(&alert.kind));
    match raised.map(|alert| alert.severity).max() {
        Some(Severity::Critical) => Tone::Bad,
        Some(_) => Tone::Warning,
        None => otherwise,
    }
}

fn feed(status: &Status) -> Markup {
    let kinds = [Kind::FeedSilent, Kind::CannotAccept, Kind::PushesRefused, Kind::RateUnusual];
    let is_recent = status.feed.last_push_at.is_some_and(|last| age(last, status.at) < RECENT_PUSH);
    let usual = if is_recent { Tone::Good } else { Tone::Quiet };
    html! {
        section #feed.card.tile.(tone_of(status, &kinds, usual).class()) {
            h2 { "Last push" }
            @if let Some(last) = status.feed.last_push_at {
                p.figure { (ago(last)) }
                @match status.feed.pushes_last_hour {
                    Some(pushes) => p { (counted(pushes, "push")) " in the last hour." },
                    None => p { "The last hour's count is unknown until the database answers." },
                }
            } @else {
                p.figure { "None yet" }
                p {
                    "Give the provider the push listener's URL, or try it with " code { "feedkeeper simulate" }
                    "."
                }
            }
        }
    }
}

fn backlog(status: &Status) -> Markup {
    let backlog = &status.backlog;
    let is_blocked = backlog.files > 0 && status.paused != Some(false);
    let usual = if is_blocked || backlog.error.is_some() { Tone::Warning } else { Tone::Good };
    let kinds = [
        Kind::FallingBehind,
        Kind::FilesSetAside,
        Kind::CannotLoad,
        Kind::CannotMove,
        Kind::NodeDown,
    ];
    let others = || status.nodes.iter().filter(|node| !node.local);
    let stranded: u64 = others().map(|node| node.stranded).sum();
    let elsewhere: u64 = others().filter(|node| node.alive).map(|node| node.waiting).sum();
    html! {
        section #backlog.card.tile.(tone_of(status, &kinds, usual).class()) {
            h2 { "Backlog" }
            p.figure { (files(backlog.files)) }
            p {
                @match (&backlog.error, backlog.oldest_at) {
                    (Some(error), _) => (unless_alerted(status, error)),
                    (None, Some(oldest)) => { "The oldest arrived " (ago(oldest)) "." }
                    (None, None) if backlog.set_aside > 0 => {}
                    (None, None) => "Nothing waits in the inbox.",
                }
                @if backlog.set_aside > 0 { " " (files(backlog.set_aside)) " set aside." }
                @if status.strays.count > 0 {
                    " " a href="#upkeep" { (files(status.strays.count)) " will never load" } "."
                }
                @if elsewhere > 0 { " " (files(elsewhere)) " on other nodes." }
                @if stranded > 0 { " " a href="#nodes" { (files(stranded)) " stranded" } "." }
            }
        }
    }
}

fn errors(status: &Status, causes: Option<&Groups>) -> Markup {
    let usual = if causes.is_some_and(|it| it.as_ref().is_ok_and(|it| it.is_empty())) {
        Tone::Good
    } else {
        Tone::Warning
    };
    html! {
        section #errors.card.tile.(tone_of(status, &[Kind::NewErrors], usual).class()) {
            h2 { "In Error/" }
            @match causes {
                None => {
                    p.figure { a href="errors" { (files(status.errors.files)) } }
                    p { a href="errors" { "See their causes" } "." }
                }
                Some(Err(error)) => {
                    p.figure { "Unknown" }
                    p { (sentence(&error.to_string())) }
                }
                Some(Ok(groups)) if groups.is_empty() => {
                    p.figure { (files(0)) }
                    p { "No file needs attention." }
                }
                Some(Ok(groups)) => {
                    p.figure {
                        a href="errors" {
                            (files(groups.iter().map(|it| it.files.len()).sum::<usize>()))
                        }
                        @if groups.len() > MAX_CAUSES {
                            " " small { (groups.len()) " causes, the latest:" }
                        }
                    }
                    ul.causes {
                        @for group in groups.iter().take(MAX_CAUSES) {
                            li {
                                (group.files.len()) " × "
                                a href=(link("errors", &[("cause", &group.id)])) {
                                    (capitalised(&group.cause))
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
