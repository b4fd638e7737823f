//! Tells whether a missing outcome or offer is one that the purge removes.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::sql::{OFFERS, OUTCOMES, PURGED_OUTCOMES, Queries, referenced_id};
use crate::catalog::{Table, UT, Value};
use crate::config::Config;
use crate::db::{Connection, DbError, Row, migrations};
use crate::feed::Record;
use crate::purge::scan::Times;

pub struct PurgedOdds(Queries);

impl PurgedOdds {
    /// `None` if odds are not purged, and never were.
    pub async fn read(
        connection: &mut Connection,
        config: &Config,
    ) -> Result<Option<Self>, DbError> {
        let sql = "SELECT rows_removed FROM feedkeeper_purges WHERE name = 'odds'";
        let has_purged = migrations::pending(connection).await? == 0
            && connection.first::<u64>(sql).await?.is_some_and(|removed| removed > 0);
        if config.retention.odds_after.is_none() && !has_purged {
            return Ok(None);
        }
        let age = config.retention.odds_after.unwrap_or_default();
        let times = Times::read(connection, Timestamp::now(), age).await?;
        Ok(Some(Self(Queries::new(config, times, None))))
    }

    pub fn covers(table: &Table) -> bool {
        [OUTCOMES, OFFERS].contains(&&*table.name)
    }

    /// The outcome that a record of these tables is, or belongs to.
    pub fn outcome_of(table: &Table, record: &Record) -> i64 {
        let of_offer = || value(table, record, "outcomeFK")?.as_integer();
        if table.name == OUTCOMES { record.id } else { of_offer().unwrap_or_default() }
    }

    /// The ids of those `records` whose match is over and old, or that are old and have no match.
    /// `missing` are the last records of outcomes that the table lacks.
    pub async fn among(
        &self,
        connection: &mut Connection,
        (table, records): (&Table, &[&Record]),
        (outcomes, missing): (&Table, &[&Record]),
    ) -> Result<HashSet<i64>, DbError> {
        let ids = Vec::from_iter(records.iter().map(|record| Self::outcome_of(table, record)));
        let listed = |ids| format!("SELECT id FROM {PURGED_OUTCOMES} WHERE id IN ({ids})");
        let listed = connection.query_by_ids(&ids, listed).await?;
        let listed: HashSet<i64> = listed.into_iter().map(Row::decode).collect::<Result<_, _>>()?;

        // An outcome of anything but a match is never purged.
        let sent = missing.iter().map(|outcome| {
            let cell = |column| value(outcomes, outcome, column).cloned().unwrap_or_default();
            Row(vec![Value::Integer(outcome.id), cell("object"), cell("objectFK")])
        });
        let stored =
            |ids| format!("SELECT id, object, objectFK FROM {OUTCOMES} WHERE id IN ({ids})");
        let matches: HashMap<_, _> = sent
            .chain(connection.query_by_ids(&ids, stored).await?)
            .map(|row| {
                let (id, object, event): (i64, Value, Value) = row.decode()?;
                Ok((id, (object.as_text() == Some("event")).then(|| referenced_id(&event))))
            })
            .collect::<Result<_, DbError>>()?;
        let has_ended = self.0.has_ended("e");
        let ended = |ids| format!("SELECT id, {has_ended} FROM event e WHERE id IN ({ids})");
        let events = Vec::from_iter(matches.values().flatten().copied());
        let events = connection.query_by_ids(&events, ended).await?;
        let events: HashMap<i64, Option<bool>> =
            events.into_iter().map(Row::decode).collect::<Result<_, _>>()?;

        let is_purged = |record: &Record, outcome: &i64| {
            let ut = record.values[UT].as_ref().and_then(Value::as_text);
            let is_old = ut.is_some_and(|ut| ut < self.0.cutoff.in_feed_zone.as_str());
            listed.contains(outcome)
                || match matches.get(outcome) {
                    Some(None) => false,
                    Some(Some(event)) => events.get(event).map_or(is_old, |it| *it == Some(true)),
                    None => is_old,
                }
        };
        let purged =
            records.iter().zip(&ids).filter(|(record, outcome)| is_purged(record, outcome));
        Ok(purged.map(|(record, _)| record.id).collect())
    }
}

fn value<'a>(table: &Table, record: &'a Record, column: &str) -> Option<&'a Value> {
    record.values[table.position(column)?].as_ref()
}
