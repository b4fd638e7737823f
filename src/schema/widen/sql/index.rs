//! Keeps an index within InnoDB's limit when its columns grow, by indexing a prefix of each.

use super::Widening;
use crate::catalog::{Kind, Limit};
use crate::db::dialect::{list, name};
use crate::db::live_schema::LiveTable;

/// With the DYNAMIC row format.
const KEY_BYTES: usize = 3072;
const BYTES_PER_CHARACTER: usize = 4;
/// More than any number or time takes.
const FIXED_PART_BYTES: usize = 32;

struct Part<'a> {
    shown: &'a str,
    column: &'a str,
    /// How many characters are indexed now.
    now: usize,
    /// How many characters should be indexed after widening, if the column becomes wider text.
    wanted: Option<usize>,
}

/// The clauses that rebuild the index on this line of SHOW CREATE TABLE, if it would not fit.
pub fn rebuilt(line: &str, live: &LiveTable, widenings: &[Widening]) -> Option<[String; 2]> {
    let named = line.strip_prefix("UNIQUE ").unwrap_or(line).strip_prefix("KEY ")?;
    let (index, _) = named.split_once(" (`")?;
    let (head, body) = line.split_at(line.len() - named.len() + index.len() + 2);
    let mut depth = 1;
    let end = body.find(|character| {
        depth += i32::from(character == '(') - i32::from(character == ')');
        depth == 0
    })?;
    let (parts, tail) = body.split_at(end);
    let parts: Vec<_> =
        parts.split(',').map(|shown| part(shown, live, widenings)).collect::<Option<_>>()?;

    let growing = || parts.iter().filter(|part| part.wanted.is_some());
    let others = parts.iter().filter(|part| part.wanted.is_none());
    let taken: usize = others.map(|it| (it.now * BYTES_PER_CHARACTER).max(FIXED_PART_BYTES)).sum();
    let room = KEY_BYTES.saturating_sub(taken) / BYTES_PER_CHARACTER;
    let wanted = growing().filter_map(|part| part.wanted).fold(0, usize::saturating_add);
    if wanted <= room || tail.contains("USING HASH") {
        return None;
    }
    // Each column keeps its current prefix, so that a unique key still distinguishes the stored
    // rows.
    let now: usize = growing().map(|part| part.now).sum();
    let spare = room.saturating_sub(now) / growing().count();
    let parts = parts.iter().map(|part| match part.wanted {
        None => part.shown.to_owned(),
        Some(wanted) => {
            let share = if now <= room { part.now + spare } else { part.now * room / now };
            let order = if part.shown.ends_with(" DESC") { " DESC" } else { "" };
            format!("{}({}){order}", name(part.column), share.clamp(1, wanted))
        }
    });
    Some([format!("DROP KEY {index}"), format!("ADD {head}{}{tail}", list(parts))])
}

fn part<'a>(shown: &'a str, live: &LiveTable, widenings: &[Widening]) -> Option<Part<'a>> {
    let (column, rest) = shown.strip_prefix('`')?.split_once('`')?;
    let prefix = rest.split(['(', ')']).nth(1).and_then(|length| length.parse().ok());
    let actual = live.column(column)?.to_column();
    let whole = match (actual.kind, actual.limit) {
        (_, Limit::Characters(max)) => max,
        (_, Limit::Choices(choices)) => choices.iter().map(String::len).max().unwrap_or(0),
        (Kind::Text, _) => FIXED_PART_BYTES,
        _ => FIXED_PART_BYTES / BYTES_PER_CHARACTER,
    };
    let width = widenings.iter().find(|it| it.column == column).and_then(|it| it.width);
    let wanted = width.map(|width| prefix.unwrap_or(width));
    Some(Part { shown, column, now: prefix.unwrap_or(whole), wanted })
}
