//! `/api/scoreboard`: the console's few scores.

use actix_web::HttpResponse;
use actix_web::web::Data;
use serde_json::json;

use super::Console;
use super::refusal::Refusal;
use crate::matches::{Match, Side, words};
use crate::status;

pub(super) async fn serve(console: Data<Console>) -> Result<HttpResponse, Refusal> {
    let scores = console.scores(&status::snapshot(&console.monitor).await).await;
    let side = |game: &Match, side: &Side| {
        let [score, shootout] = [side.score, side.shootout].map(|it| it.map(|it| it.to_string()));
        json!({ "name": words::side(game, side), "score": score, "shootout": shootout })
    };
    let line = |game: &Match| {
        let sides = game.duel().filter(|sides| sides.iter().all(|side| side.name.is_some()));
        let stage = game.stage.as_ref().and_then(|stage| stage.name.as_deref());
        json!({
            "id": game.id,
            "name": game.name.as_deref().unwrap_or_default(),
            "start": game.start.map(|start| console.app.config.feed.time_zone.to_datetime(start)),
            "status_type": game.status.as_deref().unwrap_or_default(),
            "status": game.status_description.as_deref().unwrap_or_default(),
            "stage": stage.unwrap_or_default(),
            "sides": Vec::from_iter(sides.into_iter().flatten().map(|it| side(game, it))),
        })
    };
    let matches = Vec::from_iter(scores.matches.as_ref().map_err(Clone::clone)?.iter().map(line));
    Ok(HttpResponse::Ok().json(json!({ "at": scores.at, "matches": matches })))
}
