//! What the console's buttons do. Each ends in a redirect, so that reloading repeats nothing.

use actix_web::http::StatusCode;
use actix_web::http::header::LOCATION;
use actix_web::web::Data;
use actix_web::{HttpResponse, ResponseError};
use jiff::Timestamp;
use maud::html;

use super::Reply;
use super::format::{capitalised, sentence};
use super::layout::{Tab, page, with_status};
use super::retried;
use crate::admin::Console;
use crate::admin::refusal::Refusal;
use crate::admin::selection::Selection;
use crate::ingest::errors::{self, Action};
use crate::spool::Retry;
use crate::util::text::printable;
use crate::util::wording::{counted, files};

/// How many causes or failures a page lists.
const MAX_EXAMPLES: usize = 10;
/// A page names only files and causes that were there, so these were taken by someone else.
const OVERLAPPED: &str = "errors?overlapped=true";

pub async fn set_paused(console: Data<Console>, paused: bool) -> Reply {
    console.set_paused(paused).await?;
    Ok(redirect("./"))
}

pub async fn on_files(console: Data<Console>, selection: Selection, action: Action) -> Reply {
    let began = Timestamp::now();
    let Some(outcome) = unless_gone(selection.act(&console, action).await)? else {
        return Ok(redirect(OVERLAPPED));
    };
    let done = match action {
        Action::Retry => "retried",
        Action::Discard => "discarded",
    };
    let mut address = match action {
        Action::Discard => format!("errors?discarded={}", outcome.done.len()),
        Action::Retry if outcome.done.is_empty() => "errors?".to_owned(),
        Action::Retry => {
            let id = console.retries.add(Retry::new(began, &outcome.waiting));
            retried::settle(&console, id).await;
            format!("errors?retry={id}")
        }
    };
    if outcome.failed.is_empty() {
        if outcome.done.is_empty() || !outcome.gone.is_empty() {
            address += "&overlapped=true";
        }
        return Ok(redirect(&address));
    }
    let title = format!("{} could not be {done}", files(outcome.failed.len()));
    let content = html! {
        section.card.question {
            h1 { (title) }
            @if !outcome.done.is_empty() { p { (files(outcome.done.len())) " could." } }
            ul {
                @for failed in outcome.failed.iter().take(MAX_EXAMPLES) {
                    li { (sentence(&failed.error)) }
                }
            }
            a.button href=(address) { "Back to the errors" }
        }
    };
    Ok(with_status(StatusCode::INTERNAL_SERVER_ERROR, Some(Tab::Errors), &title, content))
}

pub async fn confirm_discard(console: Data<Console>, selection: Selection) -> Reply {
    let entries = unless_gone(selection.resolve(&console).await)?.unwrap_or_default();
    let Some(until) = entries.iter().map(|entry| entry.rejected_at).max() else {
        return Ok(redirect(OVERLAPPED));
    };
    let (count, groups) = (entries.len(), errors::grouped(entries));
    let question = format!("Discard {}?", files(count));
    let content = html! {
        section.card.question {
            h1 { (question) }
            ul.doomed {
                @for group in groups.iter().take(MAX_EXAMPLES) {
                    li {
                        strong { (capitalised(&group.cause)) }
                        p.aside {
                            @if group.files.len() > 1 { (files(group.files.len())) ", such as " }
                            code { (printable(&group.files[0].name)) }
                        }
                    }
                }
                @if groups.len() > MAX_EXAMPLES {
                    li { "and " (counted(groups.len() - MAX_EXAMPLES, "more cause")) }
                }
            }
            p {
                "Discarding deletes a file and its reason for good. "
                "Its records are not loaded unless the provider sends them again."
            }
            form.actions method="post" action="discard" {
                @for name in &selection.names { input type="hidden" name="name" value=(name); }
                @if let Some(cause) = &selection.cause {
                    input type="hidden" name="cause" value=(cause);
                }
                @if selection.all { input type="hidden" name="all" value="true"; }
                input type="hidden" name="until" value=(until);
                button.danger data-busy="Discarding…" { "Discard for good" }
                a.button href="errors" { "Cancel" }
            }
        }
    };
    Ok(page(Tab::Errors, &question, content))
}

fn unless_gone<T>(outcome: Result<T, Refusal>) -> Result<Option<T>, Refusal> {
    match outcome {
        Err(refusal) if refusal.status_code() == StatusCode::NOT_FOUND => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub fn redirect(address: &str) -> HttpResponse {
    HttpResponse::SeeOther().insert_header((LOCATION, address)).finish()
}
