//! One connection, owned by one task.
//!
//! - Every call has a deadline, because sqlx has no read timeout.
//! - A call that timed out or was cancelled leaves the protocol in an unknown state. All later
//!   calls fail, the owner reconnects, and the server rolls the transaction back.
//! - The server drops a connection that is idle for as long as our deadline, so a frozen process
//!   cannot keep the writer lock. A running one pings it meanwhile (`keep_alive.rs`).
//! - A server reports an aborted transaction only once, and would then autocommit each further
//!   statement without the writer lock. So all later calls fail until the owner rolls back.

mod cluster;
mod commit;
mod interrupt;
mod keep_alive;
mod link;
mod session;
mod wal;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::OwnedMutexGuard;

pub(super) use cluster::{Cluster, Server};
pub(super) use keep_alive::KeptAlive;
pub(super) use link::Link;
pub use link::Reply;
pub(super) use wal::{MAX_WAL_BYTES, Wal};

use super::dialect::{IDS_PER_SELECT, list};
use super::error::is_rolled_back_by_conflict;
use super::target::Route;
use super::{DbError, Engine, Row, Syntax, triggers};

/// SQLite's default limit on one statement.
const SQLITE_MAX_STATEMENT: usize = 1_000_000_000;
/// A fraction of a millisecond of SQLite's work.
const SQLITE_STEPS_PER_CHECK: i32 = 10_000;
/// DDL fails at once when its table is in use. It is tried this many times, about a second apart.
const DDL_ATTEMPTS: u32 = 20;
/// Keeps a request near 200 KB at most.
const SELECTS_PER_REQUEST: usize = 10;

pub struct Connection {
    link: Link,
    timeout: Duration,
    broken: bool,
    is_interrupted: Arc<AtomicBool>,
    in_transaction: bool,
    /// When the last transaction began.
    began: Instant,
    sqlite_writer: Option<OwnedMutexGuard<Wal>>,
    version: String,
    /// Follows the server's `sql_mode`. Our own SQL is parsed the same way under any mode.
    syntax: Syntax,
    server_settings: session::ServerSettings,
    max_statement: usize,
    sees_triggers: bool,
    id: u64,
    server: Server,
    /// Set if the URL has several hosts.
    route: Option<Route>,
    /// Why the open transaction can no longer commit.
    aborted: Option<DbError>,
    /// Transactions lost to a conflict since the last one that committed.
    conflicts: u32,
    has_retried_duplicate: bool,
    /// SQL to run after a rollback, to undo what was committed separately for this transaction.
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
            is_interrupted: Arc::default(),
            in_transaction: false,
            began: Instant::now(),
            sqlite_writer: None,
            version: String::new(),
            syntax: Syntax::default_for(Engine::Sqlite),
            server_settings: session::ServerSettings::default(),
            max_statement: SQLITE_MAX_STATEMENT,
            sees_triggers: true,
            id: 0,
            server: Server::default(),
            route,
            aborted: None,
            conflicts: 0,
            has_retried_duplicate: false,
            after_roll_back: None,
        };
        if connection.engine() == Engine::MySql {
            connection.pin_session().await?;
            connection.read_server().await?;
            connection.sees_triggers = triggers::are_visible(&mut connection).await?;
        }
        let sql = connection.engine().either(
            "SELECT VERSION(), @@max_allowed_packet, CONNECTION_ID()".to_owned(),
            format!("SELECT sqlite_version(), {SQLITE_MAX_STATEMENT}, 0"),
        );
        let max_statement: u64;
        (connection.version, max_statement, connection.id) = connection.one(&sql).await?;
        connection.max_statement = max_statement.try_into().unwrap_or(usize::MAX);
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

    /// Whether the account had TRIGGER when it connected. A later grant does not reach the session.
    pub fn sees_triggers(&self) -> bool {
        self.sees_triggers
    }

    /// The largest statement, in bytes, that the server accepts.
    pub fn max_statement(&self) -> usize {
        self.max_statement
    }

    /// The server's id for this connection, as KILL takes it.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn is_in_transaction(&self) -> bool {
        self.in_transaction
    }

    /// Makes all later calls fail, so that the owner reconnects and the server rolls back.
    pub fn abandon(&mut self) {
        self.broken = true;
        if let Link::MySql(link) = &mut self.link {
            link.stop();
        }
    }

    /// Whether a call was cut off. The server may still be working on it.
    pub fn is_broken(&self) -> bool {
        self.broken
    }

    /// The lock wait timeout. It is well below the deadline, so that a lock wait is never mistaken
    /// for an unresponsive server.
    pub fn lock_wait(&self) -> Duration {
        (self.timeout / 6).max(Duration::from_secs(1))
    }

    pub fn text(&self, text: &str) -> String {
        self.engine().text(text)
    }

    pub async fn execute(&mut self, sql: &str) -> Result<u64, DbError> {
        Ok(self.call(sql, self.timeout, usize::MAX).await?.affected)
    }

    pub async fn query(&mut self, sql: &str) -> Result<Vec<Row>, DbError> {
        Ok(self.call(sql, self.timeout, usize::MAX).await?.rows)
    }

    /// Runs `select` with each list of `ids` that fits into an IN. Several go in one request, so
    /// that the server does not wait while their rows are decoded.
    pub async fn query_by_ids(
        &mut self,
        ids: &[i64],
        select: impl Fn(String) -> String,
    ) -> Result<Vec<Row>, DbError> {
        let mut rows = Vec::with_capacity(ids.len());
        for ids in ids.chunks(SELECTS_PER_REQUEST * IDS_PER_SELECT) {
            let selects = Vec::from_iter(ids.chunks(IDS_PER_SELECT).map(list).map(&select));
            rows.extend(self.query(&selects.join(";")).await?);
        }
        Ok(rows)
    }

    /// Runs one DDL statement, without a deadline. Reads of a table queue behind DDL that waits for
    /// it, so the statement uses the shortest lock wait that the server allows, and is retried.
    pub async fn execute_ddl(&mut self, sql: &str) -> Result<(), DbError> {
        self.attempt_ddl(sql, DDL_ATTEMPTS).await
    }

    /// Like [`Self::execute_ddl`], for a statement that is worth only so many attempts.
    pub async fn attempt_ddl(&mut self, sql: &str, attempts: u32) -> Result<(), DbError> {
        if self.engine() == Engine::Sqlite {
            return self.call(sql, Duration::MAX, 0).await.map(drop);
        }
        let min_wait = if self.is_mariadb() { 0 } else { 1 };
        self.execute(&format!("SET SESSION lock_wait_timeout = {min_wait}")).await?;
        let mut outcome = self.call(sql, Duration::MAX, 0).await;
        for _ in 1..attempts {
            if !outcome.as_ref().is_err_and(DbError::is_conflict) {
                break;
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(200..1500))).await;
            outcome = self.call(sql, Duration::MAX, 0).await;
        }
        let reset = format!("lock_wait_timeout = {}", self.lock_wait().as_secs());
        outcome.and(self.set_session(&reset).await)
    }

    /// Makes the engine cancel any statement after `limit`, even if this process has died by then.
    /// MySQL applies the limit only to SELECT.
    pub async fn limit_statements(&mut self, limit: Option<Duration>) -> Result<(), DbError> {
        if let Link::Sqlite(link, _) = &mut self.link {
            let (started, is_interrupted) = (Instant::now(), Arc::clone(&self.is_interrupted));
            let goes_on = move || {
                !is_interrupted.load(Ordering::Relaxed)
                    && limit.is_none_or(|limit| started.elapsed() < limit)
            };
            link.lock_handle().await?.set_progress_handler(SQLITE_STEPS_PER_CHECK, goes_on);
            return Ok(());
        }
        let limit = limit.unwrap_or_default();
        let setting = if self.is_mariadb() {
            format!("max_statement_time = {:.3}", limit.as_secs_f64())
        } else {
            format!("max_execution_time = {}", limit.as_millis())
        };
        self.set_session(&setting).await
    }

    /// Runs `sql` within `deadline`, and keeps at most `max_rows` of its rows.
    pub async fn call(
        &mut self,
        sql: &str,
        deadline: Duration,
        max_rows: usize,
    ) -> Result<Reply, DbError> {
        match self.send(sql, deadline, max_rows).await {
            Err(error) if self.server.cluster.is_some() => {
                Err(self.classify_cluster_error(error).await)
            }
            outcome => outcome,
        }
    }

    async fn send(
        &mut self,
        sql: &str,
        deadline: Duration,
        max_rows: usize,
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
            let reply = tokio::time::timeout(deadline, self.link.run(&requests, max_rows));
            let reply = Route::unless_replaced(self.route.as_ref(), reply).await?;
            let reply = reply.map_err(|_| DbError::Timeout(deadline))?;
            let lost_conflict = reply.as_ref().is_err_and(is_rolled_back_by_conflict);
            let reply = reply.map_err(DbError::from);
            if lost_conflict {
                self.conflicts += 1;
                self.aborted = reply.as_ref().err().filter(|_| self.in_transaction).cloned();
            }
            let waits_for_sqlite = self.engine() == Engine::Sqlite
                && !self.in_transaction
                && reply.as_ref().is_err_and(DbError::is_conflict)
                && started.elapsed() < self.lock_wait();
            if !waits_for_sqlite {
                break reply;
            }
        };
        self.broken = false;
        if matches!(reply, Err(DbError::Unreachable(_))) {
            self.abandon();
        }
        reply
    }
}
