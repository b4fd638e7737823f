//! What the provider's rows mean, as far as that is known.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::model::{Match, Selection, Side};

/// Regular goal, penalty and own goal, then the same three in extra time. The code `goal` is no
/// guide: missed penalties, cancelled goals and shoot-out kicks have it too.
const GOAL_TYPES: [i64; 6] = [7, 8, 10, 18, 28, 41];

const RESULT_CODES: [(i64, &str); 6] = [
    (1, "ordinarytime"),
    (2, "extratime"),
    (3, "penaltyshootout"),
    (4, "finalresult"),
    (5, "halftime"),
    (6, "runningscore"),
];

/// The status of each half, and the property that holds its start.
const HALVES: [(i64, &str); 2] = [(2, "GameStarted"), (3, "SecondHalfStarted")];

pub fn counts_as_goal(incident_type: Option<i64>) -> bool {
    incident_type.is_some_and(|kind| GOAL_TYPES.contains(&kind))
}

/// For a result that came without its code. An unknown type goes by its number.
pub fn result_code(result_type: i64) -> String {
    let known = RESULT_CODES.iter().find(|(id, _)| *id == result_type);
    known.map_or_else(|| result_type.to_string(), |(_, code)| (*code).into())
}

/// Sets `score` and `shootout` from the sides' results.
///
/// `finalresult` includes the shoot-out, and it is not known whether `runningscore` does.
pub fn set_scores(game: &mut Match) {
    if game.duel().is_none() || !has_started(game) {
        return;
    }
    let has_shootout = game.sides.iter().any(|side| goals(side, "penaltyshootout").is_some());
    for side in &mut game.sides {
        let running = goals(side, "runningscore").filter(|_| !has_shootout);
        let extra = goals(side, "extratime").unwrap_or(0);
        side.score = running.or(goals(side, "ordinarytime").map(|ordinary| ordinary + extra));
        side.shootout = goals(side, "penaltyshootout");
    }
}

/// Results exist as 0 long before the start, so a cancelled match has them too.
fn has_started(game: &Match) -> bool {
    let has_scored = |side: &Side| {
        RESULT_CODES.iter().any(|(_, code)| goals(side, code).is_some_and(|goals| goals > 0))
    };
    match game.status.as_deref() {
        Some("notstarted") => false,
        Some("inprogress" | "interrupted" | "finished") => true,
        _ => game.properties.contains_key("GameStarted") || game.sides.iter().any(has_scored),
    }
}

fn goals(side: &Side, code: &str) -> Option<i64> {
    side.results.get(code)?.value.trim().parse::<u32>().ok().map(i64::from)
}

/// When the period under way began. `None` in a break, and while the status and the properties
/// disagree because only one of them has arrived.
pub fn period_start(game: &Match, zone: &TimeZone) -> Option<Timestamp> {
    let marks = game.properties.iter().filter_map(|(name, property)| {
        let is_start = name.ends_with("Started");
        (is_start || name.ends_with("Ended")).then_some(())?;
        Some((instant(&property.value, zone)?, is_start, name))
    });
    let (at, is_start, name) = marks.max()?;
    let agrees = |status| HALVES.iter().all(|(id, start)| (status == *id) == (name == start));
    (game.is_live() && is_start && game.status_id.is_none_or(agrees)).then_some(at)
}

/// A time without an offset is in the feed's zone. A zero date is no time.
pub fn instant(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    text.parse().ok().or_else(|| zone.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}

/// The participant that a selection backs. In other bets `iparam` can be a number of goals, or the
/// first of two teams, and a draw can carry a team too.
pub fn backed_participant(selection: &Selection) -> Option<i64> {
    let backs_one = matches!(selection.subtype.as_deref(), Some("win" | "win_draw"))
        && selection.kind.as_deref() != Some("ht_ft");
    selection.iparam.filter(|_| backs_one)
}
