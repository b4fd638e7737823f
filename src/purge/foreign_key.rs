//! Finds a customer's foreign key to the odds. It would refuse a purge, or cascade it into the
//! customer's own rows.

use crate::db::{Connection, DbError};
use crate::util::text::printable;

/// Quick enough for each slice.
pub async fn in_own_database(connection: &mut Connection) -> Result<Option<String>, DbError> {
    find(connection, "constraint_schema = DATABASE()").await
}

/// Slow on a MariaDB with many databases, since it opens every table.
pub async fn on_whole_server(connection: &mut Connection) -> Result<Option<String>, DbError> {
    find(connection, "1 = 1").await
}

/// The name of the table that has the key.
async fn find(connection: &mut Connection, schemas: &str) -> Result<Option<String>, DbError> {
    let sql = connection.engine().either(
        format!(
            "SELECT CONCAT(constraint_schema, '.', table_name) \
             FROM information_schema.referential_constraints WHERE {schemas} \
             AND unique_constraint_schema = DATABASE() \
             AND referenced_table_name IN ('outcome', 'bettingoffer')"
        ),
        "SELECT t.name FROM sqlite_schema t, pragma_foreign_key_list(t.name) k \
         WHERE t.type = 'table' AND lower(k.`table`) IN ('outcome', 'bettingoffer')"
            .into(),
    );
    Ok(connection.first::<String>(&sql).await?.map(|table| printable(&table)))
}
