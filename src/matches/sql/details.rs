//! A match's incidents and line-ups.

use std::collections::BTreeMap;

use super::rows::{FeedRow, Rows};
use crate::db::{Connection, DbError};
use crate::matches::meaning;
use crate::matches::model::{Incident, LineupEntry, Match};

const SIDE: &str = "event_participantsFK";

pub async fn add(connection: &mut Connection, game: &mut Match) -> Result<(), DbError> {
    let numbers = game.sides.iter().map(|side| (side.id, side.number)).collect();
    game.incidents = Some(incidents(connection, &numbers).await?);

    let rows = Rows::read(connection, "lineup", SIDE, numbers.into_keys().collect()).await?;
    let people = rows.parents(connection, "participant").await?;
    let types = rows.parents(connection, "lineup_type").await?;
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
    for side in &mut game.sides {
        let own = rows.iter().filter(|row| row.integer(SIDE) == Some(side.id));
        let lineup = side.lineup.insert(own.map(entry).collect());
        lineup.sort_by_key(|entry| (entry.kind, entry.pos, entry.shirt_number));
    }
    Ok(())
}

/// `numbers` has each side's number by its id.
async fn incidents(
    connection: &mut Connection,
    numbers: &BTreeMap<i64, Option<i64>>,
) -> Result<Vec<Incident>, DbError> {
    let rows = Rows::read(connection, "incident", SIDE, numbers.keys().copied().collect()).await?;
    let types = rows.parents(connection, "incident_type").await?;
    let people = rows.references("ref_participantFK");
    let people = Rows::read(connection, "participant", "id", people).await?;
    let person = |row: &FeedRow| people.name_for(row, "ref_participantFK");
    // A person who is not a participant is named in a property.
    let nameless = rows.iter().filter(|row| person(row).is_none()).map(FeedRow::id).collect();
    let properties = Rows::read_owned(connection, "property", "incident", nameless).await?;
    let mut properties = properties.values_by("objectFK", |property| property.text("name"));

    let mut incidents =
        Vec::from_iter(rows.iter().map(|row| {
            Incident {
                id: row.id(),
                side: row.integer(SIDE).and_then(|side| *numbers.get(&side)?),
                kind: row.reference("incident_typeFK"),
                type_name: types.name_for(row, "incident_typeFK"),
                code: row.text("incident_code"),
                elapsed: row.integer("elapsed"),
                elapsed_plus: row.integer("elapsed_plus"),
                sortorder: row.integer("sortorder"),
                participant: row.reference("ref_participantFK"),
                name: person(row)
                    .or_else(|| Some(properties.remove(&row.id())?.remove("player_name")?.value)),
                counts_as_goal: meaning::counts_as_goal(row.integer("incident_typeFK")),
            }
        }));
    incidents
        .sort_by_key(|it| [it.elapsed, it.elapsed_plus, it.sortorder].map(|it| it.unwrap_or(0)));
    Ok(incidents)
}
