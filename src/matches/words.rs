//! A match's parts in English, as each sport writes them. The text is the feed's, and not escaped.

use super::incident_types::{self, Class};
use super::model::{Incident, Match, Side};
use super::sports::Clock;

const NOT_STARTED: i64 = 1;
const POSTPONED: i64 = 5;

pub fn name(game: &Match) -> String {
    game.name.clone().unwrap_or_else(|| format!("Event {}", game.id))
}

/// In doubles, both players.
pub fn side(game: &Match, side: &Side) -> String {
    let partners =
        game.sides.iter().filter(|it| it.partner_of.is_some() && it.partner_of == side.number);
    let names =
        [side].into_iter().chain(partners).map(|it| it.name.as_deref().unwrap_or("Unknown"));
    Vec::from_iter(names).join(" / ")
}

/// Whether it only waits for its start. Postponed and abandoned matches are `notstarted` too.
pub fn is_fixture(game: &Match) -> bool {
    game.status.as_deref() == Some("notstarted")
        && game.status_id.is_none_or(|id| id == NOT_STARTED)
        && !game.has_begun
}

pub fn status(game: &Match) -> String {
    let words = match (game.status.as_deref(), game.status_id) {
        (_, Some(POSTPONED)) => "Postponed",
        (Some("notstarted"), id) if game.has_begun && id != Some(NOT_STARTED) => "Abandoned",
        (Some("notstarted"), _) => "Not started",
        (Some("inprogress"), _) => "In play",
        (Some("finished"), _) => "Finished",
        (Some("cancelled"), _) => "Cancelled",
        (Some("interrupted"), _) => "Interrupted",
        _ => "Status unknown",
    };
    game.status_description.clone().unwrap_or_else(|| words.into())
}

/// Such as `6-4 6-7(5) 6-3`, `1-0 0-1 1-1 OT 1-0` or `HT 1-0`.
pub fn periods([home, away]: [&Side; 2]) -> String {
    let periods = home.periods.iter().filter_map(|own| {
        let other = away.periods.iter().find(|it| it.code == own.code)?;
        let label = if own.code == "halftime" { "HT " } else { "" };
        let tiebreak = own.tiebreak.zip(other.tiebreak).map(|(a, b)| format!("({})", a.min(b)));
        Some(format!("{label}{}-{}{}", own.score, other.score, tiebreak.unwrap_or_default()))
    });
    let label = overtime([home, away]);
    let overtime = home.overtime.zip(away.overtime).filter(|goals| *goals != (0, 0));
    Vec::from_iter(periods.chain(overtime.map(|(home, away)| format!("{label} {home}-{away}"))))
        .join(" ")
}

/// Football has extra time, and other sports overtime.
pub fn overtime([home, _]: [&Side; 2]) -> &'static str {
    if home.periods.iter().all(|it| it.code == "halftime") { "ET" } else { "OT" }
}

pub fn shootout(game: &Match) -> Option<String> {
    let [home, away] = game.duel()?.map(|side| side.shootout);
    let name = if game.rules.shootout_bonus > 0 { "in the shoot-out" } else { "pens" };
    Some(format!("{}-{} {name}", home?, away?))
}

pub fn ranking(game: &Match) -> Vec<&Side> {
    let mut sides = Vec::from_iter(&game.sides);
    sides.sort_by_key(|side| side.place());
    sides
}

/// The first three of a race, such as `1. Ida Berg 38:12`.
pub fn leaders(game: &Match) -> Vec<String> {
    let leaders = ranking(game).into_iter().take(3).filter_map(|it| {
        let time = it.results.get("duration").map_or("", |time| &time.value);
        Some(format!("{}. {} {time}", it.rank?, side(game, it)).trim_end().to_owned())
    });
    leaders.collect()
}

/// Without a name, the code `goal` alone could pass an unknown type off as a goal.
pub fn incident_type(incident: &Incident) -> String {
    let known = incident.type_name.as_deref().or(incident_types::name(incident.kind));
    let number = incident.kind.map_or("unknown".into(), |kind| kind.to_string());
    match (known, incident.code.as_deref()) {
        (Some(name), _) => name.into(),
        (None, Some("goal")) => format!("Not counted as a goal (type {number})"),
        (None, code) => format!("{} (type {number})", code.unwrap_or("Incident")),
    }
}

/// Such as `45+2'` or `22:05`. A shoot-out has no clock.
pub fn clock(game: &Match, incident: &Incident) -> Option<String> {
    let unit = if game.rules.clock == Clock::Minutes { "'" } else { "" };
    let clock = incident.clock.as_ref().filter(|_| incident.class() != Class::ShootoutKick)?;
    Some(format!("{clock}{unit}"))
}
