//! Whether `saved_xml` can take more rows, and what the kit has left in it.

use crate::db::live_schema::{self, LiveColumn, LiveTable};
use crate::db::{Connection, DbError, Engine};

pub const WIDEN_QUEUE_ID: &str = "ALTER TABLE saved_xml MODIFY id BIGINT NOT NULL AUTO_INCREMENT;";

/// The id that the next row gets, and the highest that the column holds.
pub async fn queue_ids(
    connection: &mut Connection,
    id: &LiveColumn,
) -> Result<(u64, u64), DbError> {
    match connection.engine() {
        Engine::MySql => server_ids(connection, id).await,
        Engine::Sqlite => {
            // Only AUTOINCREMENT runs out; without it, ids are used again.
            let mut last = 0;
            if live_schema::table_exists(connection, "sqlite_sequence").await? {
                let sql = "SELECT seq FROM sqlite_sequence WHERE name = 'saved_xml'";
                last = connection.first(sql).await?.unwrap_or(0);
            }
            Ok((last + 1, i64::MAX.unsigned_abs()))
        }
    }
}

async fn server_ids(connection: &mut Connection, id: &LiveColumn) -> Result<(u64, u64), DbError> {
    // MySQL would otherwise repeat its first answer for a day.
    if !connection.is_mariadb() {
        connection.execute("SET information_schema_stats_expiry = 0").await?;
    }
    let sql = "SELECT CAST(LEAST(auto_increment + @@auto_increment_increment - 1.0, \
               9223372036854775807) AS SIGNED) FROM information_schema.tables \
               WHERE table_schema = DATABASE() AND table_name = 'saved_xml'";
    let next = connection.first::<Option<u64>>(sql).await?.flatten().unwrap_or(0);
    let bits = match id.base_type().as_str() {
        "tinyint" => 8,
        "smallint" => 16,
        "mediumint" => 24,
        "int" | "integer" => 32,
        _ => 64,
    };
    // We read ids as signed numbers, whatever the column is.
    let bits = (bits - u32::from(!id.sql_type.contains("unsigned"))).min(63);
    Ok((next, (1 << bits) - 1))
}

/// The ids of the rows that the kit wrote, also before the table has our columns.
pub async fn kit_rows(connection: &mut Connection, queue: &LiveTable) -> Result<Vec<i64>, DbError> {
    let condition = if queue.column("node").is_some() { " WHERE node IS NULL" } else { "" };
    connection.all(&format!("SELECT id FROM saved_xml{condition} ORDER BY id")).await
}
