//! Reads pages of the log from the database.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::chunk::Header;
use super::sql::{self, Bounds, HEADERS_PER_READ};
use super::{After, Cursor, Entry, Filter, Missed, ReadError, Reason, chunk, settings};
use crate::catalog::Catalog;
use crate::db::{Connection, Database, DbError, SharedConnection, live_schema, migrations};

/// A page stops fetching bodies after this much, so that readers take turns often.
const BYTES_PER_READ: usize = 256 << 10;
/// How far a cluster's member may lag behind the one that gave out a cursor.
const REPLICATION_LAG: Duration = Duration::from_secs(2);
const LAG_POLL: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub entries: usize,
    /// The entry that reaches this size is the last.
    pub bytes: usize,
}

#[derive(Debug, Default)]
pub struct Page {
    pub entries: Vec<Arc<Entry>>,
    /// How far the log was scanned.
    pub next: Cursor,
    pub(super) floor: i64,
    pub(super) head: Cursor,
    bytes: usize,
}

pub struct Log(SharedConnection);

impl Page {
    pub(super) fn empty(next: Cursor, floor: i64, head: Cursor) -> Self {
        Self { next, floor, head, ..Self::default() }
    }

    /// Whether the log goes on after `next`.
    pub fn has_more(&self) -> bool {
        self.next.seq < self.head.seq
    }

    pub(super) fn is_full(&self, limits: Limits) -> bool {
        self.entries.len() >= limits.entries || self.bytes >= limits.bytes
    }

    /// Moves `next` past `entry`, and takes it if it passes the filter.
    pub(super) fn scan(&mut self, entry: &Arc<Entry>, filter: &Filter) {
        self.next = entry.cursor;
        if filter.admits(entry) {
            self.bytes += entry.weight();
            self.entries.push(Arc::clone(entry));
        }
    }
}

impl Log {
    pub fn new(database: &Database) -> Self {
        Self(SharedConnection::new(database))
    }

    /// Gives the tables their names in the catalog. Fails on a misspelt one, which would otherwise
    /// look like a quiet one.
    pub async fn resolve(&self, filter: Filter) -> Result<Filter, ReadError> {
        let tables: Vec<_> = filter.tables.iter().map(|name| settings::table_name(name)).collect();
        if tables.iter().any(|name| Catalog::built_in().find(name).is_none()) {
            let live = self.0.snapshot(async |it| live_schema::catalog(it).await).await?;
            if let Some(unknown) = tables.iter().find(|name| live.find(name).is_none()) {
                return Err(ReadError::UnknownTable(unknown.clone()));
            }
        }
        Ok(Filter { tables, ..filter })
    }

    /// A page may be empty although there is more.
    pub async fn page(
        &self,
        after: After,
        filter: &Filter,
        limits: Limits,
    ) -> Result<Page, ReadError> {
        let started = Instant::now();
        loop {
            let read = async |it: &mut Connection| match page(it, after, filter, limits).await {
                Err(ReadError::Database(error @ DbError::Server { .. })) => {
                    let lacks_tables = migrations::pending(it).await? > 0;
                    if lacks_tables { Ok(Err(ReadError::NotReady)) } else { Err(error) }
                }
                Err(ReadError::Database(error)) => Err(error),
                outcome => Ok(outcome),
            };
            match (self.0.snapshot(read).await?, after) {
                (Err(ReadError::Missed(missed)), After::Cursor(cursor))
                    if cursor.seq > missed.next.seq && started.elapsed() < REPLICATION_LAG =>
                {
                    tokio::time::sleep(LAG_POLL).await;
                }
                (outcome, _) => return outcome,
            }
        }
    }
}

/// The end of the log in the current snapshot. `None` while the log is off.
pub async fn head(connection: &mut Connection) -> Result<Option<Cursor>, DbError> {
    let Bounds { is_on, head, .. } = sql::bounds(connection, i64::MAX).await?;
    Ok(is_on.then_some(head))
}

/// Every entry that passes the filter, oldest first. Resets are passed over. Call it within a
/// snapshot, with a filter that few entries pass.
pub async fn all(connection: &mut Connection, filter: &Filter) -> Result<Vec<Entry>, DbError> {
    let (mut found, mut after) = (Vec::new(), 0);
    loop {
        let headers = sql::headers(connection, filter, (after, i64::MAX)).await?;
        let (wanted, Some(last)) = within_budget(&headers, filter) else { return Ok(found) };
        for (header, body) in wanted.iter().zip(sql::bodies(connection, &wanted).await?) {
            for entry in chunk::entries(header, &body, 0, filter).map_err(sql::damaged)? {
                found.push(entry.map_err(sql::damaged)?);
            }
        }
        after = last.end.seq;
    }
}

async fn page(
    connection: &mut Connection,
    after: After,
    filter: &Filter,
    limits: Limits,
) -> Result<Page, ReadError> {
    let cursor = match after {
        After::Cursor(cursor) => Some(cursor),
        After::Start => Some(sql::last_reset(connection).await?.unwrap_or_default()),
        After::Now => None,
        After::Then(moment) => {
            Some(match sql::last_older_than(connection, moment.elapsed()).await? {
                Some(cursor) => cursor,
                None => sql::last_reset(connection).await?.unwrap_or_default(),
            })
        }
    };
    let bounds = sql::bounds(connection, cursor.map_or(i64::MAX, |it| it.seq)).await?;
    let Bounds { is_on, floor, head, next_reset, .. } = bounds;
    if !is_on {
        return Err(ReadError::Off);
    }
    let mut page = Page::empty(cursor.unwrap_or(head), floor, head);
    if page.next == head {
        return Ok(page);
    }
    check(page.next, &bounds)?;
    if page.is_full(limits) {
        return Ok(page);
    }

    let range = (page.next.seq, next_reset.map_or(i64::MAX, |reset| reset.seq));
    let headers = sql::headers(connection, filter, range).await?;
    // The page moves past the entries that it does not take too.
    let everything = Filter::default();
    let (wanted, last) = within_budget(&headers, filter);
    for (header, body) in wanted.iter().zip(sql::bodies(connection, &wanted).await?) {
        for entry in chunk::entries(header, &body, range.0, &everything).map_err(sql::damaged)? {
            if page.is_full(limits) {
                return Ok(page);
            }
            page.scan(&Arc::new(entry.map_err(sql::damaged)?), filter);
        }
    }
    page.next = last.map_or(page.next, |header| header.end);
    let has_scanned_all =
        headers.len() < HEADERS_PER_READ && headers.last().is_none_or(|it| it.end == page.next);
    match next_reset {
        None if has_scanned_all => page.next = head,
        Some(gap_end) if has_scanned_all && page.entries.is_empty() => {
            return Err(Missed { reason: Reason::Bulk, next: head, gap_end }.into());
        }
        _ => {}
    }
    Ok(page)
}

/// Fails unless the log has this cursor. The default cursor is the start of an empty log.
fn check(cursor: Cursor, bounds: &Bounds) -> Result<(), Missed> {
    let (reason, gap_end) = match &bounds.containing {
        Some(row) if cursor == Cursor::default() && row.start() == 0 => return Ok(()),
        Some(row) if row.end.seq == cursor.seq || row.start() < cursor.seq => {
            if row.end.tag == cursor.tag {
                return Ok(());
            }
            (Reason::Restored, bounds.head)
        }
        Some(row) => (Reason::Purged, row.end),
        None => (Reason::Restored, bounds.head),
    };
    Err(Missed { reason, next: bounds.head, gap_end })
}

/// The first rows whose bodies are worth fetching, and the last row that was looked at.
fn within_budget<'a>(
    headers: &'a [Header],
    filter: &Filter,
) -> (Vec<&'a Header>, Option<&'a Header>) {
    let (mut wanted, mut last, mut bytes) = (Vec::new(), None, 0);
    for header in headers {
        if bytes >= BYTES_PER_READ {
            break;
        }
        if header.entries > 0 && header.may_pass(filter) {
            wanted.push(header);
            bytes += header.bytes;
        }
        last = Some(header);
    }
    (wanted, last)
}
