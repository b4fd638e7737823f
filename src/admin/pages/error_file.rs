//! One file in `Error/`, with each of its faults in context.

use actix_web::web::Data;
use bytesize::ByteSize;
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::Reply;
use super::errors::retry_or_discard;
use super::format::{ago, capitalised, link, sentence};
use super::layout::{Tab, page};
use super::retried::former_file;
use crate::admin::Console;
use crate::admin::query::Query;
use crate::feed::{Fault, Line, MAX_FAULTS};
use crate::ingest::errors::{self, Detail, Excerpt};
use crate::spool::SpoolError;
use crate::util::task::blocking;
use crate::util::text::printable;
use crate::util::wording::counted;

/// A reason can list thousands of skipped records. `errors show` prints them all.
const MAX_REASON_LINES: usize = 400;

#[derive(Deserialize)]
pub struct Params {
    name: String,
}

pub async fn show(console: Data<Console>, params: Query<Params>) -> Reply {
    let (spool, name) = (console.app.spool.clone(), params.name.clone());
    let detail =
        match blocking(move || errors::show(&spool, &name, errors::DEFAULT_CONTEXT_LINES)).await {
            Err(SpoolError::NoSuchFile { name, .. }) => return former_file(&console, &name).await,
            detail => detail?,
        };
    let Detail { entry, faults, .. } = &detail;
    let download =
        format!("api/errors/{}/download", utf8_percent_encode(&entry.name, NON_ALPHANUMERIC));
    let name = printable(&entry.name);
    let content = html! {
        header.title {
            h1 { (name) }
            a href=(link("errors", &[("cause", &entry.cause_id)])) { "Files with this cause" }
        }
        section.card.cause {
            header {
                div {
                    h2 { (counted(entry.fault_count.max(1), "fault")) }
                    p.aside { (ByteSize(entry.size)) ", filed " (ago(entry.rejected_at)) "." }
                }
                div.actions {
                    a.button href=(download) { "Download" }
                    (retry_or_discard(&[("name", &entry.name)], "file"))
                }
            }
            p hidden[!detail.editable] {
                @match &detail.unpack {
                    Some(unpack) => {
                        "The file is gzip. To fix it, run " code { (printable(&unpack.command)) }
                        ", edit " code { (printable(&unpack.path)) } " and retry."
                    }
                    None if !detail.editable => {}
                    None => { "To fix it, edit " code { (printable(&detail.path)) } " and retry." }
                }
                @if faults.len() == MAX_FAULTS {
                    " These are the first " (MAX_FAULTS) " faults, and there may be more."
                }
            }
            (full_reason(&detail.reason))
        }
        @for excerpt in faults { (fault(excerpt)) }
    };
    Ok(page(Tab::Errors, &name, content))
}

fn fault(Excerpt { fault, context }: &Excerpt) -> Markup {
    let is_lost = fault.offset.is_some() && context.iter().all(|line| line.mark.is_none());
    html! {
        section.card.cause {
            div {
                h2 { (capitalised(&fault.cause)) }
                p.aside { (sentence(&fault.advice)) }
            }
            (facts(fault))
            @if context.is_empty() {
                p.empty {
                    "There is no text to show at that place. Download the file to look at its bytes."
                }
            } @else {
                div.excerpt role="group" aria-label="The lines around the fault" {
                    @for it in context { (line(it)) }
                }
                @if is_lost && fault.column.is_some() {
                    p.aside { "The file no longer has this value. Retry it to see what is left." }
                }
            }
        }
    }
}

fn facts(Fault { line, offset, table, id, column, value, .. }: &Fault) -> Markup {
    let [line, offset] = [line, offset].map(|number| number.map(|it| it.to_string()));
    let facts = [
        ("Line", &line),
        ("Offset", &offset),
        ("Table", table),
        ("Id", id),
        ("Column", column),
        ("Value", value),
    ];
    html! {
        dl.facts {
            @for (name, fact) in facts {
                @if let Some(fact) = fact {
                    div { dt { (name) } dd { code { (printable(fact)) } } }
                }
            }
        }
    }
}

fn line(Line { number, text, faulty, mark }: &Line) -> Markup {
    let shown = |text: &str| printable(&text.replace('\t', "    "));
    html! {
        div.faulty[*faulty] {
            span.number { @if *faulty { span.unseen { "Faulty line " } } (number) }
            code {
                @match mark {
                    Some(bytes) => {
                        (shown(&text[..bytes.start]))
                        mark { (shown(&text[bytes.clone()])) }
                        (shown(&text[bytes.end..]))
                    }
                    None => (shown(text)),
                }
            }
        }
    }
}

/// Empty unless the reason has more than the page shows.
fn full_reason(reason: &str) -> Markup {
    let says_more = Fault::from_reason(reason).is_none_or(|faults| faults.reason() != reason);
    html! {
        @if says_more {
            details {
                summary { "The whole reason" }
                pre { @for line in reason.lines().take(MAX_REASON_LINES) { (printable(line)) "\n" } }
                @if reason.lines().nth(MAX_REASON_LINES).is_some() {
                    p.aside { code { "feedkeeper errors show" } " prints the rest." }
                }
            }
        }
    }
}
