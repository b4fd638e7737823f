//! Finds a match by a name, its day or its status.

use actix_web::ResponseError;
use actix_web::http::StatusCode;
use actix_web::web::Data;
use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;

use super::{delay, line};
use crate::admin::Console;
use crate::admin::pages::Reply;
use crate::admin::pages::format::{link, sentence};
use crate::admin::pages::layout::{Tab, with_status};
use crate::admin::query::Query;
use crate::admin::refusal::Refusal;
use crate::matches::requests::{ListOptions, Matches};
use crate::matches::{Filter, Freshness, Instant, List, Status};
use crate::status;

/// A form sends its empty fields too.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Params {
    search: String,
    date: String,
    live: String,
    after: Option<i64>,
    /// When the first page was shown.
    near: Option<Instant>,
}

pub async fn show(console: Data<Console>, params: Query<Params>) -> Reply {
    let (status, found) = match results(&console, &params).await {
        Ok(found) => (StatusCode::OK, found),
        Err(refusal) => {
            (refusal.status_code(), html! { p.card.empty { (sentence(&refusal.to_string())) } })
        }
    };
    // A search is too costly to repeat by itself.
    let is_live =
        params.search.trim().is_empty() && (!params.live.is_empty() || params.date.is_empty());
    let content = html! {
        h1 { "Matches" }
        (delay(&status::snapshot(&console.monitor).await))
        form #search.card.lookup.search action="matches" {
            label { "Team or competition" input type="search" name="search" value=(params.search); }
            label { "Day" input type="date" name="date" value=(params.date); }
            label.choice {
                input type="checkbox" name="live" value="yes" checked[!params.live.is_empty()];
                "Only live"
            }
            button.primary { "Find" }
        }
        (found)
    };
    Ok(with_status(
        status,
        Some(if is_live { Tab::LiveMatches } else { Tab::Matches }),
        "Matches",
        content,
    ))
}

async fn results(console: &Console, params: &Params) -> Result<Markup, Refusal> {
    let Params { search, date, live, after, near } = params;
    let near = near.unwrap_or(Instant(Timestamp::now()));
    let day = (!date.is_empty()).then(|| date.parse()).transpose();
    let day = day.map_err(|_| Refusal::Usage("the day is not valid. Write YYYY-MM-DD".into()))?;
    let (is_search, is_live) = (!search.trim().is_empty(), !live.is_empty());
    let filter = Filter {
        search: Some(search.clone()),
        date: day,
        status: List(Vec::from_iter(is_live.then_some(Status::InProgress))),
        near: (is_search && day.is_none()).then_some(near),
        after: *after,
        ..Filter::default()
    };
    let heading = match day {
        Some(day) => day.to_string(),
        None if is_search => "Nearest to now".into(),
        None if is_live => "Live".into(),
        None => "Today".into(),
    };
    let options = ListOptions { sides: Some(3), include: None };
    let reading = console
        .matches
        .get(Matches { filter, options, ..Matches::default() }, None, Freshness::Current)
        .await?;
    let page = Some(reading.content()?).filter(|page| !page.matches.is_empty());
    Ok(html! {
        section #found.card {
            header {
                h2 { (heading) }
                span.aside { "times are in the feed's zone" }
            }
            @if let Some(page) = page {
                (line::list(&page.matches, &console.app.config.feed.time_zone))
                @if let Some(next) = page.next.map(|id| id.to_string()) {
                    @let query = [("search", search), ("date", date), ("live", live), ("near", &near.0.to_string()), ("after", &next)];
                    @let query = query.map(|(key, value)| (key, value.as_str()));
                    a.button.more href=(link("matches", &query)) { "More" }
                }
            } @else {
                p.empty { "No match was found. Try a part of a team's name, or another day." }
            }
        }
    })
}
