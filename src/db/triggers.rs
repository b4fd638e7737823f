//! Finds out whether triggers can run, without firing them.

use super::dialect::{list, name};
use super::grants::Grants;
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

/// Whether the account has TRIGGER on its whole database. Without it, MySQL hides triggers.
/// MariaDB hides them too, or only their definers and bodies, depending on its version.
pub(super) async fn are_visible(connection: &mut Connection) -> Result<bool, DbError> {
    let schema: Option<String> = connection.one("SELECT DATABASE()").await?;
    match Grants::read(connection).await {
        // As under --skip-grant-tables.
        Err(error @ DbError::Server { .. }) if !error.ends_connection() => {
            tracing::debug!("cannot read this account's grants: {}", error.server_message());
            Ok(false)
        }
        grants => Ok(grants?.allow("TRIGGER", &schema.unwrap_or_default())),
    }
}

/// The customer's DELETE triggers on `tables`, each with its body unless that is hidden. MySQL only.
pub async fn on_delete(
    connection: &mut Connection,
    tables: &[&str],
) -> Result<Vec<(String, Option<String>)>, DbError> {
    let sql = format!(
        "SELECT trigger_name, NULLIF(action_statement, '') FROM information_schema.triggers \
         WHERE event_object_schema = DATABASE() AND event_object_table IN ({}) \
         AND event_manipulation = 'DELETE' AND LEFT(trigger_name, 11) <> 'feedkeeper_'",
        list(tables.iter().map(|table| connection.text(table)))
    );
    connection.all(&sql).await
}

/// Whether a trigger's body has `word` in it. A hidden body may have any.
pub fn may_mention(body: Option<&str>, word: &str) -> bool {
    body.filter(|body| !body.is_empty()).is_none_or(|body| {
        let mut words = body.split(|it: char| !it.is_alphanumeric() && it != '_');
        words.any(|it| it.eq_ignore_ascii_case(word))
    })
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
