//! Finds a customer's foreign key to the odds. It would refuse a purge, or cascade it into the
//! customer's own rows.

use crate::db::Connection;
use crate::purge::hold::Hold;
use crate::util::text::printable;

/// Quick enough for each slice.
pub async fn check_own_database(connection: &mut Connection) -> Result<(), Hold> {
    check(connection, "constraint_schema = DATABASE()").await
}

/// Slow on a MariaDB with many databases, since it opens every table.
pub async fn check_whole_server(connection: &mut Connection) -> Result<(), Hold> {
    check(connection, "1 = 1").await
}

async fn check(connection: &mut Connection, schemas: &str) -> Result<(), Hold> {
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
    let found = connection.query(&sql).await?;
    found.first().map_or(Ok(()), |row| Err(Hold::ForeignKey(printable(row.text(0)))))
}
