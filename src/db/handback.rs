//! Turns this node's rows in `saved_xml` into rows as the kit writes them.

use super::dialect::list;
use super::saved_xml::ROWS_PER_STATEMENT;
use super::{Connection, DbError};

pub async fn highest_id(connection: &mut Connection) -> Result<i64, DbError> {
    Ok(connection.query_row("SELECT MAX(id) FROM saved_xml").await?.integer(0))
}

/// Replaces the node's rows by one for each name, with ids from `first` on.
pub async fn renumber(
    connection: &mut Connection,
    node: &str,
    first: i64,
    names: &[&str],
) -> Result<(), DbError> {
    let (engine, node) = (connection.engine(), connection.text(node));
    let row =
        |(id, name): (i64, &&str)| format!("({id},CURRENT_TIMESTAMP,{},{node})", engine.text(name));
    let rows: Vec<_> = (first..).zip(names).map(row).collect();
    let replaced = async {
        connection.begin_with(&format!("DELETE FROM saved_xml WHERE node = {node}")).await?;
        for rows in rows.chunks(ROWS_PER_STATEMENT) {
            let sql =
                format!("INSERT INTO saved_xml (id, ut, file_name, node) VALUES {}", list(rows));
            connection.execute(&sql).await?;
        }
        connection.commit().await
    };
    let replaced = replaced.await;
    connection.or_roll_back(replaced).await
}

/// Gives up the node's rows. Says how many rows other nodes still have.
pub async fn release(connection: &mut Connection, node: &str) -> Result<u64, DbError> {
    let sql = format!(
        "UPDATE saved_xml SET node = NULL, file_name = NULL, ut = ut WHERE node = {}; \
         SELECT COUNT(*) FROM saved_xml WHERE node IS NOT NULL",
        connection.text(node)
    );
    Ok(connection.transact(&sql).await?.first().map_or(0, |row| row.count(0)))
}
