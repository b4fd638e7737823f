//! The rows of `feedkeeper_change_log`, and their index by match.

use std::fmt::Display;
use std::time::Duration;

use super::chunk::{self, Chunk, Header};
use super::{Cursor, Filter};
use crate::db::dialect::list;
use crate::db::{Connection, DbError, Engine, Row};

pub(super) const LOG: &str = "feedkeeper_change_log";
/// How many rows one page looks at.
pub(super) const HEADERS_PER_READ: usize = 256;
const HEADER: &str = "seq, tag, entries, written_at, bytes, table_names";

/// What one snapshot says of the whole log, and of one place in it.
#[derive(Default)]
pub(super) struct Bounds {
    pub is_on: bool,
    /// The number before the oldest entry.
    pub floor: i64,
    pub head: Cursor,
    /// The first row that ends at the place or later.
    pub containing: Option<Header>,
    pub next_reset: Option<Cursor>,
}

fn header(row: Row) -> Result<Header, DbError> {
    let (seq, tag, entries, written_at, bytes, tables): (_, _, _, _, u64, _) = row.decode()?;
    Ok(Header { end: Cursor { seq, tag }, entries, written_at, bytes: bytes as usize, tables })
}

pub(super) fn damaged(error: impl Display) -> DbError {
    DbError::Unusable(format!(
        "a row of {LOG} is damaged: {error}. Delete it and all rows with a lower seq"
    ))
}

pub(super) async fn last_seq(connection: &mut Connection) -> Result<i64, DbError> {
    connection.one(&format!("SELECT COALESCE(MAX(seq), 0) FROM {LOG}")).await
}

/// The statements that store `chunk`, whose last entry gets the number `seq`.
pub(super) fn insert(engine: Engine, seq: i64, chunk: &Chunk) -> Result<String, DbError> {
    let mut sql = insert_row(engine, seq, chunk, chunk.body().map_err(damaged)?);
    if !chunk.matches.is_empty() {
        let rows = list(chunk.matches.iter().map(|id| format!("({id},{seq})")));
        let insert = engine.insert_ignore();
        sql += &format!("; {insert} INTO feedkeeper_change_matches (match_id, seq) VALUES {rows}");
    }
    Ok(sql)
}

/// A reset is a row without entries, and takes one number.
pub(super) async fn insert_reset(connection: &mut Connection) -> Result<(), DbError> {
    let seq = last_seq(connection).await? + 1;
    let sql = insert_row(connection.engine(), seq, &Chunk::default(), (0, String::new()));
    connection.execute(&sql).await.map(drop)
}

fn insert_row(engine: Engine, seq: i64, chunk: &Chunk, (bytes, body): (usize, String)) -> String {
    format!(
        "INSERT INTO {LOG} ({HEADER}, is_reset, match_ids, body) \
         VALUES ({seq},{},{},{},{bytes},{},{},'{}',{})",
        fastrand::i64(1..1 << 48),
        chunk.entries,
        engine.now(),
        engine.text(&list(chunk.tables())),
        u8::from(chunk.entries == 0),
        list(&chunk.matches),
        engine.text(&body),
    )
}

/// Call it within a snapshot.
pub(super) async fn bounds(connection: &mut Connection, seq: i64) -> Result<Bounds, DbError> {
    let first =
        |label: &str, rest: &str| format!("SELECT {HEADER}, '{label}' FROM {LOG} {rest} LIMIT 1;");
    let sql = [
        first("floor", "ORDER BY seq"),
        first("head", "ORDER BY seq DESC"),
        first("containing", &format!("WHERE seq >= {seq} ORDER BY seq")),
        first("reset", &format!("WHERE is_reset = 1 AND seq > {seq} ORDER BY seq")),
        "SELECT 0, 0, 0, 0, 0, '', 'on' FROM feedkeeper_change_settings WHERE node = ''".into(),
    ];
    let mut bounds = Bounds::default();
    for mut row in connection.query(&sql.concat()).await? {
        let label: String = row.get(6)?;
        row.0.pop();
        let header = header(row)?;
        match label.as_str() {
            "floor" => bounds.floor = header.start(),
            "head" => bounds.head = header.end,
            "containing" => bounds.containing = Some(header),
            "reset" => bounds.next_reset = Some(header.end),
            _ => bounds.is_on = true,
        }
    }
    Ok(bounds)
}

pub(super) async fn last_reset(connection: &mut Connection) -> Result<Option<Cursor>, DbError> {
    last_where(connection, "is_reset = 1").await
}

pub(super) async fn last_older_than(
    connection: &mut Connection,
    age: Duration,
) -> Result<Option<Cursor>, DbError> {
    let condition = format!("written_at < {} - {}", connection.engine().now(), age.as_millis());
    last_where(connection, &condition).await
}

async fn last_where(
    connection: &mut Connection,
    condition: &str,
) -> Result<Option<Cursor>, DbError> {
    let sql = format!("SELECT seq, tag FROM {LOG} WHERE {condition} ORDER BY seq DESC LIMIT 1");
    Ok(connection.first(&sql).await?.map(|(seq, tag)| Cursor { seq, tag }))
}

/// The first rows that end between two numbers and have one of the filter's matches.
pub(super) async fn headers(
    connection: &mut Connection,
    filter: &Filter,
    (after, before): (i64, i64),
) -> Result<Vec<Header>, DbError> {
    let within = format!("seq > {after} AND seq < {before} ORDER BY seq LIMIT {HEADERS_PER_READ}");
    let sql = match &filter.matches[..] {
        [] => format!("SELECT {HEADER} FROM {LOG} WHERE {within}"),
        matches => format!(
            "SELECT {HEADER} FROM (SELECT DISTINCT seq FROM feedkeeper_change_matches \
             WHERE match_id IN ({}) AND {within}) found JOIN {LOG} USING (seq) ORDER BY seq",
            list(matches)
        ),
    };
    connection.query(&sql).await?.into_iter().map(header).collect()
}

/// The bodies of these rows, oldest first.
pub(super) async fn bodies(
    connection: &mut Connection,
    headers: &[&Header],
) -> Result<Vec<String>, DbError> {
    if headers.is_empty() {
        return Ok(Vec::new());
    }
    let ends = list(headers.iter().map(|header| header.end.seq));
    let sql = format!("SELECT body FROM {LOG} WHERE seq IN ({ends}) ORDER BY seq");
    let stored = connection.all(&sql).await?.into_iter();
    stored.map(|body| chunk::inflated(body).map_err(damaged)).collect()
}
