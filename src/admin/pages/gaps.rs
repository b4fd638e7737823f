//! The open gaps in the subscriptions, and dismissing one.

use actix_web::http::StatusCode;
use actix_web::web::Data;
use maud::{Markup, html};

use super::Reply;
use super::actions::redirect;
use super::format::link;
use super::layout::with_status;
use crate::admin::Console;
use crate::admin::query::Query;
use crate::admin::refusal::Refusal;
use crate::db::Connection;
use crate::ingest::subscriptions::gaps::{self, Gap, Selection};
use crate::status::Status;
use crate::util::wording::counted;

/// Hidden if no gap is open.
pub fn card(status: &Status) -> Markup {
    let (shown, rest) = gaps::longest(&status.feed.gaps);
    html! {
        section #gaps.card hidden[shown.is_empty()] {
            @if !shown.is_empty() {
                header {
                    h2 { (counted(status.feed.gaps.len(), "open gap")) }
                    span.aside { "no push covers these times; ask the provider to send them again" }
                }
                ul.periods {
                    @for gap in shown {
                        li { code { (gap) } " " a href=(dismissal(gap)) { "Dismiss" } }
                    }
                }
                @if rest > 0 {
                    p.aside {
                        "And " (counted(rest, "more gap")) ", none longer. See "
                        code { "feedkeeper gaps list" } "."
                    }
                }
            }
        }
    }
}

fn dismissal(gap: &Gap) -> String {
    link("dismiss", &[("subscription", &gap.subscription), ("from", &gap.from), ("to", &gap.to)])
}

pub async fn confirm_dismiss(console: Data<Console>, selection: Query<Selection>) -> Reply {
    let Some((_, gap)) = find(&console, &selection).await? else { return Ok(redirect("./")) };
    let question = "Dismiss this gap?";
    let content = html! {
        section.card.question {
            h1 { (question) }
            p { code { (gap) } }
            p { "It will no longer be listed on any node. Its data stays missing." }
            form.actions method="post" action=(dismissal(&gap)) {
                button.danger data-busy="Dismissing…" { "Dismiss for good" }
                a.button href="./" { "Cancel" }
            }
        }
    };
    Ok(with_status(StatusCode::OK, None, question, content))
}

pub async fn dismiss(console: Data<Console>, selection: Query<Selection>) -> Reply {
    if let Some((mut connection, gap)) = find(&console, &selection).await? {
        gaps::dismiss(&mut connection, std::slice::from_ref(&gap)).await?;
        tracing::info!("an operator dismissed the gap in {gap}");
    }
    Ok(redirect("./"))
}

/// `None` if the gap has been filled or dismissed since the page was loaded.
async fn find(console: &Console, wanted: &Selection) -> Result<Option<(Connection, Gap)>, Refusal> {
    if wanted.subscription.is_none() || wanted.from.is_none() || wanted.to.is_none() {
        return Err(Refusal::Usage("say which gap, with subscription, from and to".into()));
    }
    let mut connection = console.app.database.connect().await?;
    let open = gaps::list(&mut connection, &console.app.config.feed.time_zone).await?;
    Ok(open.into_iter().find(|gap| wanted.contains(gap)).map(|gap| (connection, gap)))
}
