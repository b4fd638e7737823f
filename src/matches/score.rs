//! Works out a match's format, scores, periods and winner from its sides' results.

use super::model::{Format, Match, Period, Side};
use super::sports::{PERIODS, Sport};

const AFTER_SHOOTOUT: i64 = 13;
const AWARDED: i64 = 190;
const DUEL_RESULTS: [&str; 3] = ["runningscore", "ordinarytime", "setswon"];
const RACE_RESULTS: [&str; 2] = ["rank", "duration"];

/// A result of home and of away.
type Pair = [Option<i64>; 2];

pub fn fill_in(game: &mut Match) {
    game.format = format(&game.sides, &game.rules);
    let is_doubles = game.format == Format::Duel && game.sides.len() > 2;
    for side in &mut game.sides {
        side.rank = number(side, "rank").filter(|rank| *rank > 0);
        side.partner_of = side.number.filter(|it| is_doubles && *it > 2).map(|it| it - 2);
    }
    game.has_begun = has_begun(game);
    if game.format == Format::Race {
        let first = Vec::from_iter(game.sides.iter().filter(|side| side.rank == Some(1)));
        if let ([only], true) = (&first[..], game.is_finished()) {
            game.winner = only.number;
        }
    } else if let Some(sides) = game.duel() {
        let outcome = outcome(game, sides);
        game.winner = outcome.winner;
        for (at, periods) in outcome.periods.into_iter().enumerate() {
            let side = &mut game.sides[at];
            (side.score, side.periods) = (outcome.score[at], periods);
            (side.overtime, side.shootout) = (outcome.overtime[at], outcome.shootout[at]);
        }
    }
}

fn format(sides: &[Side], sport: &Sport) -> Format {
    let has = |codes: &[&str]| sides.iter().any(|side| side.has_result(codes));
    let has_teams = sides.iter().any(|side| side.properties.contains_key("Team"));
    let is_duel = match sides.len() {
        _ if sport.is_race => false,
        ..=4 if has_teams => true,
        ..=2 => has(&DUEL_RESULTS) || !has(&RACE_RESULTS),
        // Doubles whose properties have not arrived.
        4 => has(&DUEL_RESULTS) && !has(&RACE_RESULTS),
        _ => false,
    };
    if is_duel { Format::Duel } else { Format::Race }
}

/// Results exist as 0 long before the start, and an abandoned match is `notstarted` again.
fn has_begun(game: &Match) -> bool {
    let has_scored = |side: &Side| {
        let is_score = |code: &&String| DUEL_RESULTS.contains(&&***code) || period(code).is_some();
        side.results.keys().filter(is_score).any(|code| number(side, code) > Some(0))
    };
    let is_walkover = game.status_id == Some(AWARDED) || game.properties.contains_key("Winner");
    match game.status.as_deref() {
        Some("inprogress" | "interrupted") => true,
        Some("finished") if !is_walkover => true,
        _ => game.properties.contains_key("GameStarted") || game.sides.iter().any(has_scored),
    }
}

#[derive(Default)]
struct Outcome {
    score: Pair,
    overtime: Pair,
    shootout: Pair,
    periods: [Vec<Period>; 2],
    winner: Option<i64>,
}

fn outcome(game: &Match, sides: [&Side; 2]) -> Outcome {
    let is_awarded = game.status_id == Some(AWARDED);
    let is_decided = game.is_finished() || is_awarded;
    let mut it =
        if game.has_begun { played(sides, &game.rules, is_decided) } else { Outcome::default() };
    let last = if is_decided { pair(sides, "finalresult") } else { Pair::default() };
    let had_shootout = is_set(it.shootout) || game.status_id == Some(AFTER_SHOOTOUT);
    if is_set(last) && (is_awarded || !is_set(it.score) && !had_shootout) {
        (it.score, it.shootout) = (last.map(|it| it.or(Some(0))), Pair::default());
    } else if is_decided && had_shootout {
        // The final result includes the shoot-out.
        it.score = [0, 1].map(|at| it.score[at].or_else(|| Some(last[at]? - it.shootout[at]?)));
        if let (Some(at), None) = (leader(it.shootout).or(leader(last)), leader(it.score)) {
            it.score[at] = it.score[at].map(|goals| goals + game.rules.shootout_bonus);
        }
    }
    // After a retirement, it need not be the side that led.
    let named = match game.properties.get("Winner").map(|it| it.value.trim()) {
        _ if matches!(game.status.as_deref(), Some("notstarted" | "inprogress")) => None,
        Some("a" | "A") => Some(0),
        Some("b" | "B") => Some(1),
        _ => None,
    };
    // The side that led may be the one that forfeited.
    let in_play =
        leader(it.score).or(leader(it.shootout)).filter(|_| game.is_finished() && !is_awarded);
    let ahead = leader(last).or(in_play);
    it.winner = named.or(ahead).and_then(|at| sides[at].number);
    it
}

fn played(sides: [&Side; 2], sport: &Sport, is_decided: bool) -> Outcome {
    let [ordinary, overtime, shootout] =
        ["ordinarytime", "extratime", "penaltyshootout"].map(|code| pair(sides, code));
    let sum = [0, 1].map(|at| Some(ordinary[at]? + overtime[at].unwrap_or(0)));
    let mut pairs = sport.scores.iter().map(|code| pair(sides, code));
    let sent = pairs.find(|it| *it != Pair::default()).unwrap_or_default();
    // It is not known whether the running score includes a shoot-out, unless it is level.
    let score = [0, 1].map(|at| match is_set(shootout) {
        true => {
            sum[at].or(sent[at].filter(|_| leader(sent).is_none() && leader(shootout).is_some()))
        }
        false => sent[at].or(sum[at]),
    });
    Outcome {
        score,
        overtime,
        shootout: if is_decided && !is_set(shootout) { Pair::default() } else { shootout },
        periods: [0, 1].map(|at| periods(sides, at, is_decided)),
        winner: None,
    }
}

fn periods(sides: [&Side; 2], at: usize, is_decided: bool) -> Vec<Period> {
    let codes = sides[at].results.keys().filter_map(|code| Some((period(code)?, code)));
    let mut codes = Vec::from_iter(codes);
    codes.sort();
    // The score at half time is the sum of any earlier periods.
    let has_others = codes.len() > 1;
    codes.retain(|(_, code)| *code != "halftime" || !has_others);
    let periods = codes.into_iter().filter_map(|(_, code)| {
        let (score, set) = (pair(sides, code), code.strip_prefix("set"));
        let tiebreak = set.map(|set| pair(sides, &format!("tiebreak{set}")));
        let tiebreak = tiebreak.filter(|it| is_set(*it)).and_then(|it| it[at]);
        // No set ends 0-0, so such a set was never played.
        let was_played = set.is_none() || !is_decided || is_set(score);
        was_played.then_some(Period { code: code.clone(), score: score[at]?, tiebreak })
    });
    periods.collect()
}

/// A period's place in the order of play. `None` for any other result.
fn period(code: &str) -> Option<(usize, u32)> {
    let name = code.trim_end_matches(|it: char| it.is_ascii_digit());
    Some((PERIODS.iter().position(|it| *it == name)?, code[name.len()..].parse().unwrap_or(0)))
}

fn number(side: &Side, code: &str) -> Option<i64> {
    side.results.get(code)?.value.trim().parse::<u32>().ok().map(i64::from)
}

fn pair(sides: [&Side; 2], code: &str) -> Pair {
    sides.map(|side| number(side, code))
}

/// Whether it is more than the 0-0 that the provider sends ahead.
fn is_set(pair: Pair) -> bool {
    pair.iter().any(|it| *it > Some(0))
}

fn leader([home, away]: Pair) -> Option<usize> {
    (home? != away?).then_some(usize::from(away > home))
}
