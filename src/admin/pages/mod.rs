//! The console's pages. Each works without its script.
//!
//! Every page sits directly under `/` and every link is relative, so that a proxy can serve the
//! console under any prefix.

mod actions;
mod charts;
mod components;
mod error_file;
mod errors;
mod format;
mod gaps;
mod history;
mod layout;
mod matches;
mod nodes;
mod overview;
mod refusals;
mod retried;
mod tiles;

use actix_web::HttpResponse;
use actix_web::web::ServiceConfig;

use super::refusal::Refusal;
use super::{get, other_than, post};
use crate::ingest::errors::Action;

pub(super) use layout::refused;

type Reply = Result<HttpResponse, Refusal>;

const STYLES: &str =
    concat!(include_str!("../assets/console.css"), include_str!("../assets/matches.css"));

const ASSETS: [(&str, &str, &str); 3] = [
    ("/console.css", "text/css; charset=utf-8", STYLES),
    ("/console.js", "text/javascript; charset=utf-8", include_str!("../assets/console.js")),
    ("/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

pub(super) fn routes(pages: &mut ServiceConfig) {
    let other = || other_than("GET, HEAD, POST");
    let discard = |console, files| actions::on_files(console, files, Action::Discard);
    pages
        .service(get("/", overview::show))
        .service(get("/matches", matches::search::show))
        .service(get("/match", matches::detail::show))
        .service(get("/errors", errors::show))
        .service(get("/error", error_file::show))
        .service(get("/history", history::show))
        .service(post("/pause", |console| actions::set_paused(console, true)))
        .service(post("/resume", |console| actions::set_paused(console, false)))
        .service(post("/retry", |console, files| actions::on_files(console, files, Action::Retry)))
        .service(
            get("/dismiss", gaps::confirm_dismiss).post(gaps::dismiss).default_service(other()),
        )
        .service(get("/discard", actions::confirm_discard).post(discard).default_service(other()));
}

pub(super) fn assets(assets: &mut ServiceConfig) {
    for (path, content_type, content) in ASSETS {
        let serve =
            move || async move { HttpResponse::Ok().content_type(content_type).body(content) };
        assets.service(get(path, serve));
    }
}
