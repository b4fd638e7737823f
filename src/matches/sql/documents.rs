//! Builds documents from the rows of a few matches.

use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::TimeZone;

use super::rows::{FeedRow, Rows};
use super::{details, odds};
use crate::db::{Connection, DbError};
use crate::matches::meaning;
use crate::matches::model::{Match, Side};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Detail {
    /// Without incidents, line-ups and odds.
    Summary,
    Full,
    FullWithOdds,
}

/// In the order of `ids`, without the matches that are missing or deleted. Call it in a snapshot.
pub async fn documents(
    connection: &mut Connection,
    ids: &[i64],
    detail: Detail,
    zone: &TimeZone,
) -> Result<Vec<Match>, DbError> {
    let mut events = Rows::read(connection, "event", "id", ids.iter().copied().collect()).await?;
    events.0.retain(|_, event| !event.is("status_type", "deleted"));
    let statuses = events.parents(connection, "status_desc").await?;
    let stages = events.parents(connection, "tournament_stage").await?;
    let seasons = stages.parents(connection, "tournament").await?;
    let competitions = seasons.parents(connection, "tournament_template").await?;
    let sports = competitions.parents(connection, "sport").await?;
    let properties = Rows::read_owned(connection, "property", "event", events.ids()).await?;
    let mut properties = properties.values_by("objectFK", |property| property.text("name"));
    let mut sides = sides(connection, events.ids()).await?;

    let mut matches = Vec::new();
    for event in ids.iter().filter_map(|id| events.0.get(id)) {
        let stage = stages.parent_of(event, "tournament_stageFK");
        let season = stage.and_then(|it| seasons.parent_of(it, "tournamentFK"));
        let competition = season.and_then(|it| competitions.parent_of(it, "tournament_templateFK"));
        let mut game = Match {
            id: event.id(),
            name: event.text("name"),
            start: event.text("startdate").and_then(|time| meaning::instant(&time, zone)),
            status: event.text("status_type"),
            status_id: event.reference("status_descFK"),
            status_description: statuses.name_for(event, "status_descFK"),
            period_start: None,
            sport: competition.and_then(|it| sports.parent_of(it, "sportFK")).map(FeedRow::named),
            competition: competition.map(FeedRow::named),
            season: season.map(FeedRow::named),
            stage: stage.map(FeedRow::named),
            sides: sides.remove(&event.id()).unwrap_or_default(),
            incidents: None,
            properties: properties.remove(&event.id()).unwrap_or_default(),
            odds: None,
        };
        meaning::set_scores(&mut game);
        game.period_start = meaning::period_start(&game, zone);
        if detail != Detail::Summary {
            details::add(connection, &mut game).await?;
        }
        if detail == Detail::FullWithOdds {
            game.odds = Some(odds::best(connection, &game).await?);
        }
        matches.push(game);
    }
    Ok(matches)
}

/// Each event's sides, ordered by number.
async fn sides(
    connection: &mut Connection,
    events: BTreeSet<i64>,
) -> Result<BTreeMap<i64, Vec<Side>>, DbError> {
    let rows = Rows::read(connection, "event_participants", "eventFK", events).await?;
    let participants = rows.parents(connection, "participant").await?;
    let results = Rows::read(connection, "result", "event_participantsFK", rows.ids()).await?;
    let mut results = results.values_by("event_participantsFK", |result| {
        // `undefined` is the kit's default.
        let code = result.text("result_code").filter(|code| code != "undefined");
        code.or_else(|| result.reference("result_typeFK").map(meaning::result_code))
    });
    let mut in_order = Vec::from_iter(rows.iter());
    in_order.sort_by_key(|row| row.integer("number").unwrap_or(i64::MAX));
    let mut sides = BTreeMap::<_, Vec<_>>::new();
    for row in in_order {
        sides.entry(row.integer("eventFK").unwrap_or(0)).or_default().push(Side {
            id: row.id(),
            number: row.integer("number"),
            participant: row.reference("participantFK"),
            name: participants.name_for(row, "participantFK"),
            score: None,
            shootout: None,
            results: results.remove(&row.id()).unwrap_or_default(),
            lineup: None,
        });
    }
    Ok(sides)
}
