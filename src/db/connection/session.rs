//! The session variables that our SQL depends on. A server's global settings and its `init_connect`
//! may have given them any value, so each connection sets them for itself.
//!
//! Left alone on purpose: `time_zone`, in which the site reads TIMESTAMP columns; the
//! `auto_increment_*` pair, which keeps a cluster's members apart; and what gives only the
//! customer's triggers their meaning, such as `div_precision_increment`.

use std::time::Duration;

use super::{Connection, Link};
use crate::db::dialect::{list, sql_mode};
use crate::db::{Code, DbError, Engine, Syntax};

/// Every server lets every account set these. For a limit, `DEFAULT` would mean the global value.
/// Messages are in English because some errors can be told apart only by their words.
const COMMON: &str = "/*M! max_statement_time = 0, */ /*!50708 max_execution_time = 0, */ \
    sql_select_limit = 18446744073709551615, max_join_size = 18446744073709551615, \
    sql_big_selects = 1, sql_safe_updates = 0, completion_type = 'NO_CHAIN', unique_checks = 1, \
    lc_messages = 'en_US'";

/// How to override a session variable. It is set only if the server has it and its value differs.
#[derive(Clone, Copy)]
enum Pin {
    /// Set to this SQL literal, for the customer's SQL too.
    Always(&'static str),
    /// Raise to this value, the servers' default. A lower one cuts off rows or values.
    AtLeast(u64),
    /// Set to this SQL literal for our own SQL. The customer's SQL gets the server's value back.
    OwnSql(&'static str),
}

const PINS: [(&str, Pin); 21] = [
    ("idle_transaction_timeout", Pin::Always("0")),
    ("idle_readonly_transaction_timeout", Pin::Always("0")),
    ("idle_write_transaction_timeout", Pin::Always("0")),
    ("innodb_snapshot_isolation", Pin::Always("OFF")),
    ("system_versioning_asof", Pin::Always("DEFAULT")),
    ("wsrep_dirty_reads", Pin::Always("OFF")),
    ("wsrep_osu_method", Pin::Always("'TOI'")),
    ("alter_algorithm", Pin::Always("'DEFAULT'")),
    ("enforce_storage_engine", Pin::Always("NULL")),
    ("sql_quote_show_create", Pin::Always("ON")),
    ("show_gipk_in_create_table_and_information_schema", Pin::Always("ON")),
    // Otherwise a long IN list is planned by statistics, which after a load can call for a scan.
    ("eq_range_index_dive_limit", Pin::Always("0")),
    ("max_recursive_iterations", Pin::AtLeast(1000)),
    ("cte_max_recursion_depth", Pin::AtLeast(1000)),
    ("max_sort_length", Pin::AtLeast(1024)),
    ("tmp_disk_table_size", Pin::AtLeast(u64::MAX)),
    ("foreign_key_checks", Pin::OwnSql("ON")),
    ("check_constraint_checks", Pin::OwnSql("ON")),
    ("explicit_defaults_for_timestamp", Pin::OwnSql("ON")),
    ("sql_auto_is_null", Pin::OwnSql("OFF")),
    ("sql_if_exists", Pin::OwnSql("OFF")),
];

/// What the server had set, for the customer's SQL.
#[derive(Default)]
pub(super) struct ServerSettings {
    sql_mode: String,
    /// Assignments that undo each [`Pin::OwnSql`].
    others: Vec<String>,
}

impl Pin {
    /// The value to set, or `None` if the value from SHOW VARIABLES is fine.
    fn correction(self, shown: &str) -> Option<String> {
        match self {
            Self::Always("NULL") if shown.is_empty() => None,
            Self::Always(value) | Self::OwnSql(value) => {
                (shown != value.trim_matches('\'')).then(|| value.to_owned())
            }
            Self::AtLeast(min) => {
                shown.parse().is_ok_and(|it: u64| it < min).then(|| min.to_string())
            }
        }
    }
}

impl Connection {
    /// Prepares a new connection to a server for our own SQL.
    pub(super) async fn pin_session(&mut self) -> Result<(), DbError> {
        let (idle, wait) = (self.timeout.as_secs(), self.lock_wait().as_secs());
        self.set_session(&format!(
            "{COMMON}, autocommit = 1, wait_timeout = {idle}, net_read_timeout = {idle}, \
             net_write_timeout = {idle}, innodb_lock_wait_timeout = {wait}, \
             lock_wait_timeout = {wait}"
        ))
        .await?;
        let sql = format!(
            "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE; \
             SELECT @@sql_mode, LENGTH(@@init_connect), @@wait_timeout; SET {}",
            sql_mode(true)
        );
        let (mode, has_init_connect, idle): (String, Option<bool>, u64) = self.one(&sql).await?;
        self.syntax = Syntax::of(Engine::MySql, &mode);
        self.server_settings.sql_mode = mode;
        if let Link::MySql(link) = &mut self.link {
            link.start(Duration::from_secs(idle));
        }
        if has_init_connect == Some(true) {
            // init_connect may have begun a transaction, or frozen the clock that ends leases and
            // cooldowns.
            self.execute("COMMIT").await?;
            self.set_if_allowed("timestamp = DEFAULT").await?;
        }
        let names = list(PINS.map(|(name, _)| self.text(name)));
        let shown = self.show(&format!("SHOW VARIABLES WHERE Variable_name IN ({names})")).await?;
        for (name, pin) in PINS {
            let Some(before) = shown.get(name) else { continue };
            let Some(value) = pin.correction(before) else { continue };
            let assignment = format!("{name} = {value}");
            if self.set_if_allowed(&assignment).await? && matches!(pin, Pin::OwnSql(_)) {
                let undo = format!("{name} = {}", self.text(before));
                self.server_settings.others.push(undo);
            }
        }
        Ok(())
    }

    /// Sets session variables. One that a `--maximum-…` option caps gets the highest value allowed.
    pub async fn set_session(&mut self, assignments: &str) -> Result<(), DbError> {
        let set = format!("SET SESSION {assignments}");
        match self.execute(&set).await {
            Err(error) if error.has_code(&[Code::WrongValueForVariable]) => {}
            outcome => return outcome.map(drop),
        }
        // Only a strict session refuses such a value.
        self.execute("SET @feedkeeper_sql_mode = @@sql_mode, sql_mode = 0").await?;
        let outcome = self.execute(&set).await;
        let restored = self.execute("SET sql_mode = @feedkeeper_sql_mode").await;
        outcome.and(restored.inspect_err(|_| self.abandon())).map(drop)
    }

    async fn set_if_allowed(&mut self, assignment: &str) -> Result<bool, DbError> {
        match self.set_session(assignment).await {
            Err(error) if error.is_unsettable_variable() => {
                tracing::debug!("cannot set {assignment}: {}", error.server_message());
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    /// Restores what the customer's SQL was written for, apart from `sql_mode`. Some of it cannot
    /// be set within a transaction, and our SQL around a script or report depends on none of it.
    pub(in crate::db) async fn restore_server_settings(&mut self) -> Result<(), DbError> {
        if self.server_settings.others.is_empty() {
            return Ok(());
        }
        self.execute(&format!("SET {}", list(&self.server_settings.others))).await.map(drop)
    }

    /// For the customer's SQL. Call [`Self::use_own_settings`] before running our own SQL again.
    pub async fn use_server_sql_mode(&mut self) -> Result<(), DbError> {
        if self.engine() == Engine::Sqlite {
            return Ok(());
        }
        let sql = format!("SET sql_mode = {}", self.text(&self.server_settings.sql_mode));
        self.execute(&sql).await.map(drop)
    }

    /// Undoes [`Self::use_server_sql_mode`], and what the customer's SQL has set itself.
    pub async fn use_own_settings(&mut self) -> Result<(), DbError> {
        if self.engine() == Engine::Sqlite {
            return self.limit_statements(None).await;
        }
        self.set_session(COMMON).await?;
        self.execute(&format!("SET NAMES utf8mb4, {}", sql_mode(true))).await?;
        self.set_if_allowed("timestamp = DEFAULT").await.map(drop)
    }
}
