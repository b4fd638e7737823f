//! CREATE statements for feed tables, derived from the catalog.

use super::dialect::{MYSQL_TABLE_OPTIONS, list, name};
use super::{Connection, Engine};
use crate::catalog::{Column, DEL, ID, Kind, Limit, Table};

pub fn column_type(engine: Engine, column: &Column) -> String {
    match (column.kind, &column.limit) {
        (Kind::Integer, _) => engine.either("BIGINT", "INTEGER").into(),
        (Kind::Decimal, _) => "DOUBLE".into(),
        (Kind::DateTime, _) => "DATETIME".into(),
        (Kind::Date, _) => "DATE".into(),
        (Kind::Text, Limit::Characters(max)) => format!("VARCHAR({max})"),
        (Kind::Text, _) => engine.either("MEDIUMTEXT", "TEXT").into(),
    }
}

/// The statements that create the table and its indexes. SQLite needs one for each index.
pub fn create_table(engine: Engine, table: &Table) -> Vec<String> {
    let columns = table.columns.iter().enumerate().map(|(at, column)| {
        let rule = match at {
            ID => " NOT NULL PRIMARY KEY",
            DEL => " NOT NULL DEFAULT 'no'",
            _ => "",
        };
        format!("{} {}{rule}", name(&column.name), column_type(engine, column))
    });
    let mut lines: Vec<_> = columns.collect();
    let mut indexes = Vec::new();
    for index in &table.indexes {
        match engine {
            Engine::MySql => lines.push(format!("KEY {}", mysql_key(index))),
            Engine::Sqlite => indexes.push(add_index(engine, &table.name, index)),
        }
    }
    let create = format!(
        "CREATE TABLE IF NOT EXISTS {} (\n  {}\n){}",
        name(&table.name),
        lines.join(",\n  "),
        engine.either(MYSQL_TABLE_OPTIONS, "")
    );
    [create].into_iter().chain(indexes).collect()
}

/// A nullable column. Text is utf8mb4 even in a kit's table, whose default is narrower.
pub fn add_column(engine: Engine, table: &str, column: &Column) -> String {
    let is_mysql_text = engine == Engine::MySql && column.kind == Kind::Text;
    format!(
        "ALTER TABLE {} ADD COLUMN {} {}{}",
        name(table),
        name(&column.name),
        column_type(engine, column),
        if is_mysql_text { " CHARACTER SET utf8mb4" } else { "" }
    )
}

pub fn add_index(engine: Engine, table: &str, index: &[String]) -> String {
    match engine {
        // CREATE INDEX would need a privilege of its own.
        Engine::MySql => format!("ALTER TABLE {} ADD KEY {}", name(table), mysql_key(index)),
        Engine::Sqlite => format!(
            "CREATE INDEX IF NOT EXISTS {} ON {} ({})",
            name(&format!("{table}_by_{}", index.join("_"))),
            name(table),
            list(index.iter().map(|column| name(column)))
        ),
    }
}

fn mysql_key(index: &[String]) -> String {
    let columns = list(index.iter().map(|column| name(column)));
    format!("{} ({columns})", name(&format!("by_{}", index.join("_"))))
}

/// Lets DDL wait a second for its table on MariaDB, as it does on MySQL. Without a wait, it would
/// never get a table that is in constant use.
pub fn with_short_lock_wait(connection: &Connection, sql: &str) -> String {
    let setting =
        if connection.is_mariadb() { "SET STATEMENT lock_wait_timeout = 1 FOR " } else { "" };
    format!("{setting}{sql}")
}
