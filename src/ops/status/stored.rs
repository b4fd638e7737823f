//! What the database says. Callers share one connection, and one look at a time.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::costly::Costly;
use super::{Database, Drift, SubscriptionGap};
use crate::app::App;
use crate::db::imports::{self, UnfinishedImport};
use crate::db::monitoring::{self, KnownNode};
use crate::db::{Connection, DbError, backup, drift, findings, migrations, statistics, turn};
use crate::monitoring::{Link, briefly};

/// Callers this close together share a look. Too short for anyone to see a stale pause.
const FRESH_FOR: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Stored {
    link: Link,
    looked: Option<Instant>,
    pub(super) database: Database,
    /// `None` while the database cannot say.
    pub(super) facts: Option<Facts>,
    pub(super) waiting: Costly<BTreeMap<String, u64>>,
    pub(super) backup: Costly<Option<Result<Option<backup::Summary>, DbError>>>,
}

pub(super) struct Facts {
    pub paused: bool,
    pub last_push_at: Option<Timestamp>,
    pub nodes: Vec<KnownNode>,
    pub drift: Drift,
    pub gaps: Vec<SubscriptionGap>,
    pub imports: Vec<UnfinishedImport>,
    pub statistics: Option<statistics::Summary>,
}

impl Stored {
    pub(super) async fn refresh(&mut self, app: &App, local: Option<&str>) {
        if self.looked.is_some_and(|looked| looked.elapsed() < FRESH_FOR) {
            return;
        }
        let mut database = Database { url: app.database.to_string(), ..Database::default() };
        let look = look(app, &mut self.link, &mut database).await;
        database.reachable &= !matches!(look, Err(DbError::Unreachable(_) | DbError::Silent(_)));
        database.error = look.as_ref().err().map(DbError::to_string);
        (self.database, self.facts) = (database, None);
        if let Ok(Some((mut connection, facts))) = look {
            let has_others = facts.nodes.iter().any(|node| Some(&*node.id) != local);
            self.facts = Some(facts);
            match self.look_further(app, &mut connection, has_others).await {
                Ok(()) => self.link.keep(connection),
                Err(error) => tracing::debug!("part of the status is out of date: {error}"),
            }
        }
        self.looked = Some(Instant::now());
    }

    /// These can be slow on a server that is well, so a failure here is not an outage.
    async fn look_further(
        &mut self,
        app: &App,
        connection: &mut Connection,
        has_others: bool,
    ) -> Result<(), DbError> {
        briefly(app.monitor.rollup.read_others(connection)).await?;
        if has_others && self.waiting.is_due() {
            let started = Instant::now();
            let waiting = briefly(monitoring::waiting_by_node(connection)).await;
            self.waiting.rest_after(started);
            self.waiting.value = waiting?;
        }
        if self.backup.is_due() {
            let started = Instant::now();
            self.backup.value = Some(briefly(backup::summary(connection, &app.config)).await);
            self.backup.rest_after(started);
        }
        Ok(())
    }
}

/// `None` if our tables are not there yet.
async fn look(
    app: &App,
    link: &mut Link,
    database: &mut Database,
) -> Result<Option<(Connection, Facts)>, DbError> {
    // Connecting would create the file, perhaps as a user other than the daemon's.
    if app.database.sqlite_file().is_some_and(|file| matches!(file.try_exists(), Ok(false))) {
        database.reachable = true;
        return Ok(None);
    }
    let mut connection = briefly(link.take(&app.database)).await?;
    (database.reachable, database.version) = (true, Some(connection.version().to_owned()));
    let facts = briefly(read_if_set_up(app, &mut connection)).await?;
    database.set_up = facts.is_some();
    Ok(facts.map(|facts| (connection, facts)))
}

async fn read_if_set_up(app: &App, connection: &mut Connection) -> Result<Option<Facts>, DbError> {
    match read(app, connection).await {
        Err(DbError::Server { .. } | DbError::Unusable(_)) => {}
        outcome => return outcome.map(Some),
    }
    if migrations::pending(connection).await? > 0 {
        return Ok(None);
    }
    // The tables may have been created since the first attempt.
    read(app, connection).await.map(Some)
}

async fn read(app: &App, connection: &mut Connection) -> Result<Facts, DbError> {
    let gaps = findings::gaps(connection).await?.into_iter();
    Ok(Facts {
        paused: turn::peek(connection).await?.paused,
        last_push_at: monitoring::last_push(connection).await?,
        nodes: monitoring::nodes(connection).await?,
        drift: summarise(&drift::list(connection).await?),
        gaps: gaps.map(|(subscription, gap)| SubscriptionGap { subscription, gap }).collect(),
        imports: imports::unfinished(connection).await?,
        statistics: match app.config.statistics {
            Some(_) => Some(statistics::summary(connection).await?),
            None => None,
        },
    })
}

fn summarise(entries: &[drift::Drift]) -> Drift {
    let newest = entries.iter().max_by_key(|entry| entry.first_seen);
    Drift {
        entries: entries.len() as u64,
        sightings: entries.iter().map(|entry| entry.count).sum(),
        newest: newest.map(|entry| match (&*entry.table, &*entry.name) {
            ("", _) => entry.kind.clone(),
            (table, "") => table.to_owned(),
            (table, name) => format!("{table}.{name}"),
        }),
        newest_at: newest.and_then(|entry| entry.first_seen),
    }
}
