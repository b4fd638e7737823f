//! Chooses the matches of a list, or of the scoreboard.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};

use super::{Snapshot, search, status_index};
use crate::catalog::Value;
use crate::db::dialect::list;
use crate::db::{Connection, DbError, Engine};
use crate::matches::{Filter, Order, Status};

/// Where no index serves a condition, it is tried on this many of the events that changed last.
const RECENT_EVENTS: usize = 2000;
/// Without an index on the status, a live match is also looked for among those that started this
/// many days ago at most. A cricket test match lasts five.
const LIVE_DAYS: i64 = 6;

const IS_PRESENT: &str = "COALESCE(del, '') <> 'yes' AND COALESCE(status_type, '') <> 'deleted'";

/// Times are as stored, and so sort as the database sorts them.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listed {
    pub start: Option<String>,
    pub id: i64,
    pub ut: String,
}

impl Listed {
    /// `None` without a start.
    pub fn time_from(&self, time: DateTime) -> Option<SignedDuration> {
        Some(self.start.as_ref()?.parse::<DateTime>().ok()?.duration_since(time))
    }
}

/// A match, if it starts within the filter's period.
pub async fn find(
    snapshot: &mut Snapshot<'_>,
    filter: &Filter,
    id: i64,
) -> Result<Option<Listed>, DbError> {
    let period = String::from_iter(period(filter, snapshot.zone()).map(|it| format!(" AND {it}")));
    let sql = format!("SELECT id, startdate, ut FROM event WHERE id = {id}{period}");
    Ok(listed(snapshot.connection, &sql).await?.pop())
}

/// Up to `limit` matches that come after `last`.
pub async fn page(
    snapshot: &mut Snapshot<'_>,
    filter: &Filter,
    last: Option<&Listed>,
    limit: usize,
) -> Result<Vec<Listed>, DbError> {
    let (zone, engine) = (snapshot.zone(), snapshot.connection.engine());
    let common = conditions(filter, zone).join(" AND ");
    let mut is_narrow = filter.has_references();
    let searches = match &filter.search {
        None => vec!["1 = 1".to_owned()],
        Some(text) => {
            let search = search::conditions(snapshot, text, is_narrow || filter.is_small()).await?;
            is_narrow |= search.is_narrow;
            search.alternatives
        }
    };
    let near = filter.near.map(|time| first_start_from(time.0, zone));
    let directions = directions(engine, filter.order, near, last);

    // Each alternative is a query of its own, because an OR would use no index.
    let mut found = Vec::new();
    for (status, is_narrow) in statuses(snapshot, filter, is_narrow).await? {
        for search in &searches {
            for (order, range) in &directions {
                let condition = format!("{common} AND {status} AND {range} AND {search}");
                let sql = select(&condition, is_narrow, *order, limit);
                found.extend(listed(snapshot.connection, &sql).await?);
            }
        }
    }
    found.sort();
    found.dedup();
    if let Some(near) = near {
        found.sort_by_cached_key(|game| match game.time_from(near) {
            Some(ahead) if !ahead.is_negative() => (ahead, true, i128::from(game.id)),
            ago => (ago.map_or(SignedDuration::MAX, |it| -it), false, -i128::from(game.id)),
        });
    } else if filter.order == Order::Desc {
        found.reverse();
    }
    found.truncate(limit);
    Ok(found)
}

/// Each way to walk through the starts, and where it begins. From `near` the walk goes both ways,
/// and at the same distance the past comes first.
fn directions(
    engine: Engine,
    order: Order,
    near: Option<DateTime>,
    last: Option<&Listed>,
) -> Vec<(Order, String)> {
    let walk =
        |order, ranges: Vec<String>| Vec::from_iter(ranges.into_iter().map(|it| (order, it)));
    let Some(near) = near else {
        return walk(order, last.map_or(vec!["1 = 1".into()], |last| after(engine, last, order)));
    };
    let before = |time| vec![format!("startdate < {}", literal(time)), has_no_start(engine).into()];
    let from = |time| vec![format!("startdate >= {}", literal(time))];
    let (past, future) = match last.map(|last| (last, last.time_from(near))) {
        None => (before(near), from(near)),
        Some((last, None)) => (after(engine, last, Order::Desc), Vec::new()),
        Some((last, Some(ahead))) if ahead.is_negative() => {
            (after(engine, last, Order::Desc), from(near.saturating_sub(ahead)))
        }
        Some((last, Some(ahead))) => {
            (before(near.saturating_sub(ahead)), after(engine, last, Order::Asc))
        }
    };
    [walk(Order::Desc, past), walk(Order::Asc, future)].concat()
}

/// The alternatives for the status, each with whether it is narrow.
async fn statuses(
    snapshot: &mut Snapshot<'_>,
    filter: &Filter,
    is_narrow: bool,
) -> Result<Vec<(String, bool)>, DbError> {
    let mut all = Vec::from_iter(filter.status.is_empty().then(|| ("1 = 1".into(), is_narrow)));
    for status in filter.status.iter() {
        let is_live = *status == Status::InProgress;
        // Nearly every match is finished, so the status index would be the worst way in.
        let column =
            if is_narrow && !is_live { "COALESCE(status_type, '')" } else { "status_type" };
        let has_status = format!("{column} = '{}'", status.as_str());
        let is_bounded = filter.has_references() || filter.from.and(filter.to).is_some();
        if is_live && !is_bounded && !status_index::exists(snapshot.connection).await? {
            let now = snapshot.zone().to_datetime(Timestamp::now());
            let [from, to] = [-LIVE_DAYS, 1].map(|days| literal(now.saturating_add(days.days())));
            let scopes = [format!("startdate BETWEEN {from} AND {to}"), is_recent()];
            all.extend(scopes.map(|scope| (format!("{has_status} AND {scope}"), true)));
        } else {
            all.push((has_status, is_narrow));
        }
    }
    all.sort();
    all.dedup();
    Ok(all)
}

/// `is_narrow` says that the condition has a better index than `startdate`. Sorting by an
/// expression then stops the server from walking through all events in the order of their start.
fn select(condition: &str, is_narrow: bool, order: Order, limit: usize) -> String {
    let start = if is_narrow { "COALESCE(startdate, NULL)" } else { "startdate" };
    let order = if order == Order::Asc { "ASC" } else { "DESC" };
    format!(
        "SELECT id, startdate, ut FROM event WHERE {condition} \
         ORDER BY {start} {order}, id {order} LIMIT {limit}"
    )
}

fn period(filter: &Filter, zone: &TimeZone) -> impl Iterator<Item = String> {
    [(">=", filter.from), ("<", filter.to)].into_iter().filter_map(|(sign, time)| {
        Some(format!("startdate {sign} {}", literal(first_start_from(time?.0, zone))))
    })
}

fn conditions(filter: &Filter, zone: &TimeZone) -> Vec<String> {
    let mut all = Vec::from_iter(period(filter, zone).chain([IS_PRESENT.to_owned()]));
    let mut add = |ids: &[i64], condition: &dyn Fn(String) -> String| {
        all.extend((!ids.is_empty()).then(|| condition(list(ids))));
    };
    add(&filter.ids, &|ids| format!("id IN ({ids})"));
    add(&filter.stage, &|ids| format!("tournament_stageFK IN ({ids})"));
    add(&filter.season, &|ids| has_stage(&format!("t.id IN ({ids})")));
    add(&filter.competition, &|ids| has_stage(&format!("t.tournament_templateFK IN ({ids})")));
    add(&filter.participant, &|_| has_participant(&filter.participant));
    // A sport or a country can have most of the stages, or very few. If the other conditions leave
    // few matches, a scalar subquery makes the server test those. Otherwise it may choose.
    let has_few = filter.is_small() || filter.has_references();
    let of_stage = |joins: &str, condition: String| {
        let stages =
            format!("FROM tournament_stage s {joins} WHERE s.del <> 'yes' AND {condition}");
        match has_few {
            true => format!("(SELECT 1 {stages} AND s.id = event.tournament_stageFK) = 1"),
            false => format!("tournament_stageFK IN (SELECT s.id {stages})"),
        }
    };
    add(&filter.country, &|ids| of_stage("", format!("s.countryFK IN ({ids})")));
    add(&filter.sport, &|ids| {
        let joins = "JOIN tournament t ON t.id = s.tournamentFK AND t.del <> 'yes' \
                     JOIN tournament_template c ON c.id = t.tournament_templateFK AND c.del <> 'yes'";
        of_stage(joins, format!("c.sportFK IN ({ids})"))
    });
    // A partner in doubles is no opponent.
    add(&filter.opponent, &|ids| {
        format!(
            "(SELECT 1 FROM event_participants p JOIN event_participants o ON o.eventFK = p.eventFK \
             WHERE p.eventFK = event.id AND p.participantFK IN ({}) AND o.participantFK IN ({ids}) \
             AND o.id <> p.id AND p.del <> 'yes' AND o.del <> 'yes' \
             AND NOT (p.number * o.number IN (3, 8) AND p.number + o.number <= 6 \
             AND EXISTS (SELECT 1 FROM property WHERE object = 'event_participants' \
             AND objectFK = p.id AND name = 'Team' AND del <> 'yes')) LIMIT 1) = 1",
            list(filter.participant.iter())
        )
    });
    all
}

pub(super) fn has_participant(ids: &[i64]) -> String {
    format!(
        "id IN (SELECT eventFK FROM event_participants \
         WHERE participantFK IN ({}) AND del <> 'yes')",
        list(ids)
    )
}

/// `season` is a condition on the `tournament`, which it calls `t`.
pub(super) fn has_stage(season: &str) -> String {
    format!(
        "tournament_stageFK IN (SELECT s.id FROM tournament t JOIN tournament_stage s \
         ON s.tournamentFK = t.id WHERE {season} AND t.del <> 'yes' AND s.del <> 'yes')"
    )
}

pub(super) fn is_recent() -> String {
    format!(
        "id IN (SELECT id FROM (SELECT id FROM event ORDER BY ut DESC LIMIT {RECENT_EVENTS}) e)"
    )
}

/// The ranges that follow `last`. A match without a start sorts before all others.
fn after(engine: Engine, last: &Listed, order: Order) -> Vec<String> {
    let (id, no_start) = (last.id, has_no_start(engine));
    match (last.start.as_ref().map(|start| engine.text(start)), order) {
        (None, Order::Asc) => {
            vec![format!("{no_start} AND id > {id}"), format!("NOT ({no_start})")]
        }
        (None, Order::Desc) => vec![format!("{no_start} AND id < {id}")],
        (Some(at), Order::Asc) => {
            vec![format!("startdate >= {at} AND (startdate > {at} OR id > {id})")]
        }
        (Some(at), Order::Desc) => {
            vec![format!("startdate <= {at} AND (startdate < {at} OR id < {id})"), no_start.into()]
        }
    }
}

/// On MySQL, IS NULL can also find zero dates.
fn has_no_start(engine: Engine) -> &'static str {
    engine.either("startdate <=> NULL", "startdate IS NULL")
}

/// The lowest `startdate` that is not before `time`. A stored time that occurs twice, at the end
/// of summer time, is read as the first.
fn first_start_from(time: Timestamp, zone: &TimeZone) -> DateTime {
    let whole = time.saturating_add(SignedDuration::from_nanos(999_999_999)).unwrap_or(time);
    let mut start = zone.to_datetime(whole);
    while zone.to_timestamp(start).is_ok_and(|read| read < time) {
        start = start.saturating_add((60 - start.second()).seconds());
    }
    start.date().at(start.hour(), start.minute(), start.second(), 0)
}

fn literal(time: DateTime) -> String {
    let earliest = jiff::civil::date(1000, 1, 1).into();
    time.max(earliest).strftime("'%Y-%m-%d %H:%M:%S'").to_string()
}

/// `sql` selects `id, startdate, ut`.
async fn listed(connection: &mut Connection, sql: &str) -> Result<Vec<Listed>, DbError> {
    let text = |value: Value| value.as_text().map(str::to_owned);
    let rows = connection.all::<(Value, Value, Value)>(sql).await?.into_iter();
    let listed = rows.filter_map(|(id, start, ut)| {
        let id = id.to_string().parse().ok()?;
        Some(Listed { id, start: text(start), ut: text(ut).unwrap_or_default() })
    });
    Ok(listed.collect())
}
