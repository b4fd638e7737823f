//! Reads the database's part of the status. Callers share one connection and take turns.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::failure_log::FailureLog;
use super::last_pause::LastPause;
use super::model::{Database, Drift};
use super::rollup::Rollup;
use super::sql::{self, QueueCounts};
use super::timeout::with_timeout;
use crate::app::App;
use crate::db::nodes::{self, KnownNode};
use crate::db::{
    Connection, DbError, SharedConnection, losses, migrations, saved_xml, writer_lock,
};
use crate::health::Part;
use crate::ingest::import::sql::UnfinishedImport;
use crate::ingest::subscriptions::{Gap, gaps};
use crate::ingest::{drift, import};
use crate::spool::clock::is_ahead;
use crate::util::cache::{Cached, Limits};
use crate::{backup, purge, statistics};

/// Callers within this time share one read. Only the pause is read for each of them.
const FRESH_FOR: Duration = Duration::from_millis(250);

pub struct DatabaseCache {
    connection: SharedConnection,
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
    pub gaps: Vec<Gap>,
    pub imports: Vec<UnfinishedImport>,
    pub purges: Vec<purge::Summary>,
    pub statistics: Option<statistics::sql::Summary>,
}

impl DatabaseCache {
    pub fn new(app: &App, limits: Limits) -> Self {
        Self {
            connection: SharedConnection::new(&app.database),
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
        let is_reconnecting = app.health.problem(Part::Loading).is_some_and(|it| it.reconnecting);
        if is_reconnecting || !self.database.set_up {
            // An old connection can go on working while the server refuses new ones.
            self.connection = SharedConnection::new(&app.database);
        }
        let mut database = Database { url: app.database.to_string(), ..Database::default() };
        let outcome = read_facts(app, &self.connection, &mut database).await;
        database.reachable &=
            !matches!(outcome, Err(DbError::Unreachable(_) | DbError::Timeout(_)));
        database.error = outcome.as_ref().err().map(DbError::to_string);
        (self.pause, self.facts) = outcome.unwrap_or_default();
        self.database = Database { set_up: self.facts.is_some(), ..database };
        if self.database.set_up {
            let slow_parts = self.read_slow_parts(app, rollup, set_aside_on).await;
            self.failures.check(slow_parts, "part of the status is out of date");
        }
        self.read_at = Some(Instant::now());
    }

    /// Any process on any node may have paused or resumed the feed just before `asked_at`.
    pub async fn refresh_pause(&mut self, asked_at: Timestamp) {
        if self.pause.is_some_and(|pause| pause.at <= asked_at) {
            let pause = with_timeout(self.connection.run(async |it| read_pause(it).await)).await;
            self.pause = pause.inspect_err(|it| tracing::debug!("the pause is unknown: {it}")).ok();
        }
    }

    /// These reads can be slow on a healthy server, so a failure here is not an outage.
    async fn read_slow_parts(
        &mut self,
        app: &App,
        rollup: &Rollup,
        set_aside_on: Option<&str>,
    ) -> Result<(), DbError> {
        let Self { connection, queue, backup, live_since, .. } = self;
        with_timeout(connection.run(async |it| rollup.read_others(it).await)).await?;
        queue.refresh(with_timeout(connection.run(async |it| QueueCounts::read(it).await))).await?;
        if let Some(node) = set_aside_on.map(saved_xml::aside_of) {
            let rows = connection.run(async |it| saved_xml::of_node(it, &node).await);
            let rows = with_timeout(rows).await?;
            self.set_aside = Arc::new(rows.into_iter().map(|row| row.file_name).collect());
        }
        let summary = connection.run(async |it| backup::summary(it, &app.config).await);
        backup.refresh(async { Ok::<_, DbError>(Some(with_timeout(summary).await)) }).await?;
        let live = connection.run(async |it| sql::live_since(it, &app.config.feed.time_zone).await);
        live_since.refresh(with_timeout(live)).await
    }
}

/// There are no facts if our tables are not there yet.
async fn read_facts(
    app: &App,
    connection: &SharedConnection,
    database: &mut Database,
) -> Result<(Option<LastPause>, Option<Facts>), DbError> {
    // Connecting would create the file, perhaps as a user other than the daemon's.
    if app.database.sqlite_file().is_some_and(|file| matches!(file.try_exists(), Ok(false))) {
        database.reachable = true;
        return Ok((None, None));
    }
    let ping =
        async |it: &mut Connection| it.execute("SELECT 1").await.map(|_| it.version().into());
    database.version = Some(with_timeout(connection.run(ping)).await?);
    database.reachable = true;
    with_timeout(connection.run(async |it| {
        Ok(match read_if_set_up(app, it).await? {
            None => (read_pause(it).await.ok(), None),
            facts => (Some(read_pause(it).await?), facts),
        })
    }))
    .await
}

async fn read_pause(connection: &mut Connection) -> Result<LastPause, DbError> {
    let asked_at = Timestamp::now();
    Ok(LastPause { paused: writer_lock::peek(connection).await?.paused, at: asked_at })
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
    Ok(Facts {
        last_push_at: sql::last_push(connection).await?,
        nodes: nodes::all(connection).await?,
        drift: summarise(&drift::list(connection).await?),
        losses: losses::active(connection).await?,
        gaps: gaps::list(connection, &app.config.feed.time_zone).await?,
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
