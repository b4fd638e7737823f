//! The sqlx connection for either engine.

use std::sync::Arc;

use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Column, Either, Row as _, SqliteConnection};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::keep_alive::KeptAlive;
use super::wal::Wal;
use crate::db::Row;

pub enum Link {
    MySql(KeptAlive),
    Sqlite(SqliteConnection, Arc<Mutex<Wal>>),
}

/// The result of one or more statements.
#[derive(Debug, Default)]
pub struct Reply {
    /// The names of the first row's columns.
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
    /// Rows matched, over all statements.
    pub affected: u64,
}

impl Link {
    /// Sends each request after the previous one has succeeded.
    pub(super) async fn run(
        &mut self,
        requests: &[&str],
        max_rows: usize,
    ) -> Result<Reply, sqlx::Error> {
        let mut reply = Reply::default();
        macro_rules! collect_reply {
            ($sql:expr, $link:expr, $convert:path) => {{
                let mut steps = sqlx::raw_sql(AssertSqlSafe($sql)).fetch_many($link);
                while let Some(step) = steps.try_next().await? {
                    match step {
                        Either::Left(done) => reply.affected += done.rows_affected(),
                        Either::Right(_) if reply.rows.len() >= max_rows => {}
                        Either::Right(row) => {
                            if reply.rows.is_empty() {
                                let columns = row.columns().iter();
                                reply.columns = columns.map(|it| it.name().to_owned()).collect();
                            }
                            reply.rows.push($convert(&row)?);
                        }
                    }
                }
            }};
        }
        for &sql in requests {
            match self {
                Self::MySql(link) => {
                    let mut shared = link.lock().await?;
                    let collected = async {
                        collect_reply!(sql, &mut shared.link, Row::from_mysql);
                        Ok::<_, sqlx::Error>(())
                    };
                    let collected = collected.await;
                    shared.idle_since = Some(Instant::now());
                    collected?;
                }
                Self::Sqlite(link, _) => collect_reply!(sql, link, Row::from_sqlite),
            }
        }
        Ok(reply)
    }
}
