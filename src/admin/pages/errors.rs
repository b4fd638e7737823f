//! `Error/`, grouped by cause.

use std::sync::Arc;

use actix_web::web::Data;
use bytesize::ByteSize;
use maud::{Markup, html};
use serde::Deserialize;

use super::Reply;
use super::format::{ago, capitalised, link, sentence};
use super::layout::{Tab, page};
use super::retried;
use crate::admin::Console;
use crate::admin::query::Query;
use crate::admin::selection::no_such_cause;
use crate::ingest::errors::{Group, Member};
use crate::util::text::printable;
use crate::util::wording::{counted, files};

/// How many files are listed for each cause on the page of all causes.
const LATEST_FILES: usize = 5;
/// How many files or causes a page lists. A phone still renders this many quickly.
const PAGE_LENGTH: usize = 50;

#[derive(Deserialize)]
pub struct Params {
    cause: Option<String>,
    /// Counted from 1.
    page: Option<usize>,
    /// The id of the retry to follow.
    retry: Option<u64>,
    discarded: Option<u64>,
    /// Set if someone else had retried or discarded some of the files.
    #[serde(default)]
    overlapped: bool,
}

pub async fn show(console: Data<Console>, params: Query<Params>) -> Reply {
    let notice = retried::notice(&console, params.retry).await;
    let listing = match (&console.causes.groups().await, &params.cause) {
        (Err(error), _) => html! {
            section.card.empty { h1 { "Error/ cannot be listed" } p { (sentence(&error.to_string())) } }
        },
        (Ok(groups), Some(id)) => {
            let group = groups.iter().find(|group| group.id == *id).ok_or_else(no_such_cause)?;
            let latest_first: Vec<_> = group.files.iter().rev().collect();
            let (shown, pager) = paged(&latest_first, &params);
            html! {
                header.title { h1 { "Files with one cause" } a href="errors" { "All causes" } }
                (cause(group, shown.iter().copied(), html! {}))
                (pager)
            }
        }
        (Ok(groups), None) => all_causes(groups, &params),
    };
    let content = html! {
        @match notice {
            Ok(notice) => (notice),
            Err(error) => p.notice.warning { (sentence(&error.to_string())) },
        }
        @if let Some(count @ 1..) = params.discarded {
            p.notice.good role="status" { "Discarded " (files(count)) "." }
        }
        @if params.overlapped {
            p.notice.quiet role="status" { "Some of the files had already been retried or discarded." }
        }
        (listing)
    };
    Ok(page(Tab::Errors, "Errors", content))
}

fn all_causes(groups: &[Group], params: &Params) -> Markup {
    if groups.is_empty() {
        return html! {
            section.card.empty {
                h1 { "Error/ is empty" }
                p {
                    "A file that cannot be loaded appears here with its cause, "
                    "for you to retry or discard."
                }
            }
        };
    }
    let total: usize = groups.iter().map(|group| group.files.len()).sum();
    let (shown, pager) = paged(groups, params);
    html! {
        header.title {
            h1 { (files(total)) " in Error/, " (counted(groups.len(), "cause")) }
            form method="post" action="retry" {
                input type="hidden" name="all" value="true";
                button data-busy="Retrying…" { "Retry all" }
            }
        }
        @for group in shown {
            @let more = html! {
                @if group.files.len() > LATEST_FILES {
                    a.more href=(link("errors", &[("cause", &group.id)])) {
                        "Show all " (files(group.files.len()))
                    }
                }
            };
            (cause(group, group.files.iter().rev().take(LATEST_FILES), more))
        }
        (pager)
    }
}

fn cause<'a>(group: &Group, shown: impl Iterator<Item = &'a Arc<Member>>, more: Markup) -> Markup {
    let (count, until) = (files(group.files.len()), group.latest.to_string());
    html! {
        section.card.cause {
            header {
                div {
                    h2 { (capitalised(&group.cause)) }
                    p.aside { (sentence(&group.advice)) }
                }
                (retry_or_discard(&[("cause", &group.id), ("until", &until)], &count))
            }
            ul.files {
                @for file in shown {
                    li {
                        a href=(link("error", &[("name", &file.name)])) { (printable(&file.name)) }
                        span.place { (file.location) }
                        span.aside { (ByteSize(file.size)) " · " (ago(file.rejected_at)) }
                    }
                }
            }
            (more)
        }
    }
}

/// The two buttons. Discard leads to a confirmation page.
pub fn retry_or_discard(selection: &[(&str, &str)], what: &str) -> Markup {
    html! {
        form.actions method="post" action="retry" {
            @for (name, value) in selection { input type="hidden" name=(name) value=(value); }
            button.primary data-busy="Retrying…" { "Retry " (what) }
            a.button.danger href=(link("discard", selection)) { "Discard…" }
        }
    }
}

/// The requested page of `items`, and the links to the previous and next page.
fn paged<'a, T>(items: &'a [T], params: &Params) -> (&'a [T], Markup) {
    let last = items.len().div_ceil(PAGE_LENGTH).max(1);
    let number = params.page.unwrap_or(1).clamp(1, last);
    let to = |number: usize| {
        let number = number.to_string();
        let cause = params.cause.as_deref().map(|id| ("cause", id));
        link("errors", &cause.into_iter().chain([("page", &*number)]).collect::<Vec<_>>())
    };
    let pager = html! {
        @if last > 1 {
            nav.pager aria-label="Pages of the list" {
                @if number > 1 { a.button href=(to(number - 1)) rel="prev" { "Newer" } }
                span.aside { "Page " (number) " of " (last) }
                @if number < last { a.button href=(to(number + 1)) rel="next" { "Older" } }
            }
        }
    };
    (items.chunks(PAGE_LENGTH).nth(number - 1).unwrap_or_default(), pager)
}
