//! Finds a match by a team's name, its day or its status.

use actix_web::ResponseError;
use actix_web::http::StatusCode;
use actix_web::web::Data;
use maud::{Markup, html};
use serde::Deserialize;

use super::line;
use crate::admin::Console;
use crate::admin::pages::Reply;
use crate::admin::pages::format::{link, sentence};
use crate::admin::pages::layout::{Tab, with_status};
use crate::admin::query::Query;
use crate::admin::refusal::Refusal;
use crate::matches::requests::Matches;
use crate::matches::{Filter, Freshness, List, Order, Status};

/// A form sends its empty fields too.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Params {
    search: String,
    date: String,
    live: String,
    after: Option<i64>,
}

pub async fn show(console: Data<Console>, params: Query<Params>) -> Reply {
    let (status, found) = match results(&console, &params).await {
        Ok(found) => (StatusCode::OK, found),
        Err(refusal) => {
            (refusal.status_code(), html! { p.card.empty { (sentence(&refusal.to_string())) } })
        }
    };
    let content = html! {
        h1 { "Matches" }
        form.card.lookup.search action="matches" {
            label { "Team" input type="search" name="search" value=(params.search); }
            label { "Day" input type="date" name="date" value=(params.date); }
            label.choice {
                input type="checkbox" name="live" value="yes" checked[!params.live.is_empty()];
                "Only live"
            }
            button.primary { "Find" }
        }
        (found)
    };
    Ok(with_status(status, Some(Tab::Matches), "Matches", content))
}

async fn results(console: &Console, params: &Params) -> Result<Markup, Refusal> {
    let Params { search, date, live, after } = params;
    let day = (!date.is_empty()).then(|| date.parse()).transpose();
    let day = day.map_err(|_| Refusal::Usage("the day is not valid. Write YYYY-MM-DD".into()))?;
    let (is_search, is_live) = (!search.trim().is_empty(), !live.is_empty());
    let filter = Filter {
        search: Some(search.clone()),
        date: day,
        status: List(Vec::from_iter(is_live.then_some(Status::InProgress))),
        order: if is_search && day.is_none() { Order::Desc } else { Order::Asc },
        after: *after,
        ..Filter::default()
    };
    let heading = match day {
        Some(day) => day.to_string(),
        None if is_search => "Latest first".into(),
        None if is_live => "Live".into(),
        None => "Today".into(),
    };
    let reading = console
        .matches
        .get(Matches { filter, ..Matches::default() }, None, Freshness::Current)
        .await?;
    let page = Some(reading.content()?).filter(|page| !page.matches.is_empty());
    Ok(html! {
        section.card {
            header {
                h2 { (heading) }
                span.aside { "times are in the feed's zone" }
            }
            @if let Some(page) = page {
                (line::list(&page.matches, &console.app.config.feed.time_zone))
                @if let Some(next) = page.next.map(|id| id.to_string()) {
                    @let query = [("search", search), ("date", date), ("live", live), ("after", &next)];
                    @let query = query.map(|(key, value)| (key, value.as_str()));
                    a.button.more href=(link("matches", &query)) { "More" }
                }
            } @else {
                p.empty { "No match was found. Try a part of a team's name, or another day." }
            }
        }
    })
}
