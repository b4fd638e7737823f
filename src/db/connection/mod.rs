//! One connection, owned by one task.
//!
//! - Every call has a deadline, because sqlx has no read timeout.
//! - A call that was cut off or cancelled leaves the protocol in an unknown state, so all later
//!   calls fail and the owner connects anew. The server then rolls the transaction back.
//! - The server drops a connection that is idle for as long as our deadline, so a frozen process
//!   cannot hold the turn. An owner that wants to keep one must use it more often than that.
//! - A server that aborts a transaction says so once, and would then commit each further statement
//!   by itself, out of turn. So all later calls fail too, until the owner rolls back.

mod cluster;
mod link;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;

pub(super) use cluster::{Cluster, Server};
pub(super) use link::Link;
pub use link::Reply;

use super::error::is_conflict;
use super::target::Route;
use super::{DbError, Engine, Row, Syntax};

/// SQLite's default limit on one statement.
const SQLITE_MAX_STATEMENT: usize = 1_000_000_000;
/// A fraction of a millisecond of SQLite's work.
const SQLITE_STEPS_PER_CHECK: i32 = 10_000;
/// DDL gives up at once when its table is in use, and tries again this often, about a second apart.
const DDL_ATTEMPTS: u32 = 20;

pub struct Connection {
    link: Link,
    timeout: Duration,
    broken: bool,
    in_transaction: bool,
    /// When the last transaction began.
    began: Instant,
    sqlite_writer: Option<OwnedMutexGuard<()>>,
    version: String,
    /// By the server's own `sql_mode`. Our SQL reads the same under any.
    syntax: Syntax,
    max_statement: usize,
    id: u64,
    server: Server,
    /// Set if the URL has several hosts.
    route: Option<Route>,
    /// Why the open transaction can no longer commit.
    aborted: Option<DbError>,
    /// Transactions lost to a conflict since the last one that committed.
    conflicts: u32,
    has_doubted_duplicate: bool,
    /// Undoes something that was committed for the open transaction's sake, should that roll back.
    pub(super) after_roll_back: Option<String>,
}

impl Connection {
    pub(super) async fn start(
        link: Link,
        timeout: Duration,
        route: Option<Route>,
    ) -> Result<Self, DbError> {
        let mut connection = Self {
            link,
            timeout,
            broken: false,
            in_transaction: false,
            began: Instant::now(),
            sqlite_writer: None,
            version: String::new(),
            syntax: Syntax::usual(Engine::Sqlite),
            max_statement: SQLITE_MAX_STATEMENT,
            id: 0,
            server: Server::default(),
            route,
            aborted: None,
            conflicts: 0,
            has_doubted_duplicate: false,
            after_roll_back: None,
        };
        let (silence, wait) = (timeout.as_secs(), connection.lock_wait().as_secs());
        let setup = connection.engine().either(
            format!(
                "SET SESSION autocommit = 1, wait_timeout = {silence}, net_read_timeout = {silence}, \
                 net_write_timeout = {silence}, innodb_lock_wait_timeout = {wait}, \
                 lock_wait_timeout = {wait}; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; \
                 SELECT VERSION(), @@max_allowed_packet, CONNECTION_ID(), @@sql_mode"
            ),
            format!("SELECT sqlite_version(), {SQLITE_MAX_STATEMENT}, 0, ''"),
        );
        let facts = connection.query_row(&setup).await?;
        connection.version = facts.text(0).to_owned();
        connection.max_statement = facts.count(1).try_into().unwrap_or(usize::MAX);
        connection.id = facts.count(2);
        connection.syntax = Syntax::of(connection.engine(), facts.text(3));
        if connection.engine() == Engine::MySql {
            connection.read_server().await?;
        }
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

    pub fn syntax(&self) -> Syntax {
        self.syntax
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

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn is_in_transaction(&self) -> bool {
        self.in_transaction
    }

    /// Whether a call was cut off, so that the server may still be working on it.
    pub fn is_spent(&self) -> bool {
        self.broken
    }

    /// Well inside the deadline, so that waiting for a lock is never taken for a silent server.
    pub(super) fn lock_wait(&self) -> Duration {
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

    /// Starts a transaction and runs `sql` in it, in one round trip where that is safe.
    pub(super) async fn begin_with(&mut self, sql: &str) -> Result<Vec<Row>, DbError> {
        self.began = Instant::now();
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
            (self.in_transaction, self.began) = (true, Instant::now());
            let rows = self.query(&format!("START TRANSACTION; {sql}; COMMIT")).await;
            if rows.is_ok() {
                self.note_commit();
            }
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

    /// Runs `statements`, each ending in a semicolon, and commits, in one round trip where that is safe.
    pub(super) async fn commit_after(&mut self, statements: &str) -> Result<(), DbError> {
        let committed = self.end_transaction(&format!("{statements}COMMIT")).await;
        self.or_roll_back(committed).await?;
        self.note_commit();
        Ok(())
    }

    /// Undoing a large file takes about as long as writing it did. Were that taken for an outage,
    /// the file's fault would be forgotten, and the file loaded again and again.
    async fn end_transaction(&mut self, sql: &str) -> Result<(), DbError> {
        let deadline = self.timeout.saturating_add(2 * self.began.elapsed());
        self.call(sql, deadline, 0).await.map(drop)
    }

    fn note_commit(&mut self) {
        (self.in_transaction, self.sqlite_writer, self.after_roll_back) = (false, None, None);
        (self.conflicts, self.has_doubted_duplicate) = (0, false);
    }

    /// Ends the transaction, if one is open. If that fails the connection is spent, which does too.
    pub async fn roll_back(&mut self) {
        if self.in_transaction {
            self.aborted = None;
            // SQLite may have rolled back by itself, and then complains. So does Galera, of a conflict.
            let failed = self.end_transaction("ROLLBACK").await.is_err_and(|it| !it.is_contended());
            self.broken |= failed && self.engine() == Engine::MySql;
        }
        (self.in_transaction, self.sqlite_writer, self.aborted) = (false, None, None);
        if let Some(sql) = self.after_roll_back.take() {
            // What it undoes also expires by itself.
            let _ = self.execute(&sql).await;
        }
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
                let failure = self.execute("SELECT 1").await.err();
                if self.in_transaction && self.engine() == Engine::MySql {
                    self.aborted = failure;
                }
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
        match self.exchange(sql, deadline, most_rows).await {
            Err(error) if self.server.cluster.is_some() => Err(self.look_behind(error).await),
            outcome => outcome,
        }
    }

    async fn exchange(
        &mut self,
        sql: &str,
        deadline: Duration,
        most_rows: usize,
    ) -> Result<Reply, DbError> {
        if self.broken {
            return Err(DbError::Unreachable("the connection was lost".into()));
        }
        if let Some(cause) = &self.aborted {
            return Err(cause.clone());
        }
        let (started, requests) = (Instant::now(), self.requests(sql));
        self.broken = true;
        let reply = loop {
            let reply = tokio::time::timeout(deadline, self.link.run(&requests, most_rows));
            let reply = Route::unless_replaced(self.route.as_ref(), reply).await?;
            let reply = reply.map_err(|_| DbError::Silent(deadline))?;
            let has_lost = reply.as_ref().is_err_and(is_conflict);
            let reply = reply.map_err(DbError::from);
            if has_lost {
                self.conflicts += 1;
                self.aborted = reply.as_ref().err().filter(|_| self.in_transaction).cloned();
            }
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
