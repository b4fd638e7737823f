//! `saved_xml`: one row for each waiting file. The kit's table gains three nullable columns.
//!
//! `node` holds the id of the node that has the file, with `:aside` added while it is set aside.
//! `arrival` is in microseconds since 1970, and is set only if the file's name has none.

use jiff::Timestamp;

use super::dialect::{MYSQL_TABLE_OPTIONS, list};
use super::{Connection, DbError, Engine, Row, live_schema, migrations};

const OUR_COLUMNS: [(&str, &str); 3] =
    [("file_name", "VARCHAR(255)"), ("node", "VARCHAR(64)"), ("arrival", "BIGINT")];

/// Keeps every statement on this table far below the smallest packet limit.
pub const ROWS_PER_STATEMENT: usize = 999;
const IS_SET_ASIDE: &str = "node LIKE '%:aside'";
/// Lower than any id.
pub const BEFORE_FIRST: i64 = -1;

pub struct Listed {
    pub id: i64,
    pub file_name: String,
    pub is_set_aside: bool,
    pub arrival: Option<Timestamp>,
}

pub fn create(engine: Engine) -> Vec<String> {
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
    let exact = if sql_type.starts_with("VARCHAR") { exact } else { "" };
    format!("{name} {sql_type}{exact} NULL")
}

/// Creates the table, or adds our columns to the kit's.
pub async fn adopt(connection: &mut Connection) -> Result<(), DbError> {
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
    page(connection, Some(node), BEFORE_FIRST, i64::MAX as usize).await
}

/// Up to `limit` of a node's rows that come after the id `after`. Without a node, those that the
/// kit wrote, each of which stands for `<id>.xml`.
pub async fn page(
    connection: &mut Connection,
    node: Option<&str>,
    after: i64,
    limit: usize,
) -> Result<Vec<Listed>, DbError> {
    let sql = format!(
        "SELECT id, file_name, node <> {}, arrival FROM saved_xml WHERE {} AND id > {after} \
         ORDER BY id LIMIT {limit}",
        connection.text(node.unwrap_or_default()),
        node.map_or("node IS NULL".into(), |node| belongs_to(connection, node))
    );
    listed(connection.query(&sql).await?)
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

pub async fn set_arrivals(
    connection: &mut Connection,
    rows: &[(i64, Timestamp)],
) -> Result<(), DbError> {
    if rows.is_empty() {
        return Ok(());
    }
    let cases = rows.iter().map(|(id, at)| format!(" WHEN {id} THEN {}", at.as_microsecond()));
    let sql = format!(
        "UPDATE saved_xml SET arrival = CASE id{} END, ut = ut WHERE id IN ({})",
        cases.collect::<String>(),
        list(rows.iter().map(|(id, _)| id))
    );
    connection.transact(&sql).await.map(drop)
}

/// The lowest and the highest id among the kit's rows, or zeros.
pub async fn ids_of_kit(connection: &mut Connection) -> Result<(i64, i64), DbError> {
    let sql = "SELECT COALESCE(MIN(id), 0), COALESCE(MAX(id), 0) FROM saved_xml WHERE node IS NULL";
    connection.one(sql).await
}

/// Adds a row for each name and arrival, with ids that rise in the order given.
pub async fn add(
    connection: &mut Connection,
    node: &str,
    files: &[(&str, Option<Timestamp>)],
) -> Result<Vec<Listed>, DbError> {
    let (engine, node) = (connection.engine(), connection.text(node));
    let rows = list(files.iter().map(|(name, arrival)| {
        let arrival = arrival.map_or("NULL".into(), |at| at.as_microsecond().to_string());
        format!("(CURRENT_TIMESTAMP,{},{node},{arrival})", engine.text(name))
    }));
    let read_back = engine.either(
        format!(
            "; SELECT id, file_name, 0, arrival FROM saved_xml WHERE id >= LAST_INSERT_ID() AND node = {node}"
        ),
        " RETURNING id, file_name, 0, arrival".into(),
    );
    let sql =
        format!("INSERT INTO saved_xml (ut, file_name, node, arrival) VALUES {rows}{read_back}");
    listed(connection.transact(&sql).await?)
}

/// Removes rows in a transaction of its own.
pub async fn remove(connection: &mut Connection, node: &str, ids: &[i64]) -> Result<(), DbError> {
    for ids in ids.chunks(ROWS_PER_STATEMENT) {
        connection.transact(&delete(connection, node, ids)).await?;
    }
    Ok(())
}

/// Removes the kit's rows for files that have turned up under their names, and are listed anew.
pub async fn remove_of_kit(
    connection: &mut Connection,
    names: &[&str],
) -> Result<Vec<Listed>, DbError> {
    let ids = list(names.iter().filter_map(|name| name.strip_suffix(".xml")?.parse::<i64>().ok()));
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let rows = format!("FROM saved_xml WHERE node IS NULL AND id IN ({ids})");
    let sql = format!("SELECT id, CONCAT(id, '.xml'), 0, arrival {rows}; DELETE {rows}");
    listed(connection.transact(&sql).await?)
}

/// Takes rows out of the node's backlog.
pub async fn set_aside(
    connection: &mut Connection,
    node: &str,
    ids: &[i64],
) -> Result<(), DbError> {
    let (aside, node) = (connection.text(&aside_of(node)), connection.text(node));
    for ids in ids.chunks(ROWS_PER_STATEMENT).map(list) {
        let sql = format!(
            "UPDATE saved_xml SET node = {aside}, ut = ut WHERE node = {node} AND id IN ({ids})"
        );
        connection.transact(&sql).await?;
    }
    Ok(())
}

/// On any node.
pub async fn names_set_aside(connection: &mut Connection) -> Result<Vec<String>, DbError> {
    connection.all(&format!("SELECT file_name FROM saved_xml WHERE {IS_SET_ASIDE}")).await
}

pub async fn has_set_aside(connection: &mut Connection) -> Result<bool, DbError> {
    connection.one(&format!("SELECT EXISTS (SELECT 1 FROM saved_xml WHERE {IS_SET_ASIDE})")).await
}

/// Of the files that wait on any node, the name of the oldest push and the earliest other arrival.
pub async fn oldest(connection: &mut Connection) -> Result<(String, Option<Timestamp>), DbError> {
    let sql = format!(
        "SELECT COALESCE(MIN(CASE WHEN file_name LIKE 'push-%Z.xml%' THEN file_name END), ''), \
         MIN(arrival) FROM saved_xml WHERE NOT {IS_SET_ASIDE}"
    );
    let (push, arrival) = connection.one(&sql).await?;
    Ok((push, time_of(arrival)))
}

fn time_of(arrival: Option<i64>) -> Option<Timestamp> {
    Timestamp::from_microsecond(arrival?).ok()
}

pub async fn count_of_node(connection: &mut Connection, node: &str) -> Result<u64, DbError> {
    let sql = format!("SELECT COUNT(*) FROM saved_xml WHERE {}", belongs_to(connection, node));
    connection.one(&sql).await
}

pub fn delete(connection: &Connection, node: &str, ids: &[i64]) -> String {
    format!(
        "DELETE FROM saved_xml WHERE {} AND id IN ({})",
        belongs_to(connection, node),
        list(ids)
    )
}

/// A condition for the rows of `node`, set aside or not.
pub fn belongs_to(connection: &Connection, node: &str) -> String {
    format!("node IN ({},{})", connection.text(node), connection.text(&aside_of(node)))
}

fn listed(rows: Vec<Row>) -> Result<Vec<Listed>, DbError> {
    let listed = rows.into_iter().map(|row| {
        let (id, name, is_set_aside, arrival): (_, Option<_>, Option<_>, _) = row.decode()?;
        let (file_name, is_set_aside) = (name.unwrap_or_default(), is_set_aside == Some(true));
        Ok(Listed { id, file_name, is_set_aside, arrival: time_of(arrival) })
    });
    listed.collect()
}

/// Removes the rows that an interrupted handback gave up. Their files are listed anew.
pub async fn remove_half_handed_back(connection: &mut Connection) -> Result<u64, DbError> {
    connection.execute("DELETE FROM saved_xml WHERE node IS NULL AND file_name IS NOT NULL").await
}

/// What `saved_xml.node` holds for the files that `node` has set aside.
pub fn aside_of(node: &str) -> String {
    format!("{node}:aside")
}
