//! The frame around every page.

use actix_web::http::StatusCode;
use actix_web::http::header::ContentType;
use actix_web::{HttpResponse, ResponseError};
use maud::{DOCTYPE, Markup, html};

use super::format::sentence;
use crate::admin::refusal::Refusal;

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    /// It refreshes itself. On most others, a row could move just before a click.
    Overview,
    Matches,
    /// A match, or a list of the current ones, which refreshes itself too.
    LiveMatches,
    Errors,
    History,
}

/// A colour, as a CSS class. The text beside it always carries the same meaning.
#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Good,
    Quiet,
    Warning,
    Bad,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Quiet => "quiet",
            Self::Warning => "warning",
            Self::Bad => "bad",
        }
    }
}

const TABS: [(Tab, &str, &str); 4] = [
    (Tab::Overview, "./", "Overview"),
    (Tab::Matches, "matches", "Matches"),
    (Tab::Errors, "errors", "Errors"),
    (Tab::History, "history", "History"),
];

pub fn page(tab: Tab, title: &str, content: Markup) -> HttpResponse {
    with_status(StatusCode::OK, Some(tab), title, content)
}

pub fn with_status(
    status: StatusCode,
    tab: Option<Tab>,
    title: &str,
    content: Markup,
) -> HttpResponse {
    let document = document(tab, title, content).into_string();
    HttpResponse::build(status).content_type(ContentType::html()).body(document)
}

/// Shows an API error as a page, for a browser.
pub fn refused(refusal: &Refusal) -> HttpResponse {
    let status = refusal.status_code();
    let title = match status {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::UNAUTHORIZED => "A token is needed",
        _ => "That could not be done",
    };
    let content = html! {
        section.card.empty {
            h1 { (title) }
            p { (sentence(&refusal.to_string())) }
            a.button href="./" { "Go to the overview" }
        }
    };
    let mut response = with_status(status, None, title, content);
    refusal.add_challenge(&mut response);
    response
}

fn document(tab: Option<Tab>, title: &str, content: Markup) -> Markup {
    let section = tab.map(|tab| if tab == Tab::LiveMatches { Tab::Matches } else { tab });
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · feedkeeper" }
                link rel="icon" href="icon.svg";
                link rel="stylesheet" href="console.css";
                script src="console.js" defer {}
            }
            body {
                a.skip href="#content" { "Skip to the content" }
                header.top {
                    a.brand href="./" {
                        img src="icon.svg" alt="" width="24" height="24";
                        span { "feedkeeper" }
                    }
                    nav aria-label="Pages" {
                        @for (choice, address, name) in TABS {
                            a href=(address) aria-current=[(Some(choice) == section).then_some("page")] {
                                (name)
                            }
                        }
                    }
                    @if matches!(tab, Some(Tab::Overview | Tab::LiveMatches)) {
                        button #refresh type="button" aria-pressed="true" hidden
                            title="Refresh this page by itself" { "Live" }
                    }
                }
                div #silence role="alert" {}
                main #content { (content) }
                footer { "feedkeeper " (env!("CARGO_PKG_VERSION")) }
            }
        }
    }
}
