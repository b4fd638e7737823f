//! One connection, owned by one task.
//!
//! - Every call has a deadline, because sqlx has no read timeout.
//! - A call that was cut off or cancelled leaves the protocol in an unknown state, so all later
//!   calls fail and the owner connects anew. The server then rolls the transaction back.
//! - The server drops a connection that is idle for as long as our deadline, so a frozen process
//!   cannot hold the turn. An owner that wants to keep one must use it more often than that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Column, Either, MySqlConnection, Row as _, SqliteConnection};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;

use super::{DbError, Engine, Row};

/// SQLite's default limit on one statement.
const SQLITE_MAX_STATEMENT: usize = 1_000_000_000;
/// A fraction of a millisecond of SQLite's work.
const SQLITE_STEPS_PER_CHECK: i32 = 10_000;
/// DDL gives up at once when its table is in use, and tries again this often, about a second apart.
const DDL_ATTEMPTS: u32 = 20;

pub(super) enum Link {
    MySql(MySqlConnection),
    Sqlite(SqliteConnection, Arc<Mutex<()>>),
}

pub struct Connection {
    link: Link,
    timeout: Duration,
    broken: bool,
    in_transaction: bool,
    sqlite_writer: Option<OwnedMutexGuard<()>>,
    version: String,
    max_statement: usize,
    id: u64,
}

/// What one or more statements gave back.
#[derive(Debug, Default)]
pub struct Reply {
    /// The names of the first row's columns.
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
    /// Rows matched, over all statements.
    pub affected: u64,
}

impl Connection {
    pub(super) async fn start(link: Link, timeout: Duration) -> Result<Self, DbError> {
        let mut connection = Self {
            link,
            timeout,
            broken: false,
            in_transaction: false,
            sqlite_writer: None,
            version: String::new(),
            max_statement: SQLITE_MAX_STATEMENT,
            id: 0,
        };
        let (silence, wait) = (timeout.as_secs(), connection.lock_wait().as_secs());
        let setup = connection.engine().either(
            format!(
                "SET SESSION autocommit = 1, wait_timeout = {silence}, net_read_timeout = {silence}, \
                 net_write_timeout = {silence}, innodb_lock_wait_timeout = {wait}, \
                 lock_wait_timeout = {wait}; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; \
                 SELECT VERSION(), @@max_allowed_packet, CONNECTION_ID()"
            ),
            format!("SELECT sqlite_version(), {SQLITE_MAX_STATEMENT}, 0"),
        );
        let facts = connection.query_row(&setup).await?;
        connection.version = facts.text(0).to_owned();
        connection.max_statement = facts.count(1).try_into().unwrap_or(usize::MAX);
        connection.id = facts.count(2);
        Ok(connection)
    }

    pub fn engine(&self) -> Engine {
        match self.link {
            Link::MySql(_) => Engine::MySql,
            Link::Sqlite(..) => Engine::Sqlite,
        }
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn is_mariadb(&self) -> bool {
        self.version.contains("MariaDB")
    }

    /// The largest statement, in bytes, that the server accepts.
    pub(super) fn max_statement(&self) -> usize {
        self.max_statement
    }

    /// The server's number for this connection, as KILL takes it.
    pub(super) fn id(&self) -> u64 {
        self.id
    }

    /// Well inside the deadline, so that waiting for a lock is never taken for a silent server.
    fn lock_wait(&self) -> Duration {
        (self.timeout / 6).max(Duration::from_secs(1))
    }

    pub(super) fn text(&self, text: &str) -> String {
        self.engine().text(text)
    }

    pub(super) async fn execute(&mut self, sql: &str) -> Result<u64, DbError> {
        Ok(self.call(sql, self.timeout, usize::MAX).await?.affected)
    }

    pub(super) async fn query(&mut self, sql: &str) -> Result<Vec<Row>, DbError> {
        Ok(self.call(sql, self.timeout, usize::MAX).await?.rows)
    }

    /// The first row, or a row of NULLs.
    pub(super) async fn query_row(&mut self, sql: &str) -> Result<Row, DbError> {
        Ok(self.query(sql).await?.into_iter().next().unwrap_or_default())
    }

    /// Runs one DDL statement for as long as it takes. Reads of a table queue behind DDL that
    /// waits for it, so it waits as briefly as the server allows and tries again instead.
    pub(super) async fn execute_ddl(&mut self, sql: &str) -> Result<(), DbError> {
        if self.engine() == Engine::Sqlite {
            return self.call(sql, Duration::MAX, 0).await.map(drop);
        }
        let shortest = if self.is_mariadb() { 0 } else { 1 };
        self.execute(&format!("SET SESSION lock_wait_timeout = {shortest}")).await?;
        let mut outcome = self.call(sql, Duration::MAX, 0).await;
        for _ in 1..DDL_ATTEMPTS {
            if !outcome.as_ref().is_err_and(DbError::is_contended) {
                break;
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(200..1500))).await;
            outcome = self.call(sql, Duration::MAX, 0).await;
        }
        let usual = format!("SET SESSION lock_wait_timeout = {}", self.lock_wait().as_secs());
        let restored = self.execute(&usual).await;
        outcome.and(restored).map(drop)
    }

    /// Starts a transaction and runs `sql` in it, in one round trip.
    pub(super) async fn begin_with(&mut self, sql: &str) -> Result<Vec<Row>, DbError> {
        let Link::Sqlite(_, writers) = &self.link else {
            self.in_transaction = true;
            return self.query(&format!("START TRANSACTION; {sql}")).await;
        };
        let writer = tokio::time::timeout(self.lock_wait(), Arc::clone(writers).lock_owned()).await;
        let writer = writer.map_err(|_| DbError::Contended("database is locked".into()))?;
        self.execute("BEGIN IMMEDIATE").await?;
        (self.in_transaction, self.sqlite_writer) = (true, Some(writer));
        self.query(sql).await
    }

    /// Runs `sql` as a transaction of its own.
    pub(super) async fn transact(&mut self, sql: &str) -> Result<Vec<Row>, DbError> {
        if self.engine() == Engine::MySql {
            self.in_transaction = true;
            let rows = self.query(&format!("START TRANSACTION; {sql}; COMMIT")).await;
            self.in_transaction = rows.is_err();
            return self.or_roll_back(rows).await;
        }
        let rows = self.begin_with(sql).await;
        let rows = self.or_roll_back(rows).await?;
        self.commit().await?;
        Ok(rows)
    }

    pub async fn commit(&mut self) -> Result<(), DbError> {
        self.commit_after("").await
    }

    /// Runs `statements`, each ending in a semicolon, and commits, in one round trip.
    pub(super) async fn commit_after(&mut self, statements: &str) -> Result<(), DbError> {
        let committed = self.execute(&format!("{statements}COMMIT")).await;
        self.or_roll_back(committed).await?;
        (self.in_transaction, self.sqlite_writer) = (false, None);
        Ok(())
    }

    /// Ends the transaction, if one is open. If that fails the connection is spent, which does too.
    pub async fn roll_back(&mut self) {
        if self.in_transaction {
            // SQLite may have rolled back by itself, and then complains.
            let outcome = self.execute("ROLLBACK").await;
            self.broken |= outcome.is_err() && self.engine() == Engine::MySql;
        }
        (self.in_transaction, self.sqlite_writer) = (false, None);
    }

    pub async fn or_roll_back<T, E>(&mut self, outcome: Result<T, E>) -> Result<T, E> {
        if outcome.is_err() {
            self.roll_back().await;
        }
        outcome
    }

    /// Keeps this connection from being dropped as idle. If that fails, its next use says so.
    pub async fn keep_alive_during<T>(&mut self, work: impl Future<Output = T>) -> T {
        let done = CancellationToken::new();
        let pings = async {
            while done.run_until_cancelled(tokio::time::sleep(self.timeout / 3)).await.is_some() {
                let _ = self.execute("SELECT 1").await;
            }
        };
        let work = async {
            let _ends_the_pings = done.drop_guard_ref();
            work.await
        };
        tokio::join!(work, pings).0
    }

    /// Has the engine itself abandon a statement after `limit`, even if we are gone by then.
    /// MySQL can do so for SELECT alone.
    pub(super) async fn limit_statements(
        &mut self,
        limit: Option<Duration>,
    ) -> Result<(), DbError> {
        if let Link::Sqlite(link, _) = &mut self.link {
            let started = Instant::now();
            let goes_on = move || limit.is_none_or(|limit| started.elapsed() < limit);
            link.lock_handle().await?.set_progress_handler(SQLITE_STEPS_PER_CHECK, goes_on);
            return Ok(());
        }
        let limit = limit.unwrap_or_default();
        let setting = if self.is_mariadb() {
            format!("max_statement_time = {:.3}", limit.as_secs_f64())
        } else {
            format!("max_execution_time = {}", limit.as_millis())
        };
        self.execute(&format!("SET SESSION {setting}")).await.map(drop)
    }

    /// Runs `sql` within `deadline`, and keeps at most `most_rows` of its rows.
    pub(super) async fn call(
        &mut self,
        sql: &str,
        deadline: Duration,
        most_rows: usize,
    ) -> Result<Reply, DbError> {
        if self.broken {
            return Err(DbError::Unreachable("the connection was lost".into()));
        }
        let started = Instant::now();
        self.broken = true;
        let reply = loop {
            let reply = tokio::time::timeout(deadline, self.link.run(sql, most_rows)).await;
            let reply = reply.map_err(|_| DbError::Silent(deadline))?.map_err(DbError::from);
            let waits_for_sqlite = self.engine() == Engine::Sqlite
                && !self.in_transaction
                && reply.as_ref().is_err_and(DbError::is_contended)
                && started.elapsed() < self.lock_wait();
            if !waits_for_sqlite {
                break reply;
            }
        };
        self.broken = matches!(reply, Err(DbError::Unreachable(_)));
        reply
    }
}

impl Link {
    async fn run(&mut self, sql: &str, most_rows: usize) -> Result<Reply, sqlx::Error> {
        let statements = sqlx::raw_sql(AssertSqlSafe(sql));
        let mut reply = Reply::default();
        macro_rules! gather {
            ($link:expr, $convert:path) => {{
                let mut steps = statements.fetch_many($link);
                while let Some(step) = steps.try_next().await? {
                    match step {
                        Either::Left(done) => reply.affected += done.rows_affected(),
                        Either::Right(_) if reply.rows.len() >= most_rows => {}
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
        match self {
            Self::MySql(link) => gather!(link, Row::from_mysql),
            Self::Sqlite(link, _) => gather!(link, Row::from_sqlite),
        }
        Ok(reply)
    }
}
