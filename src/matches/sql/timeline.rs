//! Plays a match's entries in the change log over its rows, to get the steps of its story.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::rows::Rows;
use super::story::Story;
use super::{Snapshot, play};
use crate::changes::{self, Entry, Filter, Op};
use crate::db::DbError;
use crate::matches::{Match, meaning};

/// Not odds and statistics, which change all the time.
const TABLES: [&str; 4] = ["event", "incident", "lineup", "result"];
const LATE_KICK_OFF: SignedDuration = SignedDuration::from_mins(10);

#[derive(Debug, Serialize)]
pub struct Step {
    /// The place in the log of the entry that it tells of. It grows from step to step.
    pub id: (i64, usize),
    pub at: Timestamp,
    pub file: Option<Arc<str>>,
    pub text: String,
    /// A goal, or its withdrawal.
    pub is_major: bool,
}

/// Oldest first.
pub async fn timeline(snapshot: &mut Snapshot<'_>, mut game: Match) -> Result<Vec<Step>, DbError> {
    let filter =
        Filter { matches: vec![game.id], tables: TABLES.map(String::from).into(), ids: Vec::new() };
    let mut entries = changes::all(snapshot.connection, &filter).await?;
    let mut rows = HashMap::new();
    for table in TABLES {
        let ids = entries.iter().filter(|it| &*it.table == table).map(|it| it.id).collect();
        rows.insert(table, snapshot.with_deleted(table, "id", ids).await?);
    }
    entries.retain(|it| rows.get(&*it.table).is_some_and(|rows| rows.0.contains_key(&it.id)));

    let [incidents, events] = ["incident", "event"].map(|it| versions(&rows[it], &entries, it));
    let incidents = play::incidents(snapshot, &game, &incidents).await?;
    let statuses = snapshot.parents(&events, "status_desc").await?;
    rewind_results(&mut game, &entries, snapshot.zone());
    game.properties.clear();
    let mut story = Story::new(game, rows, statuses, incidents);

    let mut steps = Vec::new();
    for file in entries.chunk_by(|one, next| one.file == next.file && !one.last_of_file) {
        let lines = story.tell(file, snapshot).into_iter().enumerate();
        steps.extend(lines.map(|(at, (text, is_major))| {
            let first = &file[0];
            Step {
                id: (first.cursor.position(), at),
                at: first.at,
                file: first.file.clone(),
                text,
                is_major,
            }
        }));
    }
    Ok(steps)
}

/// Takes the results back to before the first entry. If that is from about the kick-off, those
/// that existed were 0. Otherwise they are not known.
fn rewind_results(game: &mut Match, entries: &[Entry], zone: &TimeZone) {
    let began = entries.first().and_then(|first| meaning::instant(first.ut.as_ref()?, zone));
    let has_kick_off = began
        .zip(game.start)
        .is_some_and(|(began, start)| began.duration_since(start) <= LATE_KICK_OFF);
    let results = entries.iter().rev().filter(|it| &*it.table == "result");
    let first_ops = HashMap::<_, _>::from_iter(results.map(|it| (it.id, it.op)));
    for side in &mut game.sides {
        side.results.retain(|_, result| {
            let Some(op) = first_ops.get(&result.id) else { return true };
            result.value = "0".into();
            has_kick_off && *op == Op::Update
        });
    }
}

/// The row after each of the table's entries, by the entry's number.
fn versions(rows: &Rows, entries: &[Entry], table: &str) -> Rows {
    let mut rows = rows.0.clone();
    let versions = entries.iter().filter(|it| &*it.table == table).filter_map(|entry| {
        let row = rows.get_mut(&entry.id)?;
        row.apply(entry);
        Some(row.clone())
    });
    Rows((0..).zip(versions).collect())
}
