//! What went wrong with the database. The variant decides between retrying and blaming the data.

use std::time::Duration;

use sqlx::mysql::MySqlDatabaseError;

use crate::util::text::printable;

/// A deadlock, which is also how Galera reports a conflict, and Group Replication's conflict.
const CONFLICTS: [u32; 2] = [1213, 3101];
/// Error codes of a server that cannot take writes: not synced, shutting down, failed to replicate
/// (two), interrupted, read-only, killed, refused by Group Replication, and behind its group
/// (four).
const NOT_READY: [u32; 12] =
    [1047, 1053, 1180, 1181, 1317, 1836, 1927, 3100, 3795, 3796, 3797, 3798];

/// The error numbers that callers tell apart.
#[derive(Debug, Clone, Copy)]
pub enum Code {
    /// SQLite has one number for every fault of a statement, such as a missing table.
    SqliteError = 1,
    DatabaseDenied = 1044,
    LoginDenied = 1045,
    NoSuchDatabase = 1049,
    TableExists = 1050,
    NoSuchColumn = 1054,
    ColumnExists = 1060,
    IndexExists = 1061,
    Syntax = 1064,
    TooManyKeys = 1069,
    NoSuchConnection = 1094,
    KillDenied = 1095,
    UnknownTable = 1109,
    TooManyColumns = 1117,
    NoSuchGrant = 1141,
    TableDenied = 1142,
    ColumnDenied = 1143,
    NoSuchTable = 1146,
    BadColumnName = 1166,
    PrivilegeDenied = 1227,
    WrongValueForVariable = 1231,
    UnsupportedLoginPlugin = 1251,
    CannotBePrepared = 1295,
    NoSuchSavepoint = 1305,
    TriggerExists = 1359,
    TableRebuilt = 1412,
    BinaryLogNeedsSuper = 1419,
    NoSuchDefiner = 1449,
    PluginNotLoaded = 1524,
    SocketLoginDenied = 1698,
    NoTriggerToPrecedeOnMySql = 3011,
    StatementTimeout = 3024,
    RefusedByGroup = 3100,
    TlsRequired = 3159,
    NoTriggerToPrecedeOnMariaDb = 4031,
    TooManyRowVersions = 4092,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum DbError {
    #[error("cannot reach the database: {0}. Check that it runs and that database.url is right")]
    Unreachable(String),
    #[error(
        "the database did not answer within {}. Check the server and the network, \
         or raise database.timeout",
        humantime::format_duration(*.0)
    )]
    Timeout(Duration),
    /// A deadlock, a lock wait timeout or a cluster's certification conflict. Retry it.
    #[error("the database is busy: {0}. If this lasts, look for a long transaction on the server")]
    Conflict(String),
    #[error(
        "the cluster's primary is now {to}. The daemon follows by itself; a command can be run again"
    )]
    PrimaryMoved { to: String },
    /// Usually caused by a bad value. A broken trigger can cause it too.
    #[error("the database refused a value: {0}")]
    Refused(String),
    /// The server will never take this much in one transaction.
    #[error("the transaction is larger than the server's {setting} allows")]
    TooLarge { setting: &'static str },
    #[error("the database answered: {message} (error {code}). {}", advice(*.code))]
    Server { code: u32, message: String },
    #[error(
        "the database was set up by a newer feedkeeper (format {found}; this one reads up to \
         {known}). Upgrade this program"
    )]
    NewerFormat { found: i64, known: i64 },
    #[error("a table was altered while it was being written. Try again")]
    SchemaChanged,
    #[error(
        "the database did not give the expected row of {0}. If one of feedkeeper's own tables was \
         edited, undo that. Otherwise report this as a bug"
    )]
    UnexpectedRow(&'static str),
    #[error("{0}")]
    Unusable(String),
}

impl crate::util::periodic::Obstacle for DbError {
    /// An outage has its own alert, and the others pass by themselves.
    fn is_stuck(&self) -> bool {
        !(self.ends_connection() || matches!(self, Self::Conflict(_) | Self::SchemaChanged))
    }
}

impl DbError {
    pub(super) const GROUP_LIMIT: Self =
        Self::TooLarge { setting: "group_replication_transaction_size_limit" };

    /// For a caller that gives up sooner than `database.timeout`.
    pub fn silent_for(waited: Duration) -> Self {
        Self::Unreachable(format!("no answer within {}s", waited.as_secs()))
    }

    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Conflict(_))
    }

    /// Whether the server was refusing all writes, whatever the statement.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::PrimaryMoved { .. } => true,
            // Other options, such as secure_file_priv, refuse statements with this code too.
            Self::Server { code: 1290, message } => message.contains("read-only"),
            Self::Server { code, .. } => NOT_READY.contains(code),
            _ => false,
        }
    }

    /// Whether the connection or the whole server failed, as opposed to one statement.
    pub fn ends_connection(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Timeout(_)) || self.is_outage()
    }

    /// Whether the account lacks a privilege on a database, a table or a column.
    pub fn is_denial(&self) -> bool {
        self.has_code(&[Code::DatabaseDenied, Code::TableDenied, Code::ColumnDenied])
    }

    /// Whether the URL's user, password or database is wrong.
    pub(super) fn is_wrong_login(&self) -> bool {
        use Code::*;
        self.has_code(&[DatabaseDenied, LoginDenied, NoSuchDatabase, SocketLoginDenied])
    }

    /// Whether DDL found its table, column, index or trigger there already.
    pub fn already_exists(&self) -> bool {
        use Code::*;
        self.has_code(&[TableExists, ColumnExists, IndexExists, TriggerExists])
    }

    /// Whether the server, or this account, has no connection to spare.
    pub fn is_out_of_connections(&self) -> bool {
        matches!(self, Self::Server { code: 1040 | 1203 | 1226, .. })
    }

    /// Whether the account may not set a variable, or it is global in this server version.
    pub(super) fn is_unsettable_variable(&self) -> bool {
        matches!(self, Self::Server { code: 1227 | 1229 | 1238 | 1290 | 1621, .. })
    }

    pub fn has_code(&self, codes: &[Code]) -> bool {
        matches!(self, Self::Server { code, .. } if codes.iter().any(|it| *it as u32 == *code))
    }

    /// The server's message, without our advice.
    pub fn server_message(&self) -> String {
        match self {
            Self::Conflict(message) | Self::Refused(message) => message.clone(),
            Self::Server { code, message } => format!("{message} (error {code})"),
            other => other.to_string(),
        }
    }
}

impl From<sqlx::Error> for DbError {
    fn from(error: sqlx::Error) -> Self {
        let sqlx::Error::Database(reply) = error else {
            return Self::Unreachable(match error {
                sqlx::Error::Io(cause) if cause.kind() == std::io::ErrorKind::UnexpectedEof => {
                    "the server closed the connection".into()
                }
                sqlx::Error::Io(cause) => cause.to_string(),
                other => other.to_string(),
            });
        };
        // The message can quote feed text.
        let message = printable(reply.message());
        match reply.try_downcast_ref::<MySqlDatabaseError>() {
            Some(reply) => from_mysql(reply.number().into(), reply.code().unwrap_or(""), message),
            None => {
                from_sqlite(reply.code().and_then(|code| code.parse().ok()).unwrap_or(0), message)
            }
        }
    }
}

/// Whether the server has rolled the whole transaction back in favour of another.
pub(super) fn is_rolled_back_by_conflict(error: &sqlx::Error) -> bool {
    let reply =
        error.as_database_error().and_then(|it| it.try_downcast_ref::<MySqlDatabaseError>());
    reply.is_some_and(|reply| CONFLICTS.contains(&reply.number().into()))
}

fn from_mysql(code: u32, state: &str, message: String) -> DbError {
    match code {
        // 1205 is a lock wait timeout, and 3572 a lock that NOWAIT met.
        _ if [1205, 3572].contains(&code) || CONFLICTS.contains(&code) => {
            DbError::Conflict(message)
        }
        // Galera reports its limits under codes that also stand for any other failure.
        1180 if message.contains("wsrep_max_ws_rows") => {
            DbError::TooLarge { setting: "wsrep_max_ws_rows" }
        }
        1105 if message.contains("Maximum writeset size exceeded") => {
            DbError::TooLarge { setting: "wsrep_max_ws_size" }
        }
        3231 => DbError::GROUP_LIMIT,
        1197 => DbError::TooLarge { setting: "max_binlog_cache_size" },
        // Row too large, value truncated, wrong characters (twice), no partition for the value,
        // a trigger's SIGNAL, CHECK.
        1118 | 1265 | 1366 | 3988 | 1526 | 1644 | 3819 => DbError::Refused(message),
        // An ambiguous column name is a fault of the SQL, though its class is that of bad data.
        1052 => DbError::Server { code, message },
        // The standard's classes for bad data and for broken constraints.
        _ if state.starts_with("22") || state.starts_with("23") => DbError::Refused(message),
        _ => DbError::Server { code, message },
    }
}

fn from_sqlite(extended_code: u32, message: String) -> DbError {
    match extended_code & 0xff {
        // BUSY, LOCKED
        5 | 6 => DbError::Conflict(message),
        // TOOBIG, CONSTRAINT, MISMATCH
        18..=20 => DbError::Refused(message),
        code => DbError::Server { code, message },
    }
}

fn advice(code: u32) -> &'static str {
    match code {
        1045 | 1698 => "Check the user and password in database.url",
        1049 => "Create that database, or correct its name in database.url",
        1044 | 1142 | 1143 | 1227 | 1419 => "Run `feedkeeper check` to see which grant is missing",
        1290 | 1792 | 1836 => {
            "Make the server writable, or list all its cluster's hosts in database.url"
        }
        1047 | 3100 | 3796 => "If this lasts, check that the server is in step with its cluster",
        3098 => {
            "Group Replication needs InnoDB and a primary key on every table. Give the table both"
        }
        1665 => "Set binlog_format to ROW or MIXED on the server",
        13 | 1021 | 1114 => "Free disk space for the database",
        _ => "Run `feedkeeper check`",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_bad_data_is_blamed_on_a_file() {
        let is_refusal =
            |(code, state)| matches!(from_mysql(code, state, String::new()), DbError::Refused(_));
        let bad_data = [(1406, "22001"), (1062, "23000"), (1265, "01000"), (1366, "HY000")];
        assert!(bad_data.into_iter().all(is_refusal));
        let outages = [(1213, "40001"), (1142, "42000"), (1290, "HY000"), (1047, "08S01")];
        assert!(!outages.into_iter().any(is_refusal));
    }

    #[test]
    fn a_code_with_several_meanings_is_a_limit_only_when_it_says_so() {
        let read = |code, message: &str| from_mysql(code, "HY000", message.into());
        let is_limit = |code, message| matches!(read(code, message), DbError::TooLarge { .. });
        assert!(is_limit(1180, "wsrep_max_ws_rows exceeded"));
        assert!(is_limit(1105, "Maximum writeset size exceeded"));
        assert!(!is_limit(1180, "Got error 6 during COMMIT") && !is_limit(1105, "Unknown error"));
        assert!(!is_limit(
            3100,
            "Error on observer while running replication hook 'before_commit'."
        ));
        assert!(read(1290, "running with the --super-read-only option").is_outage());
        assert!(!read(1290, "running with the --secure-file-priv option").is_outage());
    }
}
