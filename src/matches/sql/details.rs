//! A match's venue, officials and statistics.

use super::{Snapshot, standings};
use crate::db::DbError;
use crate::matches::model::{Match, Official, Venue};

/// `venue_object` names its owner's table by a number.
const OF_EVENT: &str = "object_typeFK = 5 AND objectFK";

pub async fn add_details(snapshot: &mut Snapshot<'_>, game: &mut Match) -> Result<(), DbError> {
    let links = snapshot.rows("venue_object", OF_EVENT, [game.id].into()).await?;
    let venues = snapshot.parents(&links, "venue").await?;
    let id = links.oldest_first().last().and_then(|link| link.reference("venueFK"));
    let name = id.and_then(|id| venues.0.get(&id)?.name());
    let name = name.or_else(|| Some(game.properties.get("VenueName")?.value.clone()));
    let name = name.filter(|name| !name.is_empty());
    game.venue = Some((id.is_some() || name.is_some()).then_some(Venue { id, name }));

    let mut references = snapshot.owned("property", "event", [game.id].into()).await?;
    references.0.retain(|id, row| {
        let current = row.name().and_then(|name| game.properties.get(&name));
        row.is("type", "ref:participant") && current.is_some_and(|it| it.id == *id)
    });
    let people = snapshot.named("participant", references.references("value")).await?;
    let officials = references.iter().filter_map(|row| {
        Some(Official {
            role: row.name()?.trim_end_matches("FK").into(),
            participant: row.reference("value")?,
            name: people.name_for(row, "value"),
        })
    });
    let officials = game.officials.insert(officials.collect());
    officials.sort_by_cached_key(|it| (it.role != "referee", it.role.clone()));

    let mut stats = Vec::new();
    for row in standings::of(snapshot, "event", game.id).await?.iter() {
        stats.push(standings::read(snapshot, row).await?);
    }
    game.stats = Some(stats);
    Ok(())
}
