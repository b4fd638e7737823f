//! A row's versions, from the backup's history.

use actix_web::ResponseError;
use actix_web::http::StatusCode;
use actix_web::web::Data;
use maud::{Markup, html};
use serde::Deserialize;

use super::Reply;
use super::format::{link, sentence};
use super::layout::{Tab, with_status};
use super::matches::{bet_name, title};
use crate::admin::Console;
use crate::admin::query::Query;
use crate::admin::refusal::Refusal;
use crate::backup::{self, Change, History};
use crate::catalog::{Catalog, Value};
use crate::matches::Freshness;
use crate::matches::requests::{Context, RowContext};
use crate::util::task::blocking;
use crate::util::text::{printable, shortened};
use crate::util::wording::counted;

/// A live price has thousands of versions.
const PAGE_LENGTH: usize = 50;
/// A cell may hold a whole image.
const CELL_CHARACTERS: usize = 120;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Params {
    table: String,
    id: String,
    as_of: String,
    /// The number of the version that the list starts with. New versions do not move it.
    version: Option<usize>,
}

pub async fn show(console: Data<Console>, params: Query<Params>) -> Reply {
    let tables = console.app.config.backup.as_ref().map_or(&[][..], |backup| &backup.history);
    let catalog = Catalog::built_in();
    let built_in = catalog.tables().iter().map(|table| &table.name);
    let asked = Some(&params.table).filter(|name| !name.is_empty() && catalog.find(name).is_none());
    let others = built_in.chain(asked).filter(|name| !tables.contains(name));
    let option = |table: &String| html! { option selected[*table == params.table] { (table) } };
    let (status, result) = match answer(&console, &params).await {
        Ok(result) => (StatusCode::OK, result),
        Err(refusal) => {
            (refusal.status_code(), html! { p.card.empty { (sentence(&refusal.to_string())) } })
        }
    };
    let content = html! {
        h1 { "A row's history" }
        @if tables.is_empty() {
            p.notice.quiet { (sentence("No history is kept. To keep every version of a row, list its \
                table under `history` in the settings' `[backup]` section, and restart the daemon")) }
        }
        form.card.lookup action="history" {
            label { "Table" select name="table" {
                @for table in tables { (option(table)) }
                optgroup label="Not kept now" { @for table in others { (option(table)) } }
            } }
            label { "Id" input name="id" value=(params.id) inputmode="numeric" size="12" required; }
            label.as-of {
                "As of (optional)"
                input name="as_of" value=(params.as_of) placeholder="2026-03-20 17:00";
            }
            button.primary { "Show" }
        }
        (result)
    };
    Ok(with_status(status, Some(Tab::History), "History", content))
}

async fn answer(console: &Console, params: &Params) -> Result<Markup, Refusal> {
    if params.id.is_empty() {
        return Ok(html! {
            p.card.empty { "Choose a table, and give the id of a row as the feed has it." }
        });
    }
    let id = params.id.trim().parse();
    let id = id.map_err(|_| Refusal::Usage("the id is not a whole number. Correct it".into()))?;
    let as_of = Some(params.as_of.trim()).filter(|time| !time.is_empty());
    let (history, in_force) = backup::versions(&console.app, &params.table, id, as_of).await?;
    let count = history.rows.len();
    let warnings = html! { @for it in history.warnings() { p.notice.warning { (it) } } };
    if count == 0 {
        return Ok(html! {
            (warnings)
            p.card.empty { "History has no such version. Check the table and the id." }
        });
    }
    let list_from = |number: usize| {
        let (id, number) = (id.to_string(), number.to_string());
        link("history", &[("table", &history.table), ("id", &id), ("version", &number)])
    };
    let context = context(console, &history, id).await;
    let zone = console.app.config.feed.time_zone.iana_name().unwrap_or("the feed's zone");
    Ok(html! {
        (warnings)
        section.card {
            header {
                h2 { (printable(&history.table)) " " (id) ": " (counted(count, "version")) }
                span.aside { @if as_of.is_none() { "latest first; " } "times are in " (zone) }
            }
            @match (as_of, in_force) {
                (None, _) => {
                    (context)
                    (list(&history, params.version, list_from))
                }
                (Some(time), Some(at)) => {
                    p {
                        "As of " (printable(time)) ", it was " strong { "version " (at + 1) " of " (count) }
                        ". " a href=(list_from(at + 1)) { "See it among the others" } "."
                    }
                    (context)
                    ul.versions { (version(&history, at, true)) }
                }
                (Some(time), None) => p {
                    "History has no such version: all are later than " (printable(time)) ". "
                    a href=(list_from(1)) { "See the first" } "."
                },
            }
        }
    })
}

/// What the row belongs to, and the file behind its current version.
async fn context(console: &Console, history: &History, id: i64) -> Markup {
    let last = history.rows.len() - 1;
    let values = history.columns.iter().map(|it| (it.clone(), history.cell(last, it))).collect();
    let request = RowContext { table: history.table.clone(), id, values };
    let reading = console.matches.get(request, None, Freshness::Current).await;
    let context = match reading.as_ref().map_err(Clone::clone).and_then(|it| it.content()) {
        Ok(context) => context,
        Err(error) => return html! { p.aside { (sentence(&error.to_string())) } },
    };
    let fact = |name: &str, value: Markup| html! { div { dt { (name) } dd { (value) } } };
    html! {
        dl.facts {
            @if let Some(game) = &context.game {
                (fact("Match", html! { a href={ "match?id=" (game.id) } { (title(game)) } }))
                @let side = game.sides.iter().find(|side| Some(side.id) == context.side);
                @if let Some(name) = side.and_then(|side| side.name.as_ref()) {
                    (fact("Side", html! { (cut(name)) }))
                }
                @if let Some(selection) = &context.selection {
                    (fact("Bet", html! { (bet_name(game, selection)) }))
                }
            }
            @if let Some(name) = &context.bookmaker { (fact("Bookmaker", html! { (cut(name)) })) }
            (fact("Current version", origin(console, history, context).await))
        }
    }
}

async fn origin(console: &Console, history: &History, context: &Context) -> Markup {
    let last = history.rows.len() - 1;
    if history.cell(last, "history_op") == "delete" {
        return html! { "None: the row has been removed." };
    }
    if !history.source_note(last).is_empty() {
        return html! { "No file wrote it: it was edited or restored." };
    }
    if let Some(name) = &context.logged_file {
        return html! { "Written by " code { (printable(name)) } };
    }
    let Some(arrival) = context.arrival else {
        return html! { "Its file is not known: it was loaded before arrivals were recorded." };
    };
    let spool = console.app.spool.clone();
    let path = blocking(move || spool.archived_by_arrival(arrival)).await;
    let arrived = console.app.config.feed.time_zone.to_datetime(arrival);
    html! {
        @if context.is_repeat { "Last repeated by " } @else { "Written by " }
        @if let Ok(Some(path)) = &path {
            code { (printable(&path.file_name().unwrap_or_default().to_string_lossy())) }
        } @else {
            "the file that arrived at " (arrived.strftime("%Y-%m-%d %H:%M:%S")) ". "
            @match &path {
                Err(error) => (sentence(&error.to_string())),
                Ok(_) => "Its name is not known: it was imported, packed, removed, or loaded by another node.",
            }
        }
    }
}

/// A page of versions, from number `first` down.
fn list(history: &History, first: Option<usize>, list_from: impl Fn(usize) -> String) -> Markup {
    let count = history.rows.len();
    let first = first.unwrap_or(count).clamp(1, count);
    let older = first.saturating_sub(PAGE_LENGTH);
    let pager = html! {
        @if first < count || older > 0 {
            nav.pager aria-label="Pages of the list" {
                @if first < count {
                    a.button href=(list_from(count.min(first + PAGE_LENGTH))) rel="prev" { "Newer" }
                }
                span.aside { (first) " to " (older + 1) }
                @if older > 0 { a.button href=(list_from(older)) rel="next" { "Older" } }
            }
        }
    };
    html! {
        (pager)
        ul.versions { @for at in (older..first).rev() { (version(history, at, false)) } }
        (pager)
    }
}

fn cut(text: &str) -> String {
    printable(&shortened(text, CELL_CHARACTERS))
}

/// What a version changed comes first, and wraps to the screen's width.
fn version(history: &History, at: usize, is_open: bool) -> Markup {
    let shown = |value: &Value| match value {
        Value::Null => "NULL".into(),
        value => cut(&value.to_string()),
    };
    let cell = |column| printable(&history.cell(at, column));
    let changes = history.changes(at);
    html! {
        li {
            p {
                strong { (cell("ut")) } " "
                span.pill.quiet { (cell("history_op")) } " "
                span.aside {
                    "version " (at + 1) " of " (history.rows.len()) ", n = " (cell("n")) ", recorded " span.time { (cell("history_at")) }
                    (history.source_note(at))
                }
            }
            dl.facts {
                @for Change { column, old, new } in &changes {
                    div {
                        dt { (printable(column)) }
                        dd {
                            @match old {
                                Some(old) => { span.aside { (shown(old)) " → " } mark { (shown(new)) } }
                                None => (shown(new)),
                            }
                        }
                    }
                }
            }
            @if changes.iter().all(|change| change.old.is_some()) {
                details open[is_open] {
                    summary { "The whole row" }
                    dl.facts {
                        @for (column, value) in history.values(at).filter(|it| *it.1 != Value::Null) {
                            div { dt { (printable(column)) } dd { (shown(value)) } }
                        }
                    }
                }
            }
        }
    }
}
