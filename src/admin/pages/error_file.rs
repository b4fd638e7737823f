//! One file in `Error/`, with its faulty line in context.

use actix_web::web::{Data, Query};
use bytesize::ByteSize;
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::Reply;
use super::errors::retry_or_discard;
use super::format::{ago, capitalised, link, sentence};
use super::layout::{Tab, page};
use crate::admin::Console;
use crate::feed::Fault;
use crate::ingest::errors::{self, Detail, Line};
use crate::util::task::blocking;
use crate::util::text::printable;

/// A page has room for more than a terminal.
const CONTEXT_LINES: usize = 6;
/// A reason can list thousands of skipped records. `errors show` prints them all.
const MAX_REASON_LINES: usize = 400;

#[derive(Deserialize)]
pub struct Params {
    name: String,
}

pub async fn show(console: Data<Console>, params: Query<Params>) -> Reply {
    let spool = console.app.spool.clone();
    let detail = blocking(move || errors::show(&spool, &params.name, CONTEXT_LINES)).await?;
    let Detail { entry, context, .. } = &detail;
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
                    h2 { (capitalised(&entry.fault.cause)) }
                    p.aside { (sentence(&entry.fault.advice)) }
                }
                div.actions {
                    a.button href=(download) { "Download" }
                    (retry_or_discard(&[("name", &entry.name)], "file"))
                }
            }
            (facts(&detail))
            @if context.is_empty() {
                p.empty {
                    "There is no text to show at that place. Download the file to look at its bytes."
                }
            } @else {
                div.excerpt role="group" aria-label="The lines around the fault" {
                    @for it in context { (line(it, &entry.fault)) }
                }
            }
            p.aside { "To fix it, edit " code { (printable(&detail.path)) } " and retry." }
            (full_reason(&detail.reason))
        }
    };
    Ok(page(Tab::Errors, &name, content))
}

fn facts(Detail { entry, .. }: &Detail) -> Markup {
    let Fault { line, table, id, column, value, .. } = &entry.fault;
    let line = line.map(|line| line.to_string());
    let facts =
        [("Line", &line), ("Table", table), ("Id", id), ("Column", column), ("Value", value)];
    html! {
        dl.facts {
            @for (name, fact) in facts {
                @if let Some(fact) = fact {
                    div { dt { (name) } dd { code { (printable(fact)) } } }
                }
            }
            div { dt { "Size" } dd { (ByteSize(entry.size)) } }
            div { dt { "Filed" } dd { (ago(entry.rejected_at)) } }
        }
    }
}

fn line(line: &Line, fault: &Fault) -> Markup {
    let text = printable(&line.text.replace('\t', "    "));
    // If the line does not have the attribute exactly as the reason quotes it, all of it is marked.
    let attribute = fault.column.as_ref().zip(fault.value.as_ref());
    let attribute = attribute.map(|(column, value)| format!("{column}=\"{value}\""));
    let around = attribute.as_ref().and_then(|it| Some((it, text.split_once(it)?)));
    html! {
        div.faulty[line.faulty] {
            span.number { @if line.faulty { span.unseen { "Faulty line " } } (line.number) }
            code {
                @match around {
                    _ if !line.faulty => (text),
                    Some((attribute, (before, after))) => { (before) mark { (attribute) } (after) }
                    None => mark { (text) },
                }
            }
        }
    }
}

/// Empty unless the reason has more than its first fault.
fn full_reason(reason: &str) -> Markup {
    let says_more = Fault::from_reason(reason).is_none_or(|first| first.reason() != reason);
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
