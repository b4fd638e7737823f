//! Reads the database's part of the status. Callers share one connection and take turns.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::connection::{IdleConnection, with_timeout};
use super::failure_log::FailureLog;
use super::last_pause::LastPause;
use super::model::{Database, Drift, SubscriptionGap};
use super::rollup::Rollup;
use super::sql::{self, QueueCounts};
use crate::app::App;
use crate::db::nodes::{self, KnownNode};
use crate::db::{Connection, DbError, losses, migrations, saved_xml, writer_lock};
use crate::health::Part;
use crate::ingest::import::sql::UnfinishedImport;
use crate::ingest::{drift, import, subscriptions};
use crate::spool::clock::is_ahead;
use crate::util::cache::{Cached, Limits};
use crate::{backup, purge, statistics};

/// Callers within this time share one read. It is too short for anyone to see a stale pause.
const FRESH_FOR: Duration = Duration::from_millis(250);

pub struct DatabaseCache {
    idle: IdleConnection,
    read_at: Option<Instant>,
    failures: FailureLog,
    pub(super) database: Database,
    /// `None` while the database cannot be read.
    pub(super) facts: Option<Facts>,
    /// Unlike `facts`, it is known while an upgrade's migrations are pending.
    pub(super) pause: Option<LastPause>,
    pub(super) queue: Cached<QueueCounts>,
    /// When the latest match that is still in progress started.
    pub(super) live_since: Cached<Option<Timestamp>>,
    /// The names of this node's files that are set aside. Not read in the daemon, which knows them.
    pub(super) set_aside: Arc<HashSet<String>>,
    pub(super) backup: Cached<Option<Result<Option<backup::Summary>, DbError>>>,
}

pub(super) struct Facts {
    pub last_push_at: Option<Timestamp>,
    pub nodes: Vec<KnownNode>,
    pub drift: Drift,
    pub losses: Vec<losses::Loss>,
    pub gaps: Vec<SubscriptionGap>,
    pub imports: Vec<UnfinishedImport>,
    pub purges: Vec<purge::Summary>,
    pub statistics: Option<statistics::sql::Summary>,
}

impl DatabaseCache {
    pub fn new(limits: Limits) -> Self {
        Self {
            idle: IdleConnection::default(),
            read_at: None,
            failures: FailureLog::default(),
            database: Database::default(),
            facts: None,
            pause: None,
            queue: Cached::new(limits),
            live_since: Cached::new(limits),
            set_aside: Arc::default(),
            backup: Cached::new(limits),
        }
    }

    /// Also adds the other nodes' minutes to `rollup`. If `set_aside_on` names a node, reads which
    /// files that node has set aside.
    pub async fn refresh(&mut self, app: &App, rollup: &Rollup, set_aside_on: Option<&str>) {
        if self.read_at.is_some_and(|read_at| read_at.elapsed() < FRESH_FOR) {
            return;
        }
        if app.health.problem(Part::Loading).is_some_and(|problem| problem.reconnecting) {
            // An old connection can go on working while the server refuses new ones.
            self.idle = IdleConnection::default();
        }
        let mut database = Database { url: app.database.to_string(), ..Database::default() };
        let mut pause = None;
        let outcome = read_facts(app, &mut self.idle, &mut database, &mut pause).await;
        self.pause = pause.filter(|_| outcome.is_ok());
        database.reachable &=
            !matches!(outcome, Err(DbError::Unreachable(_) | DbError::Timeout(_)));
        database.error = outcome.as_ref().err().map(DbError::to_string);
        (self.database, self.facts) = (database, None);
        if let Ok(Some((mut connection, facts))) = outcome {
            self.facts = Some(facts);
            let slow_parts = self.read_slow_parts(app, &mut connection, rollup, set_aside_on).await;
            if self.failures.check(slow_parts, "part of the status is out of date").is_some() {
                self.idle.keep(connection);
            }
        }
        self.read_at = Some(Instant::now());
    }

    /// These reads can be slow on a healthy server, so a failure here is not an outage.
    async fn read_slow_parts(
        &mut self,
        app: &App,
        connection: &mut Connection,
        rollup: &Rollup,
        set_aside_on: Option<&str>,
    ) -> Result<(), DbError> {
        with_timeout(rollup.read_others(connection)).await?;
        if self.queue.is_stale() {
            let started = Instant::now();
            let counts = with_timeout(QueueCounts::read(connection)).await;
            self.queue.refreshed(started);
            self.queue.value = counts?;
        }
        if let Some(node) = set_aside_on {
            let rows =
                with_timeout(saved_xml::of_node(connection, &saved_xml::aside_of(node))).await?;
            self.set_aside = Arc::new(rows.into_iter().map(|row| row.file_name).collect());
        }
        if self.backup.is_stale() {
            let started = Instant::now();
            self.backup.value = Some(with_timeout(backup::summary(connection, &app.config)).await);
            self.backup.refreshed(started);
        }
        if self.live_since.is_stale() {
            let started = Instant::now();
            let live = with_timeout(sql::live_since(connection, &app.config.feed.time_zone)).await;
            self.live_since.refreshed(started);
            self.live_since.value = match live {
                // A kit's table may lack a column, and an account may not see the table.
                Err(DbError::Server { .. }) => None,
                live => live?,
            };
        }
        Ok(())
    }
}

/// `None` if our tables are not there yet.
async fn read_facts(
    app: &App,
    idle: &mut IdleConnection,
    database: &mut Database,
    pause: &mut Option<LastPause>,
) -> Result<Option<(Connection, Facts)>, DbError> {
    // Connecting would create the file, perhaps as a user other than the daemon's.
    if app.database.sqlite_file().is_some_and(|file| matches!(file.try_exists(), Ok(false))) {
        database.reachable = true;
        return Ok(None);
    }
    let mut connection = with_timeout(idle.take(&app.database)).await?;
    (database.reachable, database.version) = (true, Some(connection.version().to_owned()));
    let facts = with_timeout(read_if_set_up(app, &mut connection, pause)).await?;
    database.set_up = facts.is_some();
    Ok(facts.map(|facts| (connection, facts)))
}

async fn read_if_set_up(
    app: &App,
    connection: &mut Connection,
    pause: &mut Option<LastPause>,
) -> Result<Option<Facts>, DbError> {
    match read(app, connection, pause).await {
        Err(DbError::Server { .. } | DbError::Unusable(_)) => {}
        outcome => return outcome.map(Some),
    }
    if migrations::pending(connection).await? > 0 {
        return Ok(None);
    }
    // The tables may have been created since the first attempt.
    read(app, connection, pause).await.map(Some)
}

async fn read(
    app: &App,
    connection: &mut Connection,
    pause: &mut Option<LastPause>,
) -> Result<Facts, DbError> {
    let asked_at = Timestamp::now();
    *pause = Some(LastPause { paused: writer_lock::peek(connection).await?.paused, at: asked_at });
    let gaps = subscriptions::gaps(connection).await?.into_iter();
    Ok(Facts {
        last_push_at: sql::last_push(connection).await?,
        nodes: nodes::all(connection).await?,
        drift: summarise(&drift::list(connection).await?),
        losses: losses::active(connection).await?,
        gaps: gaps.map(|(subscription, gap)| SubscriptionGap { subscription, gap }).collect(),
        imports: import::sql::unfinished(connection).await?,
        purges: purge::summaries(connection, &app.config).await?,
        statistics: match app.config.statistics {
            Some(_) => Some(statistics::sql::summary(connection).await?),
            None => None,
        },
    })
}

fn summarise(entries: &[drift::Drift]) -> Drift {
    let newest =
        entries.iter().max_by_key(|it| (!it.first_seen.is_some_and(is_ahead), it.first_seen));
    Drift {
        entries: entries.len() as u64,
        sightings: entries.iter().map(|entry| entry.count).sum(),
        newest: newest.map(drift::Drift::label),
        newest_kind: newest.map(|entry| entry.kind.clone()),
        newest_at: newest.and_then(|entry| entry.first_seen),
    }
}
