//! Builds documents from the rows of a few matches.

use std::collections::{BTreeMap, BTreeSet};

use super::Snapshot;
use super::rows::FeedRow;
use super::snapshot::owned_by;
use crate::db::DbError;
use crate::db::dialect::list;
use crate::matches::model::{Match, Side};
use crate::matches::sports::Sport;
use crate::matches::{MatchError, meaning, score};

/// Many matches are read in groups, so that few rows are in memory at once.
const MATCHES_PER_READ: usize = 100;
/// Sides, and outcomes if odds are read.
const CHILDREN_PER_READ: u64 = 2000;

/// How many of the first matches to read together. It is at least one.
pub async fn group_size(
    snapshot: &mut Snapshot<'_>,
    ids: &[i64],
    with_odds: bool,
) -> Result<usize, DbError> {
    let ids = &ids[..ids.len().min(MATCHES_PER_READ)];
    let count = |table: &str, parent: &str, key: &str| {
        format!(
            "SELECT {parent}, COUNT(*) FROM {table} WHERE {key} IN ({}) GROUP BY {parent};",
            list(ids)
        )
    };
    let mut sql = count("event_participants", "eventFK", "eventFK");
    sql.extend(with_odds.then(|| count("outcome", "objectFK", &owned_by("event"))));
    let (counts, mut rows) = (snapshot.connection.all::<(i64, u64)>(&sql).await?, 0);
    let last = ids.iter().position(|id| {
        rows += counts.iter().filter(|(event, _)| event == id).map(|(_, count)| count).sum::<u64>();
        rows >= CHILDREN_PER_READ
    });
    Ok(last.map_or(ids.len(), |last| last + 1))
}

pub async fn summary(snapshot: &mut Snapshot<'_>, id: i64) -> Result<Match, MatchError> {
    summaries(snapshot, &[id]).await?.pop().ok_or(MatchError::NoMatch(id))
}

/// Documents without incidents, line-ups and odds. They are in the order of `ids`, without the
/// matches that are missing or deleted.
pub async fn summaries(snapshot: &mut Snapshot<'_>, ids: &[i64]) -> Result<Vec<Match>, DbError> {
    let mut events = snapshot.named("event", ids.iter().copied().collect()).await?;
    events.0.retain(|_, event| !event.is("status_type", "deleted"));
    let statuses = snapshot.parents(&events, "status_desc").await?;
    let stages = snapshot.parents(&events, "tournament_stage").await?;
    let countries = snapshot.parents(&stages, "country").await?;
    let seasons = snapshot.parents(&stages, "tournament").await?;
    let competitions = snapshot.parents(&seasons, "tournament_template").await?;
    let sports = snapshot.parents(&competitions, "sport").await?;
    let mut properties = snapshot.properties("event", events.ids()).await?;
    let mut sides = sides(snapshot, events.ids()).await?;

    let document = |event: &FeedRow| {
        let stage = stages.parent_of(event, "tournament_stageFK");
        let season = stage.and_then(|it| seasons.parent_of(it, "tournamentFK"));
        let competition = season.and_then(|it| competitions.parent_of(it, "tournament_templateFK"));
        let sides = sides.remove(&event.id()).unwrap_or_default();
        let mut game = Match {
            id: event.id(),
            name: event.name(),
            start: event.time("startdate", snapshot.zone()),
            status: event.text("status_type"),
            status_id: event.reference("status_descFK"),
            status_description: statuses.name_for(event, "status_descFK"),
            sport: competition.and_then(|it| sports.parent_of(it, "sportFK")).map(FeedRow::named),
            country: stage.and_then(|it| countries.parent_of(it, "countryFK")).map(FeedRow::named),
            competition: competition.map(FeedRow::named),
            season: season.map(FeedRow::named),
            stage: stage.map(FeedRow::named),
            properties: properties.remove(&event.id()).unwrap_or_default(),
            // The reference is enough, without the sport's row.
            rules: Sport::of(competition.and_then(|it| it.reference("sportFK")), &sides),
            sides,
            ..Match::default()
        };
        score::fill_in(&mut game);
        game.period_start = meaning::period_start(&game, snapshot.zone());
        game
    };
    Ok(ids.iter().filter_map(|id| events.0.get(id)).map(document).collect())
}

/// Each event's sides, ordered by number.
async fn sides(
    snapshot: &mut Snapshot<'_>,
    events: BTreeSet<i64>,
) -> Result<BTreeMap<i64, Vec<Side>>, DbError> {
    let rows = snapshot.rows("event_participants", "eventFK", events).await?;
    let participants = snapshot.parents(&rows, "participant").await?;
    let logos = snapshot.logos(rows.references("participantFK")).await?;
    let mut properties = snapshot.properties("event_participants", rows.ids()).await?;
    let results = snapshot.rows("result", "event_participantsFK", rows.ids()).await?;
    let mut results = results.values_by("event_participantsFK", result_code);
    let mut side = |row: &FeedRow| Side {
        id: row.id(),
        number: row.integer("number"),
        participant: row.reference("participantFK"),
        name: participants.name_for(row, "participantFK"),
        logo: row.reference("participantFK").and_then(|id| logos.get(&id).copied()),
        results: results.remove(&row.id()).unwrap_or_default(),
        properties: properties.remove(&row.id()).unwrap_or_default(),
        ..Side::default()
    };
    let events = rows.by("eventFK").into_iter().map(|(event, rows)| {
        let mut sides = Vec::from_iter(rows.into_iter().map(&mut side));
        sides.sort_by_key(|side| side.number.unwrap_or(i64::MAX));
        (event, sides)
    });
    Ok(events.collect())
}

pub(super) fn result_code(result: &FeedRow) -> Option<String> {
    // `undefined` is the kit's default.
    let code = result.text("result_code").filter(|code| code != "undefined");
    code.or_else(|| result.reference("result_typeFK").map(meaning::result_code))
}
