//! A match's incidents and line-ups.

use std::collections::{BTreeMap, BTreeSet};

use super::Snapshot;
use super::rows::{FeedRow, Rows};
use crate::db::DbError;
use crate::matches::incident_types::{self, Class};
use crate::matches::meaning;
use crate::matches::model::{Incident, LineupEntry, Match};

pub(super) const SIDE: &str = "event_participantsFK";

pub async fn add_play(
    snapshot: &mut Snapshot<'_>,
    game: &mut Match,
    with_withdrawn: bool,
) -> Result<(), DbError> {
    let sides = BTreeSet::from_iter(game.sides.iter().map(|side| side.id));
    let mut rows = snapshot.with_deleted("incident", SIDE, sides.clone()).await?;
    rows.0.retain(|_, row| with_withdrawn || !row.is_deleted());
    let mut incidents = incidents(snapshot, game, &rows).await?;
    // A shoot-out has no minutes, so its kicks come with any time.
    incidents.sort_by_key(|it| {
        let times = [it.elapsed, it.elapsed_plus, it.sortorder].map(|it| it.unwrap_or(0));
        (it.class() == Class::ShootoutKick, times)
    });
    game.incidents = Some(incidents);

    let rows = snapshot.rows("lineup", SIDE, sides).await?;
    let people = snapshot.parents(&rows, "participant").await?;
    let types = snapshot.parents(&rows, "lineup_type").await?;
    let entry = |row: &FeedRow| LineupEntry {
        id: row.id(),
        participant: row.reference("participantFK"),
        name: people.name_for(row, "participantFK"),
        kind: row.reference("lineup_typeFK"),
        type_name: types.name_for(row, "lineup_typeFK"),
        shirt_number: row.integer("shirt_number"),
        pos: row.integer("pos"),
        enet_pos: row.integer("enet_pos"),
    };
    let mut by_side = rows.by(SIDE);
    for side in &mut game.sides {
        let own = by_side.remove(&side.id).unwrap_or_default();
        let lineup = side.lineup.insert(own.into_iter().map(entry).collect());
        lineup.sort_by_key(|it| (meaning::lineup_place(it.kind), it.pos, it.shirt_number));
    }
    Ok(())
}

/// In the order of `rows`.
pub(super) async fn incidents(
    snapshot: &mut Snapshot<'_>,
    game: &Match,
    rows: &Rows,
) -> Result<Vec<Incident>, DbError> {
    let numbers = BTreeMap::from_iter(game.sides.iter().map(|side| (side.id, side.number)));
    let types = snapshot.parents(rows, "incident_type").await?;
    let people = snapshot.named("participant", rows.references("ref_participantFK")).await?;
    let person = |row: &FeedRow| people.name_for(row, "ref_participantFK");
    // A person who is not a participant is named in a property.
    let nameless = rows.iter().filter(|row| person(row).is_none()).map(FeedRow::id).collect();
    let properties = snapshot.properties("incident", nameless).await?;
    let incident = |row: &FeedRow| {
        let (kind, elapsed) = (row.reference("incident_typeFK"), row.integer("elapsed"));
        let elapsed_plus = row.integer("elapsed_plus");
        Incident {
            id: row.id(),
            side: row.integer(SIDE).and_then(|side| *numbers.get(&side)?),
            kind,
            type_name: types.name_for(row, "incident_typeFK"),
            code: row.text("incident_code"),
            clock: elapsed.map(|time| meaning::clock(game.rules.clock, time, elapsed_plus)),
            elapsed,
            elapsed_plus,
            sortorder: row.integer("sortorder"),
            participant: row.reference("ref_participantFK"),
            name: person(row)
                .or_else(|| Some(properties.get(&row.id())?.get("player_name")?.value.clone())),
            counts_as_goal: incident_types::class(kind) == Class::Goal && !row.is_deleted(),
            withdrawn: row.is_deleted(),
        }
    };
    Ok(rows.iter().map(incident).collect())
}
