//! Finds out whether triggers can run, without firing them.

use super::dialect::name;
use super::{Code, Connection, DbError, Engine};

pub struct Trigger {
    pub name: String,
    pub table: String,
    /// As `user@host`, or a MariaDB role's name.
    pub definer: String,
    pub is_by_this_account: bool,
}

/// The state of the account that a trigger runs as.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Definer {
    Usable,
    Dropped,
    LacksTrigger,
    /// Our account may not ask about others.
    Unknown,
}

impl Definer {
    pub fn fault(self, account: &str) -> Option<String> {
        match self {
            Self::Dropped => Some(format!("the definer {account} does not exist (error 1449)")),
            Self::LacksTrigger => {
                Some(format!("the definer {account} lacks the TRIGGER privilege"))
            }
            Self::Usable | Self::Unknown => None,
        }
    }
}

/// Every trigger with its definer. Empty on SQLite, which has no definers.
pub async fn all(connection: &mut Connection) -> Result<Vec<Trigger>, DbError> {
    if connection.engine() == Engine::Sqlite {
        return Ok(Vec::new());
    }
    let sql = "SELECT trigger_name, event_object_table, definer, CURRENT_USER() \
               FROM information_schema.triggers WHERE trigger_schema = DATABASE()";
    let rows = connection.all::<(_, _, Option<String>, String)>(sql).await?;
    let triggers = rows.into_iter().map(|(name, table, definer, account)| {
        let definer = definer.unwrap_or_default();
        Trigger { name, table, is_by_this_account: definer == account, definer }
    });
    Ok(triggers.collect())
}

pub async fn definer(connection: &mut Connection, account: &str) -> Result<Definer, DbError> {
    let quoted = match account.rsplit_once('@').unwrap_or((account, "")) {
        // MariaDB hides the definer from an account without the TRIGGER privilege.
        ("", "") => return Ok(Definer::Unknown),
        (role, "") => name(role),
        (user, host) => format!("{}@{}", name(user), name(host)),
    };
    let grants = match connection.all::<String>(&format!("SHOW GRANTS FOR {quoted}")).await {
        Err(error) if error.has_code(&[Code::NoSuchGrant]) => return Ok(Definer::Dropped),
        Err(error) if error.is_denial() => return Ok(Definer::Unknown),
        grants => grants?,
    };
    // A line without ON grants a role, which may hold the privilege.
    let may_allow = |line: &str| {
        line.split_once(" ON ").is_none_or(|(privileges, _)| {
            privileges.contains("TRIGGER") || privileges.contains("ALL PRIVILEGES")
        })
    };
    let is_usable = grants.iter().any(|line| may_allow(line));
    Ok(if is_usable { Definer::Usable } else { Definer::LacksTrigger })
}

/// SQLite: why the table's triggers do not compile, if so. MySQL reports that only when they fire.
pub async fn compile_error(
    connection: &mut Connection,
    table: &str,
) -> Result<Option<String>, DbError> {
    let table = name(table);
    let sql =
        format!("EXPLAIN INSERT INTO {table} (id) VALUES (0); EXPLAIN UPDATE {table} SET id = 0");
    match connection.execute(&sql).await {
        Err(error @ DbError::Server { .. }) => Ok(Some(error.server_message())),
        outcome => outcome.map(|_| None),
    }
}
