//! What `check` asks the database. Nothing here changes it.

mod privileges;
mod queue;
mod script;

pub use privileges::{
    Privilege, grant, grant_after_denial, grant_on, is_granted_on_schema, is_granted_on_table,
};
pub use queue::{WIDEN_QUEUE_ID, kit_rows, queue_ids};
pub use script::{begin_dry_run, missing_table, prepare};

use crate::db::{Connection, DbError};

/// The settings of a MySQL or MariaDB server that matter to us.
pub struct ServerFacts {
    pub schema: String,
    pub account: String,
    pub is_read_only: bool,
    pub logs_statements: bool,
    /// For our account; 0 is no limit.
    pub max_connections: u64,
}

pub async fn server_facts(connection: &mut Connection) -> Result<ServerFacts, DbError> {
    let sql = "SELECT DATABASE(), CURRENT_USER(), @@read_only OR @@innodb_read_only, \
               @@log_bin AND @@binlog_format = 'STATEMENT', @@max_user_connections";
    let (schema, account, is_read_only, logs_statements, max_connections): (
        Option<_>,
        _,
        _,
        _,
        i64,
    ) = connection.one(sql).await?;
    Ok(ServerFacts {
        schema: schema.unwrap_or_default(),
        account,
        is_read_only,
        logs_statements,
        // MariaDB has -1 for a server that only administrators may use.
        max_connections: max_connections.try_into().unwrap_or(0),
    })
}

pub fn convert_to_innodb(table: &str) -> String {
    format!("ALTER TABLE {} ENGINE=InnoDB;", crate::db::dialect::name(table))
}
