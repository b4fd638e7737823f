//! A row's versions, from the backup's history.

use actix_web::ResponseError;
use actix_web::http::StatusCode;
use actix_web::web::Data;
use maud::{Markup, html};
use serde::Deserialize;

use super::Reply;
use super::format::sentence;
use super::layout::{Tab, with_status};
use crate::admin::Console;
use crate::admin::query::Query;
use crate::admin::refusal::Refusal;
use crate::backup::{self, Change, History};
use crate::catalog::{Catalog, Value};
use crate::util::text::{printable, shortened};
use crate::util::wording::counted;

/// A live price has thousands of versions. `feedkeeper history` prints them all.
const MAX_VERSIONS: usize = 200;
/// A cell may hold a whole image.
const CELL_CHARACTERS: usize = 120;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Params {
    table: String,
    id: String,
    as_of: String,
}

pub async fn show(console: Data<Console>, params: Query<Params>) -> Reply {
    let tables = console.app.config.backup.as_ref().map_or(&[][..], |backup| &backup.history);
    let catalog = Catalog::built_in();
    let built_in = catalog.tables().iter().map(|table| &table.name);
    let asked = Some(&params.table).filter(|name| !name.is_empty() && catalog.find(name).is_none());
    let others = built_in.chain(asked).filter(|name| !tables.contains(name));
    let option = |table: &String| html! { option selected[*table == params.table] { (table) } };
    let (status, result) = match versions_card(&console, &params).await {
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
        // On a phone, the form would push what was asked for off the screen.
        @if !params.id.is_empty() { (result) }
        form.card.lookup action="history" {
            label { "Table" select name="table" {
                @for table in tables { (option(table)) }
                optgroup label="Not kept now" { @for table in others { (option(table)) } }
            } }
            label { "Id" input name="id" value=(params.id) inputmode="numeric" size="12" required; }
            label {
                "As of (optional)"
                input name="as_of" value=(params.as_of) placeholder="2026-03-20 17:00";
            }
            button.primary { "Show" }
        }
        @if params.id.is_empty() { (result) }
    };
    Ok(with_status(status, Some(Tab::History), "History", content))
}

async fn versions_card(console: &Console, params: &Params) -> Result<Markup, Refusal> {
    if params.id.is_empty() {
        return Ok(html! {
            p.card.empty { "Choose a table, and give the id of a row as the feed has it." }
        });
    }
    let id = params.id.trim().parse();
    let id = id.map_err(|_| Refusal::Usage("the id is not a whole number. Correct it".into()))?;
    let as_of = Some(params.as_of.trim()).filter(|time| !time.is_empty());
    let history = backup::history(&console.app, &params.table, id, as_of).await?;
    let versions = history.rows.len();
    let zone = console.app.config.feed.time_zone.iana_name().unwrap_or("the feed's zone");
    Ok(html! {
        @for warning in history.warnings() { p.notice.warning { (warning) } }
        section.card {
            @if versions == 0 {
                p.empty { "History has no such version. Check the table, the id and the time." }
            } @else {
                header {
                    h2 {
                        (printable(&params.table)) " " (id) ": "
                        (counted(versions, "version"))
                    }
                    span.aside { "latest first; times are in " (zone) }
                }
                ul.versions {
                    @for at in (0..versions).rev().take(MAX_VERSIONS) { li { (version(&history, at)) } }
                }
            }
            @if versions > MAX_VERSIONS {
                p.aside {
                    "These are the latest " (MAX_VERSIONS) ". " code { "feedkeeper history" }
                    " prints them all."
                }
            }
        }
    })
}

/// What a version changed comes first, and wraps to the screen's width.
fn version(history: &History, at: usize) -> Markup {
    let shown = |value: &Value| match value {
        Value::Null => "NULL".into(),
        value => printable(&shortened(&value.to_string(), CELL_CHARACTERS)),
    };
    let cell = |column| printable(&history.cell(at, column));
    let changes = history.changes(at);
    html! {
        p {
            strong { (cell("ut")) } " "
            span.pill.quiet { (cell("history_op")) } " "
            span.aside {
                "n = " (cell("n")) ", recorded " span.time { (cell("history_at")) }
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
            details {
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
