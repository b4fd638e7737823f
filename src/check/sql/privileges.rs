//! Tests privileges with statements that cannot change anything. The server checks privileges
//! first, so this also works with roles and wildcard grants.

use crate::db::dialect::{list, name};
use crate::db::{Code, Connection, DbError};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Privilege {
    Select,
    Insert,
    Update,
    Delete,
    Create,
    Alter,
}

impl Privilege {
    pub fn keyword(self) -> String {
        format!("{self:?}").to_uppercase()
    }

    fn probe(self, table: &str, columns: &[&str]) -> String {
        let names = || columns.iter().map(|column| name(column));
        let (all, nulls) = (list(names()), list(columns.iter().map(|_| "NULL")));
        match self {
            Self::Select => format!("SELECT {all} FROM {table} WHERE 0"),
            Self::Insert => format!("INSERT INTO {table} ({all}) SELECT {nulls} FROM DUAL WHERE 0"),
            Self::Update => {
                let assignments = list(names().map(|column| format!("{column} = NULL")));
                format!("UPDATE {table} SET {assignments} WHERE 0")
            }
            Self::Delete => format!("DELETE FROM {table} WHERE 0"),
            // A duplicate column is always refused, so no table is created.
            Self::Create => format!("CREATE TABLE {table} (a INT, a INT)"),
            Self::Alter => format!("ALTER TABLE {table} ADD a INT, ADD a INT"),
        }
    }
}

/// Whether the account holds `privilege` on every table of `schema`, even on those yet to come.
pub async fn is_granted_on_schema(
    connection: &mut Connection,
    privilege: Privilege,
    schema: &str,
) -> Result<bool, DbError> {
    let absent = format!("{}.feedkeeper_probe_{:016x}", name(schema), fastrand::u64(..));
    is_allowed(connection, &privilege.probe(&absent, &["a"])).await
}

/// For SELECT, INSERT, UPDATE and DELETE, on a table that has `columns`.
pub async fn is_granted_on_table(
    connection: &mut Connection,
    privilege: Privilege,
    table: &str,
    columns: &[&str],
) -> Result<bool, DbError> {
    is_allowed(connection, &privilege.probe(&name(table), columns)).await
}

async fn is_allowed(connection: &mut Connection, probe: &str) -> Result<bool, DbError> {
    match connection.execute(probe).await {
        Err(error @ (DbError::Unreachable(_) | DbError::Timeout(_))) => Err(error),
        outcome => Ok(!outcome.is_err_and(|error| error.is_denial())),
    }
}

/// `account` is as CURRENT_USER() gives it.
pub fn grant(privileges: &[Privilege], schema: &str, account: &str) -> String {
    let keywords: Vec<_> = privileges.iter().map(|it| it.keyword()).collect();
    grant_on(&keywords.join(", "), &name(schema), account)
}

/// `schema` is quoted, or `*`.
pub fn grant_on(privileges: &str, schema: &str, account: &str) -> String {
    let (user, host) = account.rsplit_once('@').unwrap_or((account, "%"));
    let [user, host] = [user, host].map(|part| part.replace('\'', "''"));
    format!("GRANT {privileges} ON {schema}.* TO '{user}'@'{host}';")
}

/// The GRANT for an account that may log in, but not open the database at all.
pub fn grant_after_denial(error: &DbError) -> Option<String> {
    let message = error.has_code(&[Code::DatabaseDenied]).then(|| error.server_message())?;
    let quoted: Vec<_> = message.split('\'').skip(1).step_by(2).collect();
    let [user, host, schema] = quoted[..] else { return None };
    let privileges = "SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, TRIGGER";
    Some(grant_on(privileges, &name(schema), &format!("{user}@{host}")))
}
