//! Runs a report's query, read-only and within a time limit.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use jiff::ZonedDateTime;

use crate::catalog::Value;
use crate::db::script::{self, ScriptError};
use crate::db::{Connection, DbError, Engine, Reply, Row, Syntax, live_schema};

/// Readers want dozens of rows. The limit only keeps a wrong query from filling the memory.
const MAX_ROWS: usize = 10_000;
/// How long to wait for the server's own timeout error, after its limit has passed.
const TIMEOUT_GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error(transparent)]
    Script(#[from] ScriptError),
    #[error("its query failed: {}. Correct the query; it is tried again by itself", .0.server_message())]
    Failed(#[from] DbError),
    #[error("its query was stopped after {}. Make it faster, or raise the report's timeout", humantime::format_duration(*.0))]
    TooSlow(Duration),
    #[error("its query gives more than {MAX_ROWS} rows. Add a LIMIT")]
    TooManyRows,
    #[error("its query gives two columns the name {0:?}. Name them apart with AS")]
    RepeatedColumn(String),
}

#[derive(Debug, Default)]
pub struct QueryResult {
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
}

/// The file's one SELECT, with each `{{now}}` and `{{now - 60m}}` replaced by that time.
pub fn read_query(path: &Path, engine: Engine, now: &ZonedDateTime) -> Result<String, ScriptError> {
    let unsuitable = |line, problem: &str| ScriptError::Unsuitable {
        path: path.to_owned(),
        line,
        problem: problem.to_owned(),
    };
    let statements = script::read(path, Syntax::default_for(engine))?;
    let query = match &statements[..] {
        [query] if ["SELECT", "WITH"].contains(&query.first_word()) => query,
        other => {
            let line = other.last().map_or(1, |statement| statement.line);
            return Err(unsuitable(
                line,
                "a report is one read-only query. Leave a single SELECT in the file",
            ));
        }
    };
    substitute_times(&query.sql, now).ok_or_else(|| {
        unsuitable(query.line, "a time is not valid. Write {{now}} or {{now - 60m}}")
    })
}

fn substitute_times(sql: &str, now: &ZonedDateTime) -> Option<String> {
    let mut parts = sql.split("{{now");
    let mut sql = parts.next()?.to_owned();
    for part in parts {
        let (offset, rest) = part.split_once("}}")?;
        let length = |text: &str| humantime::parse_duration(text.trim()).ok();
        let time = match offset.trim().split_at_checked(1) {
            None if offset.trim().is_empty() => now.clone(),
            Some(("-", text)) => now.checked_sub(length(text)?).ok()?,
            Some(("+", text)) => now.checked_add(length(text)?).ok()?,
            _ => return None,
        };
        sql += &format!("'{}'{rest}", time.strftime("%Y-%m-%d %H:%M:%S"));
    }
    Some(sql)
}

/// Whether a daemon has finished creating the tables.
pub async fn tables_are_ready(connection: &mut Connection) -> Result<bool, DbError> {
    Ok(live_schema::table_exists(connection, "feedkeeper_nodes").await?
        && !connection.query("SELECT 1 FROM feedkeeper_nodes LIMIT 1").await?.is_empty())
}

/// Consumes the connection, because it is left read-only and with the server's own `sql_mode`.
pub async fn run_query(
    mut connection: Connection,
    sql: &str,
    limit: Duration,
) -> Result<QueryResult, QueryError> {
    let read_only =
        connection.engine().either("SET SESSION TRANSACTION READ ONLY", "PRAGMA query_only = 1");
    connection.execute(read_only).await?;
    connection.use_server_sql_mode().await?;
    let started = Instant::now();
    connection.limit_statements(Some(limit)).await?;
    let reply = connection.call(sql, limit.saturating_add(TIMEOUT_GRACE), MAX_ROWS + 1).await;
    // The elapsed time decides, because MySQL can answer an interrupted query as if it had
    // finished.
    if started.elapsed() >= limit {
        return Err(QueryError::TooSlow(limit));
    }
    let (Reply { columns, mut rows, .. }, mut names) = (reply?, HashSet::new());
    if let Some(repeated) = columns.iter().find(|name| !names.insert(*name)) {
        return Err(QueryError::RepeatedColumn(repeated.clone()));
    }
    if rows.len() > MAX_ROWS {
        return Err(QueryError::TooManyRows);
    }
    rows.iter_mut().flat_map(|row| &mut row.0).for_each(make_whole_number_an_integer);
    Ok(QueryResult { columns, rows })
}

/// The engines disagree on the types of `SUM()` and `ROUND()`, but a report must not.
fn make_whole_number_an_integer(value: &mut Value) {
    if let Value::Decimal(number) = *value
        && number.fract() == 0.0
        && number.abs() < i64::MAX as f64
    {
        *value = Value::Integer(number as i64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_filled_in_by_the_feeds_own_clock() {
        let just_after_the_clocks_moved = "2026-03-29T03:10[Europe/Copenhagen]".parse().unwrap();
        let fill = |sql| substitute_times(sql, &just_after_the_clocks_moved);
        assert_eq!(
            fill("{{now}}, {{now - 60m}}, {{now+1d}}").unwrap(),
            "'2026-03-29 03:10:00', '2026-03-29 01:10:00', '2026-03-30 03:10:00'"
        );
        assert_eq!(["{{now - soon}}", "{{now", "{{nowå}}"].map(fill), [None, None, None]);
    }
}
