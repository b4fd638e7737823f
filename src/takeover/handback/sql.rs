//! Turns this node's rows in `saved_xml` into rows as the kit writes them.

use crate::db::dialect::list;
use crate::db::saved_xml::{ROWS_PER_STATEMENT, belongs_to};
use crate::db::{Connection, DbError};

pub async fn highest_id(connection: &mut Connection) -> Result<i64, DbError> {
    Ok(connection.one::<Option<i64>>("SELECT MAX(id) FROM saved_xml").await?.unwrap_or(0))
}

/// Replaces the node's rows by one for each name, with ids from `first` on.
pub async fn renumber(
    connection: &mut Connection,
    node: &str,
    first: i64,
    names: &[&str],
) -> Result<(), DbError> {
    let own = belongs_to(connection, node);
    let (engine, node) = (connection.engine(), connection.text(node));
    let row =
        |(id, name): (i64, &&str)| format!("({id},CURRENT_TIMESTAMP,{},{node})", engine.text(name));
    let rows: Vec<_> = (first..).zip(names).map(row).collect();
    let replace = async |connection: &mut Connection| {
        connection.execute(&format!("DELETE FROM saved_xml WHERE {own}")).await?;
        for rows in rows.chunks(ROWS_PER_STATEMENT) {
            let sql =
                format!("INSERT INTO saved_xml (id, ut, file_name, node) VALUES {}", list(rows));
            connection.execute(&sql).await?;
        }
        Ok(())
    };
    connection.transaction(replace).await
}

/// Releases the node's rows, and stops recording versions, which the kit will not do. Returns how
/// many rows other nodes still have.
pub async fn release(connection: &mut Connection, node: &str) -> Result<u64, DbError> {
    let sql = format!(
        "UPDATE saved_xml SET node = NULL, arrival = NULL, ut = ut WHERE {}; \
         DELETE FROM feedkeeper_version_tables; \
         SELECT COUNT(*) FROM saved_xml WHERE node IS NOT NULL",
        belongs_to(connection, node)
    );
    connection.transact(&sql).await?.first().map_or(Ok(0), |row| row.get(0))
}

/// Call it once the files have the kit's names.
pub async fn clear_names(connection: &mut Connection) -> Result<(), DbError> {
    let sql = "UPDATE saved_xml SET file_name = NULL, ut = ut WHERE node IS NULL";
    connection.transact(sql).await.map(drop)
}
