//! `saved_xml`: one row for each waiting file. The kit's table gains two nullable columns.

use super::ddl::MYSQL_TABLE_OPTIONS;
use super::dialect::list;
use super::{Connection, DbError, Engine, live_schema, migrations};

const OUR_COLUMNS: [(&str, &str); 2] = [("file_name", "VARCHAR(255)"), ("node", "VARCHAR(64)")];

/// Keeps every statement on this table far below the smallest packet limit.
pub const ROWS_PER_STATEMENT: usize = 999;

pub struct Listed {
    pub id: i64,
    pub file_name: String,
}

pub(super) fn create(engine: Engine) -> Vec<String> {
    let id = engine
        .either("BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT");
    let ours = OUR_COLUMNS.map(|column| definition(engine, column)).join(",\n  ");
    vec![format!(
        "CREATE TABLE IF NOT EXISTS saved_xml (\n  id {id},\n  ut DATETIME,\n  {ours}\n){}",
        engine.either(MYSQL_TABLE_OPTIONS, "")
    )]
}

fn definition(engine: Engine, (name, sql_type): (&str, &str)) -> String {
    let exact = engine.either(" CHARACTER SET utf8mb4 COLLATE utf8mb4_bin", "");
    format!("{name} {sql_type}{exact} NULL")
}

/// Creates the table, or adds our columns to the kit's.
pub(super) async fn adopt(connection: &mut Connection) -> Result<(), DbError> {
    let engine = connection.engine();
    let existing = live_schema::column_names(connection, "saved_xml").await?;
    let missing = OUR_COLUMNS.into_iter().filter(|(name, _)| !existing.iter().any(|it| it == name));
    let add = |column| format!("ALTER TABLE saved_xml ADD COLUMN {}", definition(engine, column));
    let statements = if existing.is_empty() { create(engine) } else { missing.map(add).collect() };
    for statement in statements {
        migrations::execute_once(connection, &statement).await?;
    }
    Ok(())
}

/// This node's rows, oldest first.
pub async fn of_node(connection: &mut Connection, node: &str) -> Result<Vec<Listed>, DbError> {
    let node = connection.text(node);
    let sql = format!("SELECT id, file_name FROM saved_xml WHERE node = {node} ORDER BY id");
    Ok(listed(connection.query(&sql).await?))
}

/// The rows that the kit wrote, each of which stands for `<id>.xml`.
pub async fn of_kit(connection: &mut Connection) -> Result<Vec<i64>, DbError> {
    let rows = connection.query("SELECT id FROM saved_xml WHERE node IS NULL ORDER BY id").await?;
    Ok(rows.iter().map(|row| row.integer(0)).collect())
}

/// Makes rows of the kit this node's own.
pub async fn claim(connection: &mut Connection, node: &str, ids: &[i64]) -> Result<(), DbError> {
    for ids in ids.chunks(ROWS_PER_STATEMENT) {
        let sql = format!(
            "UPDATE saved_xml SET node = {}, file_name = CONCAT(id, '.xml'), ut = ut \
             WHERE node IS NULL AND id IN ({})",
            connection.text(node),
            list(ids)
        );
        connection.transact(&sql).await?;
    }
    Ok(())
}

/// Adds a row for each name, with ids that rise in the order given.
pub async fn add(
    connection: &mut Connection,
    node: &str,
    names: &[&str],
) -> Result<Vec<Listed>, DbError> {
    let (engine, node) = (connection.engine(), connection.text(node));
    let rows =
        list(names.iter().map(|name| format!("(CURRENT_TIMESTAMP,{},{node})", engine.text(name))));
    let read_back = engine.either(
        format!(
            "; SELECT id, file_name FROM saved_xml WHERE id >= LAST_INSERT_ID() AND node = {node}"
        ),
        " RETURNING id, file_name".into(),
    );
    let sql = format!("INSERT INTO saved_xml (ut, file_name, node) VALUES {rows}{read_back}");
    Ok(listed(connection.transact(&sql).await?))
}

/// Removes rows in a transaction of its own.
pub async fn remove(connection: &mut Connection, node: &str, ids: &[i64]) -> Result<(), DbError> {
    for ids in ids.chunks(ROWS_PER_STATEMENT) {
        connection.transact(&delete(connection, node, ids)).await?;
    }
    Ok(())
}

/// Removes rows of the kit whose files are not here. A node that has them lists them anew.
pub async fn remove_of_kit(connection: &mut Connection, ids: &[i64]) -> Result<(), DbError> {
    for ids in ids.chunks(ROWS_PER_STATEMENT) {
        let sql = format!("DELETE FROM saved_xml WHERE node IS NULL AND id IN ({})", list(ids));
        connection.transact(&sql).await?;
    }
    Ok(())
}

pub async fn count_of_node(connection: &mut Connection, node: &str) -> Result<u64, DbError> {
    let sql = format!("SELECT COUNT(*) FROM saved_xml WHERE node = {}", connection.text(node));
    Ok(connection.query_row(&sql).await?.count(0))
}

pub(super) fn delete(connection: &Connection, node: &str, ids: &[i64]) -> String {
    format!(
        "DELETE FROM saved_xml WHERE node = {} AND id IN ({})",
        connection.text(node),
        list(ids)
    )
}

fn listed(rows: Vec<super::Row>) -> Vec<Listed> {
    rows.iter()
        .map(|row| Listed { id: row.integer(0), file_name: row.text(1).to_owned() })
        .collect()
}
