//! Begins, commits and rolls back a transaction. Most callers want the closures in
//! `db/transaction.rs`, which are built on these.

use std::sync::Arc;
use std::time::Instant;

use super::{Connection, Link};
use crate::db::{DbError, Engine, Row};

impl Connection {
    /// Starts a transaction and runs `sql` in it, in one round trip where that is safe.
    pub(in crate::db) async fn begin_with(&mut self, sql: &str) -> Result<Vec<Row>, DbError> {
        self.began = Instant::now();
        let Link::Sqlite(_, writers) = &self.link else {
            self.in_transaction = true;
            return self.query(&format!("START TRANSACTION; {sql}")).await;
        };
        let writer = tokio::time::timeout(self.lock_wait(), Arc::clone(writers).lock_owned()).await;
        let mut writer = writer.map_err(|_| DbError::Conflict("database is locked".into()))?;
        self.limit_wal(&mut writer).await?;
        self.execute("BEGIN IMMEDIATE").await?;
        (self.in_transaction, self.sqlite_writer) = (true, Some(writer));
        self.query(sql).await
    }

    pub(in crate::db) async fn begin_snapshot(&mut self) -> Result<(), DbError> {
        // A former primary may lack what this process has committed since.
        self.ensure_on_primary()?;
        (self.in_transaction, self.began) = (true, Instant::now());
        let sql = self.engine().either(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; \
             START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT",
            "BEGIN DEFERRED",
        );
        self.execute(sql).await.map(drop)
    }

    /// Runs `sql` as a transaction of its own.
    pub async fn transact(&mut self, sql: &str) -> Result<Vec<Row>, DbError> {
        match self.engine() {
            Engine::MySql => {
                (self.in_transaction, self.began) = (true, Instant::now());
                let rows = self.query(&format!("START TRANSACTION; {sql}; COMMIT")).await;
                self.or_roll_back(rows).await.inspect(|_| self.reset_after_commit())
            }
            Engine::Sqlite => {
                let rows = self.begin_with(sql).await;
                let rows = self.or_roll_back(rows).await?;
                self.commit().await.map(|()| rows)
            }
        }
    }

    pub async fn commit(&mut self) -> Result<(), DbError> {
        self.commit_after("").await
    }

    /// Runs `statements`, each ending in a semicolon, and commits. Takes one round trip where that
    /// is safe.
    pub async fn commit_after(&mut self, statements: &str) -> Result<(), DbError> {
        let committed = self.end_transaction(&format!("{statements}COMMIT")).await;
        self.or_roll_back(committed).await?;
        self.reset_after_commit();
        Ok(())
    }

    /// Allows extra time, since rolling back a large file takes about as long as writing it did. A
    /// timeout would hide the file's fault, and the file would be loaded again and again.
    async fn end_transaction(&mut self, sql: &str) -> Result<(), DbError> {
        let deadline = self.timeout.saturating_add(2 * self.began.elapsed());
        self.call(sql, deadline, 0).await.map(drop)
    }

    fn reset_after_commit(&mut self) {
        (self.in_transaction, self.sqlite_writer, self.after_roll_back) = (false, None, None);
        (self.conflicts, self.has_retried_duplicate) = (0, false);
    }

    /// Rolls back the open transaction, if any. If that fails, the connection is marked as broken,
    /// and the server rolls back when it closes.
    pub async fn roll_back(&mut self) {
        if self.in_transaction {
            self.aborted = None;
            // SQLite fails here if it has already rolled back. So does Galera after a conflict.
            let failed = self.end_transaction("ROLLBACK").await.is_err_and(|it| !it.is_conflict());
            if failed && self.engine() == Engine::MySql {
                self.abandon();
            }
        }
        (self.in_transaction, self.sqlite_writer, self.aborted) = (false, None, None);
        if let Some(sql) = self.after_roll_back.take()
            && let Err(error) = self.execute(&sql).await
        {
            tracing::debug!(
                "cannot release the writer lock's reservation, so it will expire: {error}"
            );
        }
    }

    /// Rolls back if `outcome` is an error. Prefer [`Self::transaction`], which cannot be forgotten.
    pub async fn or_roll_back<T, E>(&mut self, outcome: Result<T, E>) -> Result<T, E> {
        if outcome.is_err() {
            self.roll_back().await;
        }
        outcome
    }
}
