//! The scoreboard's queries: a few matches with their scores.
//!
//! The tables hold years of events, so each query enters by an index and reads a bounded range:
//! first `event.startdate`, then the references of the few events that were chosen.

use std::time::Duration;

use jiff::civil::DateTime;
use jiff::{SignedDuration, ToSpan};
use serde::Serialize;

use crate::db::dialect::list;
use crate::db::{Connection, DbError, Row};

/// As many as fit beside the charts.
const MAX_MATCHES: usize = 8;
/// Hundreds of times what the queries take when the indexes are there.
const QUERY_TIMEOUT: Duration = Duration::from_secs(2);
/// How far from now a live match may start. This covers any time zone and almost any match.
const LIVE_HOURS: i64 = 24;

#[derive(Debug, Serialize)]
pub struct Match {
    pub id: i64,
    pub name: String,
    /// In the feed's time zone.
    pub start: Option<DateTime>,
    pub status_type: String,
    /// Such as `2nd half`.
    pub status: String,
    pub stage: String,
    /// Home, then away. Empty unless the event has exactly these two.
    pub sides: Vec<Side>,
}

#[derive(Debug, Serialize)]
pub struct Side {
    pub name: String,
    pub score: Option<String>,
}

impl Match {
    pub fn is_live(&self) -> bool {
        self.status_type == "inprogress"
    }
}

/// Live matches first, then those that start nearest to `now`, however long ago that was.
pub async fn matches(connection: &mut Connection, now: DateTime) -> Result<Vec<Match>, DbError> {
    connection.limit_statements(Some(QUERY_TIMEOUT)).await?;
    let mut matches: Vec<_> =
        connection.query(&candidates(now).join(";")).await?.iter().map(event).collect();
    matches.sort_by_key(|it| {
        let distance =
            it.start.map_or(SignedDuration::MAX, |start| start.duration_since(now).abs());
        (!it.is_live(), distance, it.id)
    });
    matches.dedup_by_key(|it| it.id);
    matches.truncate(MAX_MATCHES);
    matches.sort_by_key(|it| (!it.is_live(), it.start, it.id));
    if !matches.is_empty() {
        add_sides(connection, &mut matches).await?;
    }
    Ok(matches)
}

async fn add_sides(connection: &mut Connection, matches: &mut [Match]) -> Result<(), DbError> {
    let rows = connection.query(&sides_of(matches.iter().map(|it| it.id))).await?;
    for game in matches {
        let sides: Vec<_> = rows.iter().filter(|row| row.integer(0) == game.id).collect();
        if sides.len() != 2 || sides.iter().any(|row| row.text(1).is_empty()) {
            continue;
        }
        let preferred: &[usize] = match &*game.status_type {
            "notstarted" => &[],
            "finished" => &[3, 2],
            _ => &[2, 3],
        };
        game.sides.extend(sides.into_iter().map(|row| Side {
            name: row.text(1).into(),
            score:
                preferred.iter().map(|at| row.text(*at)).find(|it| !it.is_empty()).map(Into::into),
        }));
    }
    Ok(())
}

/// Three queries: for the live events, the latest ones and the next ones.
fn candidates(now: DateTime) -> [String; 3] {
    let time = |hours: i64| now.saturating_add(hours.hours()).strftime("'%Y-%m-%d %H:%M:%S'");
    let (earliest, present, latest) = (time(-LIVE_HOURS), time(0), time(LIVE_HOURS));
    let ranges = [
        (format!("BETWEEN {earliest} AND {latest} AND status_type = 'inprogress'"), "DESC"),
        (format!("<= {present}"), "DESC"),
        (format!("> {present}"), "ASC"),
    ];
    ranges.map(|(range, direction)| {
        format!(
            "SELECT e.id, e.name, e.startdate, e.status_type, d.name, s.name \
             FROM (SELECT id, name, startdate, status_type, status_descFK, tournament_stageFK \
                   FROM event WHERE startdate {range} AND {is_present} \
                   ORDER BY startdate {direction} LIMIT {MAX_MATCHES}) e \
             LEFT JOIN status_desc d ON d.id = e.status_descFK \
             LEFT JOIN tournament_stage s ON s.id = e.tournament_stageFK",
            is_present = not_deleted("event")
        )
    })
}

fn sides_of(events: impl IntoIterator<Item = i64>) -> String {
    let score = |code: &str| {
        format!(
            "(SELECT MAX(r.value) FROM result r \
              WHERE r.event_participantsFK = ep.id AND r.result_code = '{code}' AND {})",
            not_deleted("r")
        )
    };
    // A third participant is asked for only to tell a race from a match.
    format!(
        "SELECT ep.eventFK, p.name, {}, {} FROM event_participants ep \
         LEFT JOIN participant p ON p.id = ep.participantFK \
         WHERE ep.eventFK IN ({}) AND ep.number BETWEEN 1 AND 3 AND {} ORDER BY ep.number",
        score("runningscore"),
        score("finalresult"),
        list(events),
        not_deleted("ep")
    )
}

/// A record that came without `del` counts as present.
fn not_deleted(table: &str) -> String {
    format!("COALESCE({table}.del, 'no') <> 'yes'")
}

fn event(row: &Row) -> Match {
    Match {
        id: row.integer(0),
        name: row.text(1).into(),
        start: row.text(2).parse().ok(),
        status_type: row.text(3).into(),
        status: row.text(4).into(),
        stage: row.text(5).into(),
        sides: Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::db::{Database, setup};

    #[tokio::test]
    async fn no_query_reads_a_whole_table() {
        let folder = tempfile::tempdir().unwrap();
        let config = Config { data_dir: folder.path().into(), ..Config::default() };
        let mut connection = Database::new(&config).unwrap().connect().await.unwrap();
        setup::create_missing(&mut connection).await.unwrap();
        for sql in candidates(DateTime::default()).into_iter().chain([sides_of([1, 2])]) {
            let plan = connection.query(&format!("EXPLAIN QUERY PLAN {sql}")).await.unwrap();
            let steps: Vec<_> = plan.iter().map(|step| step.text(3)).collect();
            // `e` is the few events already chosen.
            let reads_all = |step: &&str| {
                (step.starts_with("SCAN") && *step != "SCAN e") || step.contains("AUTOMATIC")
            };
            assert!(steps.iter().any(|step| step.contains("USING INDEX")), "{steps:?}");
            assert!(!steps.iter().any(reads_all), "{steps:?}");
        }
    }
}
