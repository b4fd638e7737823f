//! Serves documents and lists to many clients with few reads.

use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Serialize;

use super::filter::Filter;
use super::model::{Match, Page};
use super::pool::Pool;
use super::shared::SharedReads;
use super::sql::{self, Detail, RecentChanges};
use crate::app::App;
use crate::changes::{self, Cursor, Missed, Reason};
use crate::db::{Connection, DbError};
use crate::util::text::digest;

/// Documents and lists each have this many, so that slow searches cannot hold up a score.
const CONNECTIONS: usize = 2;
/// Hundreds of times what a document takes, and several times a search of a million names.
const QUERY_TIMEOUT: Duration = Duration::from_secs(5);
/// How long to wait for a cursor that a client heard of from another node.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, thiserror::Error)]
pub enum MatchError {
    #[error(transparent)]
    Database(#[from] DbError),
    #[error("{0}")]
    Usage(String),
    #[error("there is no match {0}, or it is deleted. Check the id, which is that of an event")]
    NotFound(i64),
    /// The change log never reached the cursor that the client named.
    #[error(transparent)]
    Missed(Missed),
}

/// How old a reading may be.
#[derive(Clone, Copy)]
pub enum Freshness {
    /// Up to a second.
    Recent,
    /// Up to a second, and never older than this cursor.
    Since(Cursor),
    /// Read after the request came.
    Current,
}

/// What one snapshot held.
pub struct Reading<T> {
    /// `None` if the match, or the one that a list continues after, does not exist.
    pub content: Option<T>,
    pub json: Arc<[u8]>,
    pub digest: String,
    /// `None` while the change log is off.
    pub cursor: Option<Cursor>,
}

type Outcome<T> = Result<Arc<Reading<T>>, DbError>;

/// Reads of one kind, by their key.
struct Source<K, T> {
    pool: Pool,
    shared: SharedReads<K, Outcome<T>>,
}

pub struct Reader {
    app: App,
    documents: Source<(i64, Detail), Match>,
    lists: Source<Filter, Page>,
    changes: Source<i64, RecentChanges>,
}

impl Reader {
    pub fn new(app: &App) -> Self {
        Self {
            app: app.clone(),
            documents: Source::new(app, CONNECTIONS),
            lists: Source::new(app, CONNECTIONS),
            changes: Source::new(app, 1),
        }
    }

    pub async fn document(
        &self,
        id: i64,
        with_odds: bool,
        freshness: Freshness,
    ) -> Result<Arc<Reading<Match>>, MatchError> {
        let detail = if with_odds { Detail::FullWithOdds } else { Detail::Full };
        let read = async |connection: &mut Connection| {
            self.app.metrics.match_reads.inc();
            let zone = &self.app.config.feed.time_zone;
            Ok(sql::documents(connection, &[id], detail, zone).await?.pop())
        };
        self.documents.get((id, detail), freshness, read).await
    }

    pub async fn list(
        &self,
        filter: Filter,
        freshness: Freshness,
    ) -> Result<Arc<Reading<Page>>, MatchError> {
        let zone = &self.app.config.feed.time_zone;
        let now = zone.to_datetime(Timestamp::now());
        let filter = filter.checked(now.date())?;
        let size = filter.page_size();
        let read = async |connection: &mut Connection| {
            self.app.metrics.match_reads.inc();
            let Some(found) = sql::page(connection, &filter, size + 1, now).await? else {
                return Ok(None);
            };
            let ids = Vec::from_iter(found.iter().take(size).map(|listed| listed.id));
            Ok(Some(Page {
                matches: sql::documents(connection, &ids, Detail::Summary, zone).await?,
                next: ids.last().copied().filter(|_| found.len() > size),
            }))
        };
        let reading = self.lists.get(filter.clone(), freshness, read).await?;
        if reading.content.is_none() {
            let problem = "`after` is not the id of a match. Pass the `next` of the page before";
            return Err(MatchError::Usage(problem.into()));
        }
        Ok(reading)
    }

    pub async fn changes(&self, id: i64) -> Result<Arc<Reading<RecentChanges>>, MatchError> {
        let read = async |it: &mut Connection| sql::recent_changes(it, id).await.map(Some);
        self.changes.get(id, Freshness::Current, read).await
    }
}

impl<K: Clone + Eq + Hash, T: Serialize> Source<K, T> {
    fn new(app: &App, connections: usize) -> Self {
        Self { pool: Pool::new(&app.database, connections), shared: SharedReads::default() }
    }

    async fn get(
        &self,
        key: K,
        freshness: Freshness,
        work: impl AsyncFn(&mut Connection) -> Result<Option<T>, DbError>,
    ) -> Result<Arc<Reading<T>>, MatchError> {
        let is_fresh = |cursor: Option<Cursor>| match freshness {
            Freshness::Recent => true,
            Freshness::Since(min) => cursor.is_some_and(|it| it.position() >= min.position()),
            Freshness::Current => false,
        };
        // A failure is shared too, so that a crowd does not hammer a server in trouble.
        let is_good_enough =
            |last: &Outcome<T>| last.as_ref().map_or(true, |it| is_fresh(it.cursor));
        let asked = Instant::now();
        loop {
            let is_last_try = asked.elapsed() >= CATCH_UP_TIMEOUT;
            let outcome = self.shared.get(key.clone(), is_good_enough, self.read(&work)).await;
            let reading = Outcome::clone(&outcome)?;
            match (freshness, reading.cursor) {
                (Freshness::Since(_), Some(head)) if !is_fresh(Some(head)) => {
                    if is_last_try {
                        let missed = Missed { reason: Reason::Restored, next: head, gap_end: head };
                        return Err(MatchError::Missed(missed));
                    }
                }
                _ => return Ok(reading),
            }
        }
    }

    async fn read(
        &self,
        work: impl AsyncFn(&mut Connection) -> Result<Option<T>, DbError>,
    ) -> Outcome<T> {
        let with_cursor = async |connection: &mut Connection| {
            let cursor = match changes::head(connection).await {
                // `feedkeeper match` also reads a database that no daemon has set up.
                Err(error) if sql::is_missing_table(&error) => None,
                cursor => cursor?,
            };
            Ok((cursor, work(connection).await?))
        };
        let (cursor, content) = self.pool.read(QUERY_TIMEOUT, with_cursor).await?;
        let json = serde_json::to_vec(&content).map_err(|it| DbError::Unusable(it.to_string()))?;
        Ok(Arc::new(Reading { content, digest: digest(&json), json: json.into(), cursor }))
    }
}
