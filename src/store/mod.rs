//! Writes records under the version rule, in a transaction that holds the writer lock.
//!
//! Stored versions are read and locked again for every write, because customers purge and edit rows.

pub mod arrivals;
pub mod changed_ids;
mod fold;
pub mod frozen;
mod read;
mod rule;
mod rules;
mod sent_versions;
mod statements;
pub mod sweep;
mod upsert;
mod version;
mod writer;

use std::collections::BTreeMap;
use std::ops::AddAssign;

pub use fold::{Stored, cells_of};
pub use read::{read_rows, stored_n};
pub use rule::{Outcome, Position, Rule};
pub use rules::WriteRules;
pub use version::Version;
pub use writer::Writer;

use crate::catalog::Table;
pub use crate::db::dialect::IDS_PER_SELECT;
use crate::db::{Connection, DbError, Engine};
use crate::feed::Record;

/// How the records of one transaction are written.
#[derive(Debug, Clone, Copy, Default)]
pub struct WriteOptions {
    /// The provider sent the records to this node, and they were not loaded before.
    pub is_from_inbox: bool,
    /// See [`Rule::overwrites`].
    pub overwrites: bool,
    pub lock_wait: LockWait,
    /// Leave out records whose row is not stored.
    pub existing_only: bool,
}

/// What to do about a row or a table that someone else has locked.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum LockWait {
    #[default]
    Usual,
    /// Fail at once.
    Skip,
    /// The same, and do not even try an insert where one has lately waited in vain.
    Avoid,
}

/// What a write needs from the backup, within the same transaction.
pub trait Backup {
    /// Restores those of the `missing` rows that the backup has, and gives their ids.
    async fn restore_lost(
        &self,
        connection: &mut Connection,
        table: &Table,
        missing: &[i64],
    ) -> Result<Vec<i64>, DbError>;

    /// Tells history whether the writes that follow are the feed's.
    async fn mark_as_feed(&self, connection: &mut Connection, is_feed: bool)
    -> Result<(), DbError>;

    /// Keeps the records that were older than their rows, if the table has history that lacks them.
    /// Unless they are from the inbox, those from before its beginning or a pruning are left out.
    async fn record_late(
        &self,
        connection: &mut Connection,
        table: &Table,
        outdated: &[&Record],
        is_from_inbox: bool,
    ) -> Result<(), DbError>;
}

#[derive(Debug, Clone, Default)]
pub struct Written {
    pub rows: u64,
    /// The same rows, by their table's name.
    pub by_table: BTreeMap<String, u64>,
    pub statistics_are_due: bool,
}

impl Written {
    /// Commits the transaction that wrote this, and in the same request makes statistics due.
    pub async fn commit(&self, connection: &mut Connection) -> Result<(), DbError> {
        let mark = self.statistics_are_due.then(|| changed_ids::mark_due(connection));
        connection.commit_after(&mark.unwrap_or_default()).await
    }

    /// Makes statistics due, within a transaction that someone else commits.
    pub async fn mark(&self, connection: &mut Connection) -> Result<(), DbError> {
        if self.statistics_are_due {
            connection.execute(&changed_ids::mark_due(connection)).await?;
        }
        Ok(())
    }
}

impl AddAssign for Written {
    fn add_assign(&mut self, more: Self) {
        self.rows += more.rows;
        for (table, rows) in more.by_table {
            *self.by_table.entry(table).or_default() += rows;
        }
        self.statistics_are_due |= more.statistics_are_due;
    }
}

/// Makes the session wait for locks as briefly as the server allows, or as long as usual.
pub async fn shorten_lock_waits(connection: &mut Connection, short: bool) -> Result<(), DbError> {
    if connection.engine() == Engine::Sqlite {
        return Ok(());
    }
    let seconds = match short {
        true => u64::from(!connection.is_mariadb()),
        false => connection.lock_wait().as_secs(),
    };
    let waits = format!("innodb_lock_wait_timeout = {seconds}, lock_wait_timeout = {seconds}");
    connection.set_session(&waits).await
}
