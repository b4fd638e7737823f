//! A row's versions, from the backup's history.

use actix_web::ResponseError;
use actix_web::http::StatusCode;
use actix_web::web::{Data, Query};
use maud::{Markup, html};
use serde::Deserialize;

use super::Reply;
use super::format::sentence;
use super::layout::{Tab, page, with_status};
use crate::admin::Console;
use crate::admin::refusal::Refusal;
use crate::backup::{self, History};
use crate::catalog::Value;
use crate::util::text::{printable, shortened};
use crate::util::wording::counted;

/// A live price has thousands of versions. `feedkeeper history` prints them all.
const MAX_VERSIONS: usize = 200;
/// A cell may hold a whole image.
const CELL_CHARACTERS: usize = 120;
/// These columns identify a version, so they come first and are not marked as changes.
const HEADING: [(&str, &str); 4] =
    [("history_at", "Recorded"), ("history_op", "Change"), ("ut", "ut"), ("n", "n")];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Params {
    table: String,
    id: String,
    as_of: String,
}

pub async fn show(console: Data<Console>, params: Query<Params>) -> Reply {
    let tables = console.app.config.backup.as_ref().map_or(&[][..], |backup| &backup.history);
    if tables.is_empty() && params.id.is_empty() {
        let content = html! {
            section.card.empty {
                h1 { "No history is kept" }
                p { (sentence("To keep every version of a row, list its table under `history` in the \
                               settings' `[backup]` section, and restart the daemon")) }
            }
        };
        return Ok(page(Tab::History, "History", content));
    }
    let (status, result) = match versions_card(&console, &params).await {
        Ok(result) => (StatusCode::OK, result),
        Err(refusal) => {
            (refusal.status_code(), html! { p.card.empty { (sentence(&refusal.to_string())) } })
        }
    };
    let content = html! {
        h1 { "A row's history" }
        form.card.lookup action="history" {
            label { "Table" select name="table" {
                @for table in tables { option selected[*table == params.table] { (table) } }
            } }
            label { "Id" input name="id" value=(params.id) inputmode="numeric" size="12" required; }
            label {
                "As of (optional)"
                input name="as_of" value=(params.as_of) placeholder="2026-03-20 17:00";
            }
            button.primary { "Show" }
        }
        (result)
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
    Ok(html! {
        section.card {
            @if versions == 0 {
                p.empty { "History has no such version. Check the table, the id and the time." }
            } @else {
                header {
                    h2 {
                        (printable(&params.table)) " " (id) ": "
                        (counted(versions, "version"))
                    }
                    span.aside { "latest first, with changes marked; times are in the feed's zone" }
                }
                (table(&history))
            }
            @if versions > MAX_VERSIONS {
                p.aside {
                    "These are the latest " (MAX_VERSIONS) ". " code { "feedkeeper history" }
                    " prints them all."
                }
            }
            @if let Some(note) = history.pruning_note() {
                p.aside { (note) }
            }
        }
    })
}

fn table(History { columns, rows, .. }: &History) -> Markup {
    let position = |name: &str| columns.iter().position(|column| column == name);
    let heading: Vec<_> =
        HEADING.iter().filter_map(|(name, title)| Some((position(name)?, *title))).collect();
    let varies = |at: usize| rows.array_windows().any(|[old, new]| old[at] != new[at]);
    let mut others: Vec<_> = (0..columns.len())
        .filter(|at| !["history_id", "id"].contains(&&*columns[*at]))
        .filter(|at| heading.iter().all(|(shown, _)| shown != at))
        .filter(|at| rows.iter().any(|row| row[*at] != Value::Null))
        .collect();
    // Columns that changed come first, so that they are visible without scrolling.
    others.sort_by_cached_key(|at| !varies(*at));
    let cell = |value: &Value| printable(&shortened(&value.to_string(), CELL_CHARACTERS));
    html! {
        div.scrolls tabindex="0" role="region" aria-label="Versions" { table.versions {
            thead { tr {
                @for (_, title) in &heading { th scope="col" { (title) } }
                @for at in &others { th scope="col" { (printable(&columns[*at])) } }
            } }
            tbody {
                @for (number, row) in rows.iter().enumerate().rev().take(MAX_VERSIONS) {
                    @let before = number.checked_sub(1).map_or(row, |before| &rows[before]);
                    tr {
                        @for (at, _) in &heading { td { (cell(&row[*at])) } }
                        @for &at in &others {
                            td {
                                @if before[at] == row[at] {
                                    (cell(&row[at]))
                                } @else {
                                    mark { (cell(&row[at])) }
                                }
                            }
                        }
                    }
                }
            }
        } }
    }
}
