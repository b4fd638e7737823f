//! Runs requests for many clients with few reads. Each read is one snapshot.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::MatchError;
use super::pool::Pool;
use super::shared::SharedReads;
use super::sql::{self, Snapshot};
use crate::app::App;
use crate::changes::{self, Cursor, Missed, Reason};
use crate::config::Config;
use crate::db::{Connection, DbError};
use crate::util::text::digest;

/// Hundreds of times what a document takes, and several times a search of a million names.
const QUERY_TIMEOUT: Duration = Duration::from_secs(5);
/// How long to wait for a cursor that a client heard of from another node.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(2);

/// What a route asks for. Requests that print alike share their reads.
pub trait Request: Clone + Debug + Send + 'static {
    type Reply: Body + Send + Sync;

    /// Refuses wrong parameters and fills in defaults, before a connection is taken.
    fn checked(self, _: &Config) -> Result<Self, MatchError> {
        Ok(self)
    }

    fn priority(&self) -> Priority {
        Priority::Other
    }

    fn read(
        &self,
        snapshot: &mut Snapshot,
    ) -> impl Future<Output = Result<Self::Reply, MatchError>>;
}

/// Each has connections of its own, so that slow requests cannot hold up a score.
#[derive(Clone, Copy)]
pub enum Priority {
    /// One match.
    Document,
    /// The live matches, a day's, or a few that are named.
    Day,
    Other,
    Search,
}

/// By [`Priority`]. A search keeps a core of the server busy, so one runs at a time.
const CONNECTIONS: [usize; 4] = [2, 2, 2, 1];

pub trait Body {
    /// Its content type and its bytes.
    fn encode(&self) -> serde_json::Result<(&'static str, Vec<u8>)>;
}

impl<T: Serialize> Body for T {
    fn encode(&self) -> serde_json::Result<(&'static str, Vec<u8>)> {
        Ok(("application/json", serde_json::to_vec(self)?))
    }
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
    /// An error here is an answer too, such as that the match has not arrived.
    pub content: Result<T, MatchError>,
    pub content_type: &'static str,
    pub bytes: Arc<[u8]>,
    pub digest: String,
    /// `None` while the change log is off.
    pub cursor: Option<Cursor>,
}

/// A [`Reading`] of any type, and its cursor.
type Outcome = Result<(Arc<dyn Any + Send + Sync>, Option<Cursor>), DbError>;

pub struct Reader {
    app: App,
    pools: [Pool; CONNECTIONS.len()],
    shared: SharedReads<String, Outcome>,
}

impl<T> Reading<T> {
    pub fn content(&self) -> Result<&T, MatchError> {
        self.content.as_ref().map_err(Clone::clone)
    }
}

impl Reader {
    pub fn new(app: &App) -> Self {
        let pools = CONNECTIONS.map(|size| Pool::new(&app.database, size));
        Self { app: app.clone(), pools, shared: SharedReads::default() }
    }

    /// `language` is the id of a `language_type` to translate names into.
    pub async fn get<R: Request>(
        &self,
        request: R,
        language: Option<i64>,
        freshness: Freshness,
    ) -> Result<Arc<Reading<R::Reply>>, MatchError> {
        let request = request.checked(&self.app.config)?;
        let is_fresh = |cursor: Option<Cursor>| match freshness {
            Freshness::Recent => true,
            Freshness::Since(min) => cursor.is_some_and(|it| it.position() >= min.position()),
            Freshness::Current => false,
        };
        // A failure is shared too, so that a crowd does not hammer a server in trouble.
        let is_good_enough = |last: &Outcome| last.as_ref().map_or(true, |it| is_fresh(it.1));
        let asked = Instant::now();
        loop {
            let is_last_try = asked.elapsed() >= CATCH_UP_TIMEOUT;
            let key = format!("{} {request:?} {language:?}", std::any::type_name::<R>());
            let outcome = self.shared.get(key, is_good_enough, self.read(&request, language)).await;
            let (reading, cursor) = Outcome::clone(&outcome)?;
            match (freshness, cursor) {
                (Freshness::Since(_), Some(head)) if !is_fresh(Some(head)) => {
                    if is_last_try {
                        let missed = Missed { reason: Reason::Restored, next: head, gap_end: head };
                        return Err(MatchError::Missed(missed));
                    }
                }
                _ => return Ok(reading.downcast().expect("the key names the type")),
            }
        }
    }

    async fn read<R: Request>(&self, request: &R, language: Option<i64>) -> Outcome {
        let pool = &self.pools[request.priority() as usize];
        let (request, app) = (request.clone(), self.app.clone());
        let read = async move |connection: &mut Connection| -> Outcome {
            app.metrics.match_reads.inc();
            let cursor = match changes::head(connection).await {
                // `feedkeeper match` also reads a database that no daemon has set up.
                Err(error) if sql::is_missing_table(&error) => None,
                cursor => cursor?,
            };
            let snapshot = &mut Snapshot::new(connection, &app.config, language);
            let content = match request.read(snapshot).await {
                Err(MatchError::Database(error)) => return Err(error),
                content => content,
            };
            let encoded = content.as_ref().map_or(Ok(Default::default()), Body::encode);
            let (content_type, bytes) = encoded.map_err(|it| DbError::Unusable(it.to_string()))?;
            let (digest, bytes) = (digest(&bytes), bytes.into());
            let reading = Reading { content, content_type, bytes, digest, cursor };
            Ok((Arc::new(reading) as Arc<dyn Any + Send + Sync>, cursor))
        };
        pool.read(QUERY_TIMEOUT, read).await
    }
}
