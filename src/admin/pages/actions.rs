//! What the console's buttons do. Each ends in a redirect, so that reloading repeats nothing.

use actix_web::HttpResponse;
use actix_web::http::StatusCode;
use actix_web::http::header::LOCATION;
use actix_web::web::Data;
use maud::html;

use super::Reply;
use super::format::sentence;
use super::layout::{Tab, page, with_status};
use crate::admin::Console;
use crate::admin::selection::Selection;
use crate::ingest::errors::Action;
use crate::util::text::printable;
use crate::util::wording::files;

/// How many file names or failures a page lists.
const MAX_EXAMPLES: usize = 10;

pub async fn set_paused(console: Data<Console>, paused: bool) -> Reply {
    console.set_paused(paused).await?;
    Ok(redirect("./"))
}

pub async fn on_files(console: Data<Console>, selection: Selection, action: Action) -> Reply {
    let outcome = selection.act(&console, action).await?;
    let done = match action {
        Action::Retry => "retried",
        Action::Discard => "discarded",
    };
    if outcome.failed.is_empty() {
        return Ok(redirect(&format!("errors?{done}={}", outcome.done.len())));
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
            a.button href="errors" { "Back to the errors" }
        }
    };
    Ok(with_status(StatusCode::INTERNAL_SERVER_ERROR, Some(Tab::Errors), &title, content))
}

pub async fn confirm_discard(console: Data<Console>, selection: Selection) -> Reply {
    let entries = selection.resolve(&console).await?;
    let Some(until) = entries.iter().map(|entry| entry.rejected_at).max() else {
        return Ok(redirect("errors"));
    };
    let question = format!("Discard {}?", files(entries.len()));
    let content = html! {
        section.card.question {
            h1 { (question) }
            p {
                "Discarding deletes a file and its reason for good. "
                "Its records are not loaded unless the provider sends them again."
            }
            ul {
                @for entry in entries.iter().take(MAX_EXAMPLES) {
                    li { code { (printable(&entry.name)) } }
                }
                @if entries.len() > MAX_EXAMPLES {
                    li { "and " (files(entries.len() - MAX_EXAMPLES)) " more" }
                }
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

fn redirect(address: &str) -> HttpResponse {
    HttpResponse::SeeOther().insert_header((LOCATION, address)).finish()
}
