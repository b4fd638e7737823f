//! Chooses the matches of a list, or of the scoreboard.

use jiff::ToSpan;
use jiff::civil::DateTime;

use super::status_index;
use crate::catalog::Value;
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

/// Up to `limit` matches. `None` if there is no match with the id `filter.after`.
pub async fn page(
    connection: &mut Connection,
    filter: &Filter,
    limit: usize,
    now: DateTime,
) -> Result<Option<Vec<Listed>>, DbError> {
    let mut common = conditions(filter);
    if let Some(id) = filter.after {
        let sql = format!("SELECT id, startdate, ut FROM event WHERE id = {id}");
        let Some(last) = listed(connection, &sql).await?.pop() else { return Ok(None) };
        common.push(after(connection.engine(), &last, filter.order));
    }
    // Each alternative is a query of its own, because an OR would use no index.
    let is_live = filter.status == Some(Status::InProgress);
    let mut is_narrow = filter.has_references();
    let mut scopes = vec!["1 = 1".to_owned()];
    if is_live && filter.date.is_none() && !status_index::exists(connection).await? {
        let [from, to] = [-LIVE_DAYS, 1].map(|days| literal(now.saturating_add(days.days())));
        scopes = vec![format!("startdate BETWEEN {from} AND {to}"), is_recent()];
        is_narrow = true;
    }
    let searches = match &filter.search {
        None => vec!["1 = 1".to_owned()],
        Some(text) => {
            let has_name = name_contains(connection.engine(), text);
            let teams = format!("SELECT id FROM participant WHERE {has_name} AND del <> 'yes'");
            let is_bounded = is_live || filter.date.is_some();
            let own = if is_bounded { has_name } else { format!("{has_name} AND {}", is_recent()) };
            vec![has_participant(&teams), own]
        }
    };
    let mut found = Vec::new();
    for scope in &scopes {
        for search in &searches {
            let condition = format!("{} AND {scope} AND {search}", common.join(" AND "));
            found.extend(
                listed(connection, &select(&condition, is_narrow, filter.order, limit)).await?,
            );
        }
    }
    found.sort();
    found.dedup();
    if filter.order == Order::Desc {
        found.reverse();
    }
    found.truncate(limit);
    Ok(Some(found))
}

/// The last matches to have started by `now`, and the next ones: up to `limit` of each.
pub async fn nearest(
    connection: &mut Connection,
    now: DateTime,
    limit: usize,
) -> Result<Vec<Listed>, DbError> {
    let queries = [("<=", Order::Desc), (">", Order::Asc)].map(|(side, order)| {
        select(&format!("{IS_PRESENT} AND startdate {side} {}", literal(now)), false, order, limit)
    });
    listed(connection, &queries.join(";")).await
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

fn conditions(filter: &Filter) -> Vec<String> {
    let date = filter
        .date
        .map(|date| format!("startdate BETWEEN '{date} 00:00:00' AND '{date} 23:59:59'"));
    let status = filter.status.map(|status| {
        // Nearly every match is finished, so the status index would be the worst way in.
        let avoids_index = filter.has_references() && status != Status::InProgress;
        let column = if avoids_index { "COALESCE(status_type, '')" } else { "status_type" };
        format!("{column} = '{}'", status.as_str())
    });
    let competition = filter.competition.map(|id| {
        format!(
            "tournament_stageFK IN (SELECT s.id FROM tournament t JOIN tournament_stage s \
             ON s.tournamentFK = t.id WHERE t.tournament_templateFK = {id} \
             AND t.del <> 'yes' AND s.del <> 'yes')"
        )
    });
    let participant = filter.participant.map(|id| has_participant(&id.to_string()));
    [Some(IS_PRESENT.into()), date, status, competition, participant]
        .into_iter()
        .flatten()
        .collect()
}

fn has_participant(ids: &str) -> String {
    format!(
        "id IN (SELECT eventFK FROM event_participants \
         WHERE participantFK IN ({ids}) AND del <> 'yes')"
    )
}

fn is_recent() -> String {
    format!(
        "id IN (SELECT id FROM (SELECT id FROM event ORDER BY ut DESC LIMIT {RECENT_EVENTS}) e)"
    )
}

/// A match without a start sorts before all others.
fn after(engine: Engine, last: &Listed, order: Order) -> String {
    let id = last.id;
    // On MySQL, IS NULL can also find zero dates.
    let has_no_start = engine.either("startdate <=> NULL", "startdate IS NULL");
    match (last.start.as_ref().map(|start| engine.text(start)), order) {
        (None, Order::Asc) => format!("(NOT ({has_no_start}) OR id > {id})"),
        (None, Order::Desc) => format!("{has_no_start} AND id < {id}"),
        (Some(at), Order::Asc) => format!("startdate >= {at} AND (startdate > {at} OR id > {id})"),
        (Some(at), Order::Desc) => {
            format!("(startdate < {at} OR startdate = {at} AND id < {id} OR {has_no_start})")
        }
    }
}

/// Ignores case, also beyond ASCII and whatever the column's character set.
fn name_contains(engine: Engine, text: &str) -> String {
    let escaped = text.replace('!', "!!").replace('%', "!%").replace('_', "!_");
    let letters = text.chars().map(|letter| match letter {
        '*' | '?' | '[' => format!("[{letter}]"),
        _ if letter.is_alphabetic() => {
            format!("[{letter}{}{}]", letter.to_lowercase(), letter.to_uppercase())
        }
        _ => letter.to_string(),
    });
    let [like, glob] = [format!("%{escaped}%"), format!("*{}*", String::from_iter(letters))]
        .map(|it| engine.text(&it));
    engine.either(
        format!("CONVERT(name USING utf8mb4) LIKE {like} ESCAPE '!'"),
        format!("name GLOB {glob}"),
    )
}

fn literal(time: DateTime) -> String {
    time.strftime("'%Y-%m-%d %H:%M:%S'").to_string()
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
