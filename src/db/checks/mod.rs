//! What `check` asks the database. Nothing here changes it.

mod privileges;

use std::collections::BTreeMap;

pub use privileges::{Privilege, grant, grant_after_denial, holds_on_schema, holds_on_table};

use super::{Connection, DbError};

/// Of a MySQL or MariaDB server.
pub struct ServerFacts {
    pub schema: String,
    pub account: String,
    pub is_read_only: bool,
    pub logs_statements: bool,
}

pub async fn server_facts(connection: &mut Connection) -> Result<ServerFacts, DbError> {
    let sql = "SELECT DATABASE(), CURRENT_USER(), @@read_only OR @@innodb_read_only, \
               @@log_bin AND @@binlog_format = 'STATEMENT'";
    let row = connection.query_row(sql).await?;
    Ok(ServerFacts {
        schema: row.text(0).to_owned(),
        account: row.text(1).to_owned(),
        is_read_only: row.integer(2) != 0,
        logs_statements: row.integer(3) != 0,
    })
}

/// The storage engine of each table that is not InnoDB's; `VIEW` for a view.
pub async fn other_engines(
    connection: &mut Connection,
) -> Result<BTreeMap<String, String>, DbError> {
    let sql = connection.engine().either(
        "SELECT table_name, COALESCE(engine, 'VIEW') FROM information_schema.tables \
         WHERE table_schema = DATABASE() AND COALESCE(engine, '') <> 'InnoDB'",
        "SELECT name, 'VIEW' FROM sqlite_schema WHERE type = 'view'",
    );
    let rows = connection.query(sql).await?;
    Ok(rows.iter().map(|row| (row.text(0).to_owned(), row.text(1).to_owned())).collect())
}

pub fn convert_to_innodb(table: &str) -> String {
    format!("ALTER TABLE {} ENGINE=InnoDB;", super::dialect::name(table))
}
