//! The names of markets and selections, and the order in which people expect them.

use super::{shown, text_or};
use crate::matches::model::Selection;
use crate::matches::{Match, words};

/// In order. Any other bet goes by its code, after these.
const KINDS: [(&str, &str); 12] = [
    ("1x2", "Result"),
    ("12", "Winner"),
    ("win", "Winner"),
    ("dc", "Double chance"),
    ("dnb", "Draw no bet"),
    ("ou", "Over or under"),
    ("ah", "Asian handicap"),
    ("1x2_hc", "Result with handicap"),
    ("bts", "Both teams to score"),
    ("ht_ft", "Half time and full time"),
    ("cs", "Correct score"),
    ("oe", "Odd or even"),
];
const WHOLE: [(&str, &str); 2] = [("ord", "full time"), ("fe", "the whole event")];
/// The scope `2h` is the 2nd half.
const PARTS: [(char, &str); 6] = [
    ('h', "half"),
    ('p', "period"),
    ('q', "quarter"),
    ('s', "set"),
    ('i', "inning"),
    ('r', "round"),
];
const SUBTYPES: [(&str, &str); 7] = [
    ("draw", "Draw"),
    ("over", "Over"),
    ("under", "Under"),
    ("yes", "Yes"),
    ("no", "No"),
    ("odd", "Odd"),
    ("even", "Even"),
];

/// Equal for the selections of one market, and ordered as markets are shown.
pub fn market_key<'a>(game: &Match, it: &'a Selection) -> impl Ord + use<'a> {
    let part = it.scope.as_deref().and_then(part).map(|(number, at)| (at, number));
    let scope = (place(&WHOLE, &it.scope), part.is_none(), part, &it.scope, it.unnamed_scope);
    let line = line(game, it).map(|line| (line * 1000.0).round() as i64);
    (scope, place(&KINDS, &it.kind), &it.kind, it.unnamed_type, line)
}

/// Home, draw, away; over before under.
pub fn selection_key(game: &Match, it: &Selection) -> impl Ord + use<> {
    let place_of = |id| match number_of(game, id) {
        _ if it.subtype.as_deref() == Some("score") => id.unwrap_or(0),
        Some(number) => number.saturating_mul(2),
        None => 3,
    };
    let first = if it.subtype.as_deref() == Some("draw") { 3 } else { place_of(it.iparam) };
    (first, place_of(it.iparam2), place(&SUBTYPES, &it.subtype), it.iparam, it.iparam2)
}

/// Such as `Over or under 2.5, 1st half`.
pub fn market(game: &Match, it: &Selection) -> String {
    let line = line(game, it).map(|line| format!(" {}", number(line, has_handicap(it))));
    let scope = match it.scope.as_deref().and_then(part) {
        Some((number, at)) => {
            let suffix = ["th", "st", "nd", "rd"].get(number).unwrap_or(&"th");
            format!("{number}{suffix} {}", PARTS[at].1)
        }
        None => name(&WHOLE, &it.scope),
    };
    format!("{}{}, {scope}", name(&KINDS, &it.kind), line.unwrap_or_default())
}

/// Such as `Nord -0.5`, `Draw` or `Over 2.5`.
pub fn selection(game: &Match, it: &Selection) -> String {
    let team = |id: Option<i64>| {
        let side = game.sides.iter().find(|side| id.is_some() && side.participant == id);
        side.map(|side| shown(&words::side(game, side)))
    };
    let others = [it.iparam, it.iparam2].into_iter().filter(|id| id.is_some_and(|id| id != 0));
    let mut others =
        Vec::from_iter(others.flatten().map(|id| team(Some(id)).unwrap_or(id.to_string())));
    let mut words = match it.subtype.as_deref() {
        _ if it.kind.as_deref() == Some("ht_ft") => {
            vec![
                [it.iparam, it.iparam2]
                    .map(|id| match id.filter(|id| *id != 0) {
                        Some(id) => team(Some(id)).unwrap_or(id.to_string()),
                        None => "Draw".into(),
                    })
                    .join(", then "),
            ]
        }
        Some("score") => vec![format!("{}-{}", it.iparam.unwrap_or(0), it.iparam2.unwrap_or(0))],
        Some("draw") => vec!["Draw".into()],
        Some("win") if !others.is_empty() => vec![others.join(" or ")],
        Some("win_draw") if !others.is_empty() => vec![format!("{} or draw", others.join(" or "))],
        _ => {
            others.insert(0, name(&SUBTYPES, &it.subtype));
            others
        }
    };
    if it.subtype.as_deref() != Some("draw") {
        words.extend(own_line(it).map(|line| number(line, has_handicap(it))));
    }
    words.extend(it.dparam2.filter(|line| *line != 0.0).map(|line| number(line, has_handicap(it))));
    words.extend(it.sparam.as_deref().map(shown));
    words.join(" ")
}

pub fn bet_name(game: &Match, it: &Selection) -> String {
    format!("{}: {}", market(game, it), selection(game, it))
}

/// Two decimals, or three where the price has more.
pub fn price(odds: f64) -> String {
    let text = format!("{odds:.3}");
    text.strip_suffix('0').unwrap_or(&text).into()
}

fn has_handicap(it: &Selection) -> bool {
    it.kind.as_deref().is_some_and(|kind| kind.ends_with("ah") || kind.ends_with("_hc"))
}

/// Other bets have 0 for no line.
fn own_line(it: &Selection) -> Option<f64> {
    let has_line = has_handicap(it) || matches!(it.subtype.as_deref(), Some("over" | "under"));
    it.dparam.filter(|line| has_line || *line != 0.0)
}

/// A handicap is given as home has it, so that -0.5 for home and +0.5 for away are one market.
fn line(game: &Match, it: &Selection) -> Option<f64> {
    let is_away = has_handicap(it) && number_of(game, it.iparam) == Some(2);
    own_line(it).map(|line| if is_away { -line } else { line })
}

fn number(line: f64, has_sign: bool) -> String {
    match line {
        0.0 => "0".into(),
        _ if has_sign => format!("{line:+}"),
        _ => line.to_string(),
    }
}

fn number_of(game: &Match, participant: Option<i64>) -> Option<i64> {
    game.sides.iter().find(|side| participant.is_some() && side.participant == participant)?.number
}

/// A scope's number, and its place in [`PARTS`].
fn part(scope: &str) -> Option<(usize, usize)> {
    PARTS
        .iter()
        .enumerate()
        .find_map(|(at, (letter, _))| Some((scope.strip_suffix(*letter)?.parse().ok()?, at)))
}

fn place(names: &[(&str, &str)], code: &Option<String>) -> usize {
    names.iter().position(|(known, _)| code.as_deref() == Some(known)).unwrap_or(names.len())
}

fn name(names: &[(&str, &str)], code: &Option<String>) -> String {
    names
        .get(place(names, code))
        .map_or_else(|| text_or(code, "Unknown"), |(_, name)| (*name).into())
}
